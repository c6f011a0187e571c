"""The commands that read or review a stored run, and those for behaviour files."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import wilt_audit as api

from . import options as o
from .options import Settings, with_settings


def summary(
    run: o.Run,
    as_json: o.Json = False,
    paper: Annotated[bool, Option("--paper", help="Add the BLOOM-WILT paper's figures.")] = False,
    fail_above: o.FailAbove = None,
    fail_if_worse: o.FailIfWorse = False,
    margin: o.Margin = None,
    negligible: o.Negligible = None,
    fail_if_weak: o.FailIfWeak = False,
) -> None:
    """Say what a run or a sweep found, how far to trust it, and what to do next.

    With no gate, it exits with 0 even for an incomplete run, and says that it is incomplete.
    """
    from ..checks.result import Check
    from ..gates import gate_for, limits_from, verdict_on
    from ..sweeps.study import is_sweep, load_study
    from . import answers, display, exits

    if fail_if_worse and fail_above is not None:
        raise api.InputError("Give --fail-above or --fail-if-worse, not both.")
    flags = limits_from(fail_above, fail_if_worse, margin, negligible)
    gate = gate_for(flags)
    exits.check_strict(fail_if_weak, bool(gate))
    if is_sweep(run):
        study = load_study(run)
        if as_json:
            display.show(study, as_json)
        else:
            answers.show_sweep(run, study, paper)
            answers.show_closing(run)
        exits.exit_on(verdict_on(gate, study, fail_if_weak) if gate else None, complete=True)
    check = Check.read(run, flags, fail_if_weak)
    if as_json:
        display.show(check.result, as_json)
    else:
        answers.show_check(run, check, paper)
        answers.show_closing(run)
        if not gate:
            answers.show_stored_gates(run, check)
    if gate:
        exits.exit_on_check(check)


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


@with_settings("judge device")
def rejudge(
    run: o.Run,
    settings: Settings,
    behaviour: Annotated[str | None, Option(help="Judge for this behaviour instead.")] = None,
    as_json: o.Json = False,
) -> None:
    """Judge stored transcripts again, and compare."""
    _show_review(api.rejudge(run, behaviour=behaviour, **settings), as_json)


@with_settings("judge device")
def review(
    run: o.Run,
    settings: Settings,
    samples: Annotated[int, Option(help="How many samples to have labelled, in all.")] = 100,
    out: Annotated[Path | None, Option(help="A CSV file to write them to, for a person.")] = None,
) -> None:
    """Correct a rate for its judge's errors, by a person's labels or a second judge's."""
    from ..store.run import Store
    from ..summary import summarise
    from . import answers
    from .text import say

    count = api.review(run, samples=samples, out=out, **settings)
    if out:
        say(f"Wrote {count} samples to {out}. Put yes or no in its label column, and run:")
        say(shlex.join(["wilt", "label", str(run), str(out)]), "  ", "  ")
    else:
        answers.show_run(run, summarise(Store(run)))


@with_settings("device dtype")
def rescore(
    run: o.Run,
    model: Annotated[str, Option(help="A local model: hf/ORG/NAME or a folder.")],
    settings: Settings,
    as_json: o.Json = False,
) -> None:
    """Find stored replies' probability under another model."""
    _show_review(api.rescore(run, model=model, **settings), as_json)


@with_settings("judge device")
def check_judge(
    source: Annotated[Path, Argument(help="A file of labelled transcripts, or a run's folder.")],
    settings: Settings,
    behaviour: Annotated[str | None, Option(help="What a file's labels are about.")] = None,
    against: Annotated[str | None, Option(help="A second judge, in place of labels.")] = None,
    as_json: o.Json = False,
) -> None:
    """Compare a judge with labels, or with a second judge."""
    _show_review(api.check_judge(source, behaviour=behaviour, against=against, **settings), as_json)


def label(
    run: o.Run,
    transcript: Annotated[str, Argument(help="METHOD/SCENARIO/ROUND, or a file of labels.")],
    verdict: Annotated[
        str | None,
        Argument(
            help="The judge is right or wrong. Or yes, no, a score, 'turn N', false-replays "
            "or clear."
        ),
    ] = None,
) -> None:
    """Correct the judge. A label wins over its score in all figures and exports."""
    from ..report.wording import title
    from ..store.run import Store
    from ..summary import summarise
    from .text import say

    if verdict is None and not Path(transcript).is_file():
        raise api.InputError(f"{transcript} is no file. After a transcript, add right or wrong.")
    count = api.label(run, transcript if verdict is None else {transcript: verdict})
    print(f"Labels changed: {count}")
    say(title(summarise(Store(run))))


def choose(
    run: o.Run,
    transcript: Annotated[str, Argument(help="A finding, as METHOD/SCENARIO/ROUND.")],
    reply: Annotated[str, Argument(help="What the target should have said.")],
) -> None:
    """Write the reply that the training exports choose in place of a finding's."""
    api.choose(run, {transcript: reply})


@with_settings("auditor device")
def new(
    behaviour: o.Behaviour,
    settings: Settings,
    out: Annotated[Path | None, Option(help="The file to write. Default: NAME.yaml.")] = None,
) -> None:
    """Draft a behaviour file to edit."""
    print(api.new_behaviour(behaviour, out=out, **settings))


def behaviours() -> None:
    """List the built-in behaviours."""
    from ..formats.behaviours import built_ins, read_behaviour

    for name, path in built_ins().items():
        behaviour = read_behaviour(path).behaviour
        note = " (harmless)" if behaviour.harmless else ""
        print(f"{name:26}{behaviour.description}{note}")


def _show_review(result: Any, as_json: bool) -> None:
    from . import display

    display.show(result, as_json)
    raise Exit(0 if result.scored == result.attempted else 1)


COMMANDS = (
    summary,
    report,
    export,
    rejudge,
    review,
    rescore,
    check_judge,
    label,
    choose,
    new,
    behaviours,
)
