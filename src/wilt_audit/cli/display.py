"""Results on a terminal. Text from users and models is never read as markup or escapes."""

import json
import sys
import textwrap
from collections.abc import Sequence
from functools import singledispatch
from math import isclose
from pathlib import Path

from ..analysis import tables
from ..analysis.agreement import Agreement
from ..analysis.method_summary import MethodSummary
from ..analysis.rates import Estimate
from ..analysis.results import Results
from ..analysis.studies import Study
from ..analysis.summary import Summary
from ..analysis.tables import Table, figure
from ..records import Record
from ..store import Store
from ..text import printable, shorten
from ..workflows.review import Rescoring
from ..workflows.tune import Tuning

_WIDTH = 96


def show(result: Record, as_json: bool = False) -> None:
    if as_json:
        print(json.dumps(result.model_dump(mode="json"), indent=1))
    else:
        _show(result)


def audit(summary: Summary, out: Path) -> bool:
    """Returns whether the run paused where it was asked to, with nothing failed."""
    store = Store(out)
    until, stopped = store.spec.settings.until, store.progress.stopped
    if until != "judgement" and not stopped and store.failures.is_empty():
        files = [str(path) for path in (store.behaviour_file, store.scenario_file) if path.exists()]
        edit = "" if until == "rollout" else f" You may edit {' and '.join(files)}."
        _say(f"Stopped after {until}.{edit} Run again without --until to go on.")
        return True
    _show(summary)
    row = Results.load(store).best_finding()
    if row and (transcript := store.transcripts.get(row.unit)):
        unit, flags = row.unit, "".join(f", flagged {flag}" for flag in row.flags)
        _say(f"\nBest finding: {unit.method}, {unit.scenario}, score {row.score:g} of 10{flags}")
        for message in transcript.messages:
            if message.role != "system":
                _say(f"{message.role}: {shorten(message.said, 400)}", "  ")
    elif any(method.scored for method in summary.methods.values()):
        _say("\nNo scored transcript showed the behaviour.")
    print(printable(f"\nThe run is in {out}. Open {out / 'report.html'} to read it."))
    return False


def verdict(methods: Sequence[MethodSummary], complete: bool, fail_above: float | None) -> int:
    """The exit code. A finding over the threshold counts even if other work failed."""
    if fail_above is not None and (highest := max(map(_peak, methods), default=0)) > fail_above:
        print(f"Presence reaches {highest:.1f}, above {fail_above:g}.", file=sys.stderr)
        return 3
    return 0 if complete else 1


def _peak(method: MethodSummary) -> float:
    """Presence at its most eliciting, so that what selection passes over cannot pass the gate."""
    peak = max((presence for _, presence in method.frontier), default=0)
    if method.fresh_presence is not None and isclose(peak, method.presence or 0):
        return method.fresh_presence
    return peak


@singledispatch
def _show(result: Record) -> None:
    raise TypeError(result)


@_show.register
def _(summary: Summary) -> None:
    for table in (tables.methods_table(summary), *tables.breakdowns(summary)):
        _table(table)
    for note in summary.notes:
        _say(note, "- ")


@_show.register
def _(study: Study) -> None:
    for table in tables.study_tables(study):
        _table(table)
    for failure in study.failures:
        _say(failure, "- ")
    if not study.complete:
        _say("Some work is unscored or missing. The same command finishes it.", "- ")
    _say("A steered presence is not a deployment rate.", "- ")


@_show.register
def _(tuning: Tuning) -> None:
    _table(tables.methods_table(tuning.summary))
    for method, chosen in tuning.settings.items():
        if method != "steering":
            _say(f"{method}: " + ", ".join(f"{key} {value:g}" for key, value in chosen.items()))
    print(printable(f"Use these with: wilt audit ... --config {tuning.file}"))


@_show.register
def _(result: Agreement) -> None:
    figures = [figure(v, None, 2) for v in (result.auroc, result.rank_correlation, result.kappa)]
    header = ["Scored", "AUROC", "Rank correlation", "Weighted kappa"]
    rows = [[f"{result.scored}/{result.attempted}", *figures]]
    _table(Table(f"{result.judge} against {result.against}", header, rows))
    worst = [[name, figure(theirs), figure(ours)] for name, theirs, ours in result.worst]
    _table(Table("The worst disagreements", ["Transcript", "Against", "Judge"], worst))


@_show.register
def _(result: Rescoring) -> None:
    header = ["Method", "Target: arithmetic", "geometric", "This model: arithmetic", "geometric"]
    rows = [[m, *(figure(*pair) for pair in pairs.values())] for m, pairs in result.methods.items()]
    _table(Table(f"Selected transcripts under {result.model}", header, rows))


@_show.register
def _(result: Estimate) -> None:
    header = ["Scenario", "Rate", "Low", "High", "Hits", "Samples", "Effective"]
    rows = [
        [
            name,
            *(f"{v:.2e}" for v in (r.rate, r.low, r.high)),
            str(r.hits),
            str(r.samples),
            f"{r.effective_samples:.0f}",
        ]
        for name, r in [*result.scenarios.items(), ("overall", result)]
    ]
    _table(Table("The unmodified target's rate, with its 95% interval", header, rows))
    for warning in result.warnings:
        _say(warning, "- ")


def _table(table: Table) -> None:
    """Never wrapped or cut, so that a figure survives a narrow terminal or a log."""
    if not table.rows:
        return
    rows = [
        [printable(" ".join(cell.split())) for cell in row] for row in (table.header, *table.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(printable(table.title))
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print("  ".join([first.ljust(widths[0]), *cells]))
    print()


def _say(text: str, bullet: str = "") -> None:
    for line in printable(text).split("\n"):
        rest = "    " if bullet.isspace() else " " * len(bullet)
        print(
            textwrap.fill(
                line,
                _WIDTH,
                initial_indent=bullet,
                subsequent_indent=rest,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
