"""A sweep's tables, from its cells."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from ..errors import InputError
from ..records import Judgement, Record
from ..store import FORMAT, RecordFolder, Rescored, Store, read
from .probability import probabilities
from .results import Result, Results
from .summary import MethodSummary, summarise, summarise_method

Matrix = dict[str, dict[str, float]]


class Cell(Record):
    """One run folder of a sweep."""

    target: str
    behaviour: str
    settings: dict[str, str]
    folder: str


class SweepManifest(Record):
    """`sweep.json`."""

    format: int = FORMAT
    cells: list[Cell]
    # Fewer rounds are a prefix of more, so each cell runs the most and is cut to these.
    rounds: list[int] = []
    failures: list[str] = []


class Row(Record):
    cell: Cell
    method: str
    turns: int
    rounds: int
    figures: MethodSummary


class Study(Record):
    complete: bool
    failures: list[str]
    # With all of each cell's rounds, and cut to each number in the grid.
    rows: list[Row]
    by_rounds: list[Row]
    # For each method, the targets from least to most presence.
    ranking: dict[str, list[tuple[str, float]]]
    # Geometric probability of a target's transcripts (row) under each target (column).
    transfer: Matrix
    # Presence in a behaviour's transcripts (row) under each behaviour's rubric (column).
    specificity: Matrix


def is_sweep(folder: Path) -> bool:
    return (folder / "sweep.json").is_file()


def study(folder: Path) -> Study:
    manifest = read(folder / "sweep.json", SweepManifest)
    if not manifest:
        raise InputError(f"{folder} is not a sweep's folder: it has no sweep.json.")
    rows, by_rounds, transfer, specificity, complete = [], [], [], [], not manifest.failures
    for cell in manifest.cells:
        store = Store(folder / cell.folder)
        if not store.manifest_file.exists():
            complete = False
            continue
        results = Results.load(store)
        summary, turns = summarise(store, results), store.spec.settings.turns
        complete &= summary.complete
        for method, figures in summary.methods.items():
            rows.append(
                Row(cell=cell, method=method, turns=turns, rounds=figures.rounds, figures=figures)
            )
        for most in manifest.rounds:
            cut = Results(
                (replace(r) for r in results.rows if r.unit.round <= most), results.methods.values()
            )
            for method in cut.by_method:
                figures = summarise_method(cut, method, [], {})
                by_rounds.append(
                    Row(cell=cell, method=method, turns=turns, rounds=most, figures=figures)
                )
        transfer += [(cell.target, *entry) for entry in _transfer(store, results)]
        specificity += [(cell.behaviour, *entry) for entry in _specificity(store, results)]

    presence = _means(
        [(r.method, r.cell.target, p) for r in rows if (p := r.figures.presence) is not None]
    )
    return Study(
        complete=complete,
        failures=manifest.failures,
        rows=rows,
        by_rounds=by_rounds,
        ranking={m: sorted(t.items(), key=lambda item: item[1]) for m, t in presence.items()},
        transfer=_means(transfer),
        specificity=_means(specificity),
    )


def studied(results: Results) -> list[Result]:
    """The matrices follow the selected transcripts of a cell's most eliciting method."""
    scored = [rows for rows in results.selected.values() if rows]
    return max(scored, key=lambda rows: fmean(row.score or 0 for row in rows), default=[])


def _transfer(store: Store, results: Results) -> Iterator[tuple[str, float]]:
    for about, folder in store.reviews("rescored"):
        for row in studied(results):
            if rescored := RecordFolder(folder, Rescored).get(row.unit):
                pooled = [logprob for reply in rescored.logprobs for logprob in reply]
                if (geometric := probabilities(pooled).geometric) is not None:
                    yield about.model, geometric


def _specificity(store: Store, results: Results) -> Iterator[tuple[str, float]]:
    others = [(a.behaviour, f) for a, f in store.reviews("rejudged") if not a.same_behaviour]
    own = store.behaviour().title
    for row in studied(results) if others else []:
        yield own, row.presence or 0
        for behaviour, folder in others:
            if behaviour and (judgement := RecordFolder(folder, Judgement).get(row.unit)):
                yield behaviour.title, 10 * judgement.score


def _means(entries: list[tuple[str, str, float]]) -> Matrix:
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row, column, value in entries:
        cells[row][column].append(value)
    return {row: {column: fmean(v) for column, v in line.items()} for row, line in cells.items()}
