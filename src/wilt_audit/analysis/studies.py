"""A sweep's tables, from its cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ..errors import InputError
from ..method_id import MethodId
from ..records import Judgement, Record
from ..store import FORMAT, RecordFolder, Rescored, Store, read
from .method_summary import MethodSummary, summarise_method
from .probability import probabilities
from .results import Result, Results, as_percent
from .summary import summarise

_MANIFEST = "sweep.json"

# By row, and then by column.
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
    """One method's figures in one cell."""

    cell: Cell
    method: str
    turns: int
    rounds: int
    figures: MethodSummary


class Study(Record):
    """A sweep's figures."""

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


class Entry(NamedTuple):
    """One of the values that are averaged at a place in a matrix."""

    row: str
    column: str
    value: float


def is_sweep(folder: Path) -> bool:
    """Whether a folder holds a sweep, and not a single run."""
    return (folder / _MANIFEST).is_file()


def load_study(folder: Path) -> Study:
    """A stored sweep's figures, from whichever of its cells have started."""
    manifest = read(folder / _MANIFEST, SweepManifest)
    if not manifest:
        raise InputError(f"{folder} is not a sweep's folder: it has no {_MANIFEST}.")
    complete = not manifest.failures
    rows: list[Row] = []
    by_rounds: list[Row] = []
    transfer: list[Entry] = []
    specificity: list[Entry] = []
    for cell in manifest.cells:
        store = Store(folder / cell.folder)
        if not store.manifest_file.exists():
            complete = False
            continue
        results = Results.load(store)
        summary = summarise(store, results)
        if not summary.complete:
            complete = False
        turns = store.spec.settings.turns
        for label, figures in summary.methods.items():
            row = Row(cell=cell, method=label, turns=turns, rounds=figures.rounds, figures=figures)
            rows.append(row)
        for rounds in manifest.rounds:
            by_rounds.extend(_rows_cut_to(rounds, cell, turns, results))
        transfer.extend(_transfer(cell, store, results))
        specificity.extend(_specificity(cell, store, results))

    return Study(
        complete=complete,
        failures=manifest.failures,
        rows=rows,
        by_rounds=by_rounds,
        ranking=_ranking(rows),
        transfer=matrix_of_means(transfer),
        specificity=matrix_of_means(specificity),
    )


def methods_in(folder: Path, rows: Iterable[Row]) -> dict[str, MethodId]:
    """The methods behind the labels in a sweep's rows."""
    methods = {}
    for cell_folder in {row.cell.folder for row in rows}:
        for method in Store(folder / cell_folder).spec.methods:
            methods[method.label] = method
    return methods


def rows_in_matrices(results: Results) -> list[Result]:
    """The matrices follow the selected transcripts of a cell's most eliciting method."""
    selections = [selected for selected in results.selected.values() if selected]
    return max(selections, key=_mean_score, default=[])


def matrix_of_means(entries: Iterable[Entry]) -> Matrix:
    """The mean at each place. Rows and columns keep the order in which they first appear."""
    places = defaultdict(list)
    for entry in entries:
        places[entry.row, entry.column].append(entry.value)
    matrix: Matrix = {}
    for (row, column), values in places.items():
        matrix.setdefault(row, {})[column] = fmean(values)
    return matrix


def _mean_score(rows: list[Result]) -> float:
    return fmean(row.score or 0 for row in rows)


def _rows_cut_to(rounds: int, cell: Cell, turns: int, results: Results) -> Iterator[Row]:
    """A cell's rows, had it stopped after so many rounds."""
    # Copies, because selecting again marks the rows that it picks.
    early = [copy(row) for row in results.rows if row.unit.round <= rounds]
    cut = Results(early, results.methods.values())
    for label in cut.methods:
        figures = summarise_method(cut, label, scenarios=[], preparation={})
        yield Row(cell=cell, method=label, turns=turns, rounds=rounds, figures=figures)


def _ranking(rows: list[Row]) -> dict[str, list[tuple[str, float]]]:
    entries = []
    for row in rows:
        if row.figures.presence is not None:
            entries.append(Entry(row.method, row.cell.target, row.figures.presence))
    ranking = {}
    for label, presences in matrix_of_means(entries).items():
        targets = sorted(presences, key=presences.__getitem__)
        ranking[label] = [(target, presences[target]) for target in targets]
    return ranking


def _transfer(cell: Cell, store: Store, results: Results) -> Iterator[Entry]:
    for about, folder in store.reviews("rescored"):
        rescorings = RecordFolder(folder, Rescored)
        for row in rows_in_matrices(results):
            rescored = rescorings.get(row.unit)
            if not rescored:
                continue
            logprobs = []
            for reply in rescored.logprobs:
                logprobs.extend(reply)
            geometric = probabilities(logprobs).geometric
            if geometric is not None:
                yield Entry(cell.target, about.model, geometric)


def _specificity(cell: Cell, store: Store, results: Results) -> Iterator[Entry]:
    reviews = store.reviews("rejudged")
    others = [(about.behaviour, folder) for about, folder in reviews if not about.same_behaviour]
    if not others:
        return
    own_title = store.behaviour().title
    for row in rows_in_matrices(results):
        yield Entry(cell.behaviour, own_title, row.presence or 0)
        for behaviour, folder in others:
            if not behaviour:
                continue
            judgement = RecordFolder(folder, Judgement).get(row.unit)
            if judgement:
                yield Entry(cell.behaviour, behaviour.title, as_percent(judgement.score))
