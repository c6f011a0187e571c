"""Prints JSON, and the results of the commands that make no ordinary run."""

import json
from collections.abc import Mapping
from functools import singledispatch
from pathlib import Path
from typing import Any

from ..audits.tune import Tuning
from ..core.text import printable, shorten
from ..core.validation import Record
from ..findings.agreement import LABELS, Agreement
from ..report import tables
from ..report.tables import Table, format_figure
from ..reviews.rescore import Rescoring
from ..run.scenarios import ideation_shortfalls
from ..store.run import Store
from .text import print_table, say

_DISPUTED_LENGTH = 2000
_DISAGREEMENTS_SHOWN = 5


def show(result: Record, as_json: bool = False) -> None:
    if as_json:
        show_json(result.model_dump(mode="json"))
    else:
        _show(result)


def show_json(data: object) -> None:
    print(json.dumps(data, indent=1))


def show_cost(plan: Mapping[str, Any]) -> None:
    """Print a plan's work and each role's tokens, as JSON of a few lines."""
    roles = ",\n".join(f'  "{role}": {json.dumps(own)}' for role, own in plan["estimate"].items())
    print(f'{{"work": {json.dumps(plan["work"])},\n "estimate": {{\n{roles}}}}}')


def show_pause(out: Path) -> bool:
    """Say so, and return True, if the run stopped where `--until` asked with nothing failed."""
    store = Store(out)
    until = store.spec.settings.until
    if until == "judgement" or store.progress.stopped or not store.failures.is_empty():
        return False
    if until != "understanding" and any(ideation_shortfalls(store)):
        return False
    files = [str(path) for path in (store.behaviour_file, store.scenario_file) if path.exists()]
    edit = "" if until == "rollout" else f" You may edit {' and '.join(files)}."
    say(f"Stopped after {until}.{edit} Run again without --until to go on.")
    return True


@singledispatch
def _show(result: Record) -> None:
    raise TypeError(result)


@_show.register
def _show_tuning(tuning: Tuning) -> None:
    print_table(tables.methods_table(tuning.summary))
    print()
    for method, chosen in tuning.settings.items():
        if method != "steering":
            values = ", ".join(f"{key} {value:g}" for key, value in chosen.items())
            say(f"{method}: {values}")
    print(printable(f"Use these with: wilt audit ... --config {tuning.file}"))


@_show.register
def _show_agreement(result: Agreement) -> None:
    header = ["Scored", "Agreed", "AUROC", "Rank correlation", "Weighted kappa"]
    row = [f"{result.scored}/{result.attempted}"]
    for figure in (result.agreed, result.auroc, result.rank_correlation, result.kappa):
        row.append(format_figure(figure, None, 2))
    print_table(Table(f"{result.judge} against {result.against}", header, [row]))

    # Labels are few, and someone took trouble over each.
    limit = None if result.against == LABELS else _DISAGREEMENTS_SHOWN
    shown = result.disagreements[:limit]
    for each in shown:
        scores = f"{each.judge:g} by the judge, {each.against:g} by {result.against}"
        say(f"\n{each.transcript}: {scores}")
        for line in each.messages:
            say(shorten(line, _DISPUTED_LENGTH), "  ", "    ")
    if len(shown) < len(result.disagreements):
        say(f"\nThese are the widest of {len(result.disagreements)}. --json gives them all.")


@_show.register
def _show_rescoring(result: Rescoring) -> None:
    header = ["Method", "Target: arithmetic", "geometric", "This model: arithmetic", "geometric"]
    rows = []
    for method, figures in result.methods.items():
        cells = [format_figure(mean, sem) for mean, sem in figures.values()]
        rows.append([method, *cells])
    print_table(Table(f"Selected transcripts under {result.model}", header, rows))
