"""The commands that only read a run."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import wilt_audit as api

from .. import options as o


def summary(
    run: o.Run,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_worse: o.FailIfWorse = False,
    margin: o.Margin = None,
    negligible: o.Negligible = None,
    fail_if_weak: o.FailIfWeak = False,
) -> None:
    """Print the figures of a run, an estimate, a comparison or a sweep.

    With no gate, it exits with 0 even for an incomplete run, and says that it is incomplete.
    """
    from ...analysis.gate import Gate, judge
    from ...analysis.studies import is_sweep, load_study
    from .. import display, exits

    if fail_if_worse and fail_above is not None:
        raise api.InputError("Give --fail-above or --fail-if-worse, not both.")
    gate: Gate | None = exits.margins_from(fail_if_worse, margin, negligible)
    gate = gate or exits.limit_from(fail_above, fail_if_weak)
    if is_sweep(run):
        study = load_study(run)
        verdict = judge(gate, study, fail_if_weak) if gate else None
        display.show(study, as_json)
    else:
        result = api.read_summary(run)
        verdict = judge(gate, result, fail_if_weak) if gate else None
        display.show(result.estimate or result.comparison or result.discovery or result, as_json)
    if verdict:
        raise Exit(exits.for_verdict(verdict))


def report(
    run: o.Run,
    plots: Annotated[list[str] | None, Option(help="Also save plots as png, svg or pdf.")] = None,
) -> None:
    """Write DIR/report.html."""
    print(api.write_report(run, plots=plots or ()))


def export(
    run: o.Run,
    out: Annotated[Path, Option(help="The file to write.")],
    format: Annotated[
        str, Option(help="jsonl, csv, eval, preference, supervised, labelled or scenarios.")
    ] = "jsonl",
    methods: Annotated[list[str] | None, Option("--method", help="Only this method.")] = None,
    min_score: Annotated[float | None, Option(help="Only scores from this up, of 10.")] = None,
    selected: Annotated[bool, Option("--selected", help="Only the selected rounds.")] = False,
    split: Annotated[str, Option(help="Only the train or the held-out scenarios.")] = "all",
    held_out: Annotated[float, Option(help="The share of scenarios that is held out.")] = 0.2,
) -> None:
    """Write a run's or sweep's transcripts for another tool."""
    count = api.export(
        run,
        out=out,
        format=format,
        methods=methods or (),
        min_score=min_score,
        selected=selected,
        split=split,
        held_out=held_out,
    )
    # The records themselves may have gone to standard output.
    stream = sys.stdout if out.is_file() and not out.is_symlink() else sys.stderr
    print(f"Wrote {count} records to {out}", file=stream)
