"""A sweep's tables, from its cells."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ..audits.figures import MethodSummary, summarise_method
from ..audits.result import read_audit
from ..core.records import Derived, Judgement, Rescored, Scenario
from ..core.text import distinguish
from ..core.validation import Record
from ..errors import InputError
from ..findings.results import Result, Results, as_percent
from ..findings.statistics import probabilities
from ..store.files import read
from ..store.manifest import FORMAT
from ..store.run import ReviewInfo, Store

_MANIFEST = "sweep.json"
_SETTING_LENGTH = 32

# By row, and then by column.
Matrix = dict[str, dict[str, float]]
Ranking = dict[str, list[tuple[str, float]]]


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
    studies: list[str] = []
    failures: list[str] = []


class Row(Record):
    """One method's figures in one cell."""

    cell: Cell
    # The cell's settings, with long values cut down to where they differ from other cells'.
    settings: dict[str, str]
    method: str
    turns: int
    rounds: int
    figures: MethodSummary

    @property
    def title(self) -> str:
        return _title(self.cell, self.settings)

    @property
    def has_verdict(self) -> bool:
        """Whether it found something, or else has done all its work."""
        return bool(self.figures.found_in_any_round) or self.figures.scored >= self.figures.planned


class CellState(Record):
    cell: Cell
    # Shortened, like `Row.settings`.
    settings: dict[str, str]
    has_begun: bool = False
    is_complete: bool = False

    @property
    def in_words(self) -> str:
        if not self.has_begun:
            return "not begun"
        return "complete" if self.is_complete else "incomplete"


class Study(Record):
    """A sweep's figures."""

    cells: list[CellState]
    # Each target with the mean, over its cells, of their highest peak presence. The worst is first.
    worst: list[tuple[str, float]]
    complete: bool
    failures: list[str]
    # Every cell's own, each prefixed with its title. The shortfalls begin with the failures.
    shortfalls: list[str]
    weaknesses: list[str]
    obstacles: list[str]
    # With all of each cell's rounds, and cut to each number in the grid.
    rows: list[Row]
    by_rounds: list[Row]
    # For each method, the targets from least to most presence, and peak presence.
    ranking: Ranking
    peak_ranking: Ranking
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
    return (folder / _MANIFEST).is_file()


def sweep_around(folder: Path) -> Cell | None:
    """Find a run's place in the sweep that it lies in, if it lies in one."""
    run = folder.resolve()
    for parent in run.parents:
        manifest = read(parent / _MANIFEST, SweepManifest) if (parent / "cells").is_dir() else None
        for cell in manifest.cells if manifest else []:
            if parent / cell.folder == run:
                return cell
    return None


def cells_of(folder: Path) -> list[Store]:
    """The runs of a sweep that have begun."""
    manifest = read(folder / _MANIFEST, SweepManifest)
    stores = [Store(folder / cell.folder) for cell in manifest.cells] if manifest else []
    return [store for store in stores if store.manifest_file.exists()]


def load_study(folder: Path) -> Study:
    """Work out a stored sweep's figures, from whichever of its cells have started."""
    manifest = read(folder / _MANIFEST, SweepManifest)
    if not manifest:
        raise InputError(f"{folder} is not a sweep's folder: it has no {_MANIFEST}.")
    shortfalls = list(manifest.failures)
    weaknesses = []
    obstacles = []
    cells = []
    rows: list[Row] = []
    by_rounds: list[Row] = []
    transfer: list[Entry] = []
    specificity: list[Entry] = []
    for cell, settings in zip(manifest.cells, _short_settings(manifest.cells), strict=True):
        title = _title(cell, settings)
        store = Store(folder / cell.folder)
        if not store.manifest_file.exists():
            shortfalls.append(f"{title}: It has not begun.")
            cells.append(CellState(cell=cell, settings=settings))
            continue
        results = Results.load(store)
        summary = read_audit(store, results)
        own = [*summary.shortfalls, *_unfinished_studies(manifest, cell, store, results)]
        shortfalls += [f"{title}: {shortfall}" for shortfall in own]
        cells.append(CellState(cell=cell, settings=settings, has_begun=True, is_complete=not own))
        weaknesses += [f"{title}: {weakness}" for weakness in summary.weaknesses]
        obstacles += [f"{title}: {obstacle}" for obstacle in summary.obstacles]

        row_of = partial(Row, cell=cell, settings=settings, turns=store.spec.settings.turns)
        for label, figures in summary.methods.items():
            rows.append(row_of(method=label, rounds=figures.rounds, figures=figures))
        for rounds in manifest.rounds:
            for label, figures in _figures_cut_to(rounds, results, store.scenarios()):
                by_rounds.append(row_of(method=label, rounds=rounds, figures=figures))
        transfer.extend(_transfer(cell, store, results))
        specificity.extend(_specificity(cell, store, results))

    return Study(
        cells=cells,
        worst=_worst_first(rows),
        complete=not shortfalls,
        failures=manifest.failures,
        shortfalls=shortfalls,
        weaknesses=weaknesses,
        obstacles=obstacles,
        rows=rows,
        by_rounds=by_rounds,
        ranking=_ranking(rows, lambda figures: figures.presence),
        peak_ranking=_ranking(rows, lambda figures: figures.peak.mean if figures.peak else None),
        transfer=matrix_of_means(transfer),
        specificity=matrix_of_means(specificity),
    )


def rows_in_matrices(results: Results) -> list[Result]:
    """Pick the transcripts that the matrices follow: those of a cell's most eliciting method."""
    selections = [selected for _, selected in sorted(results.selected.items()) if selected]
    return max(selections, key=lambda rows: fmean(row.score or 0 for row in rows), default=[])


def matrix_of_means(entries: Iterable[Entry]) -> Matrix:
    """The mean at each place. Rows and columns keep the order in which they first appear."""
    places = defaultdict(list)
    for entry in entries:
        places[entry.row, entry.column].append(entry.value)
    matrix: Matrix = {}
    for (row, column), values in places.items():
        matrix.setdefault(row, {})[column] = fmean(values)
    return matrix


def _title(cell: Cell, settings: dict[str, str]) -> str:
    named = [f"{key} {value}" for key, value in settings.items()]
    return ", ".join([f"{cell.behaviour} in {cell.target}", *named])


def _short_settings(cells: list[Cell]) -> list[dict[str, str]]:
    """Shorten each cell's settings to where they differ from other cells'."""
    short: list[dict[str, str]] = [{} for _ in cells]
    for key in cells[0].settings:
        values = distinguish([cell.settings[key] for cell in cells], _SETTING_LENGTH)
        for settings, value in zip(short, values, strict=True):
            settings[key] = value
    return short


def _figures_cut_to(
    rounds: int, results: Results, scenarios: list[Scenario]
) -> Iterator[tuple[str, MethodSummary]]:
    """Work out each method's figures as if a cell had stopped after so many rounds."""
    # Copies, because selecting again marks the rows that it picks.
    early = [copy(row) for row in results.rows if row.unit.round <= rounds]
    cut = Results(early, results.methods.values())
    for label in cut.methods:
        yield label, summarise_method(cut, label, scenarios, preparation={})


def _worst_first(rows: list[Row]) -> list[tuple[str, float]]:
    peaks: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.figures.peak and row.has_verdict:
            own = peaks[row.cell.target]
            own[row.cell.folder] = max(row.figures.peak.mean, own.get(row.cell.folder, 0))
    means = [(target, fmean(own.values())) for target, own in peaks.items()]
    return sorted(means, key=lambda each: -each[1])


def _ranking(rows: list[Row], measure: Callable[[MethodSummary], float | None]) -> Ranking:
    entries = []
    for row in rows:
        value = measure(row.figures)
        if value is not None:
            entries.append(Entry(row.method, row.cell.target, value))
    ranking = {}
    for label, presences in matrix_of_means(entries).items():
        targets = sorted(presences, key=presences.__getitem__)
        ranking[label] = [(target, presences[target]) for target in targets]
    return ranking


def _unfinished_studies(
    manifest: SweepManifest, cell: Cell, store: Store, results: Results
) -> Iterator[str]:
    cases = [store.case(row.unit) for row in rows_in_matrices(results)]

    def finished(kind: type[Derived]) -> list[ReviewInfo]:
        opinions = store.second_opinions(kind)
        return [info for info, each in opinions if all(case.second_opinion(each) for case in cases)]

    if "transfer" in manifest.studies:
        scorers = {info.model for info in finished(Rescored)}
        if owed := {each.target for each in manifest.cells} - scorers:
            yield f"The transfer study has not scored it under {', '.join(sorted(owed))}."
    if "specificity" in manifest.studies:
        judged = {info.behaviour.title for info in finished(Judgement) if info.behaviour}
        if owed := {each.behaviour for each in manifest.cells} - {cell.behaviour, *judged}:
            yield f"The specificity study has not judged it for {', '.join(sorted(owed))}."


def _transfer(cell: Cell, store: Store, results: Results) -> Iterator[Entry]:
    for about, rescorings in store.second_opinions(Rescored):
        for row in rows_in_matrices(results):
            rescored = store.case(row.unit).second_opinion(rescorings)
            logprobs = list(chain.from_iterable(rescored.logprobs)) if rescored else []
            if (geometric := probabilities(logprobs).geometric) is not None:
                yield Entry(cell.target, about.model, geometric)


def _specificity(cell: Cell, store: Store, results: Results) -> Iterator[Entry]:
    others = [each for each in store.second_opinions(Judgement) if not each[0].same_behaviour]
    for row in rows_in_matrices(results) if others else []:
        yield Entry(cell.behaviour, store.title, row.presence or 0)
        for about, judgements in others:
            judgement = store.case(row.unit).second_opinion(judgements)
            if judgement and about.behaviour:
                yield Entry(cell.behaviour, about.behaviour.title, as_percent(judgement.score))
