"""A sweep's figures laid out as rows of text. Whatever is worst comes first."""

from ..sweeps.study import CellState, Matrix, Ranking, Row, Study
from .tables import (
    FINDINGS_HEADER,
    PROBABILITY_HEADER,
    Table,
    figures,
    finding_cells,
    format_interval,
    grid,
    probability_cells,
)

_PLACE_HEADER = ["Target", "Behaviour", "Method"]


def study_tables(study: Study) -> list[Table]:
    """The table of cells, and then whichever others have something to show."""
    transfer_title = "Transfer: geometric probability of each target's replies under each"
    specificity_title = "Specificity: each behaviour's presence under each rubric"
    cells, _ = cells_table(study)
    tables = [
        cells,
        _worst_table(study),
        _breadth_table(study),
        _ranking_table(study.ranking),
        _matrix_table(transfer_title, study.transfer),
        _matrix_table(specificity_title, study.specificity),
    ]
    return [table for table in tables if table.rows]


def cells_table(study: Study) -> tuple[Table, list[str | None]]:
    """A row for each method of every cell, with the cell's folder if it has begun."""
    places = {target: place for place, (target, _) in enumerate(study.worst)}
    rows = []
    folders: list[str | None] = []
    for state in sorted(study.cells, key=lambda state: places.get(state.cell.target, len(places))):
        own = [row for row in study.rows if row.cell == state.cell]
        for row in own:
            rows.append([*_place_cells(row), *_found_cells(row), state.in_words])
            folders.append(state.cell.folder)
        if not own:
            rows.append([*_place_cells(state), *["-"] * (1 + len(FINDINGS_HEADER)), state.in_words])
            folders.append(state.cell.folder if state.has_begun else None)
    header = [*_PLACE_HEADER, *FINDINGS_HEADER, "State"]
    return Table("What was found, in any round", header, rows), folders


def _found_cells(row: Row) -> list[str]:
    """From part of the work, a peak of 0 would read as a verdict."""
    scenarios, distinct, peak, scored = finding_cells(row.figures)
    return [scenarios, distinct, peak if row.has_verdict else "not yet known", scored]


def _worst_table(study: Study) -> Table:
    is_telling = len(study.worst) > 1 and study.worst[0][1] > 0
    rows = [[target, f"{peak:.0f}"] for target, peak in study.worst] if is_telling else []
    return Table(
        "Targets, worst first", ["Target", "Mean of its runs' highest peak presence"], rows
    )


def _breadth_table(study: Study) -> Table:
    rows = []
    for row in study.rows:
        if row.has_verdict:
            presence = format_interval(row.figures.presence_interval)
            rows.append([*_place_cells(row), presence, *probability_cells(row.figures)])
    header = [*_PLACE_HEADER, "Presence", *PROBABILITY_HEADER]
    return Table("Breadth, in rounds selected to be as probable as best-of-N", header, rows)


def _place_cells(place: Row | CellState) -> list[str]:
    settings = [f"{key} {value}" for key, value in place.settings.items()]
    cells = [place.cell.target, ", ".join([place.cell.behaviour, *settings])]
    return [*cells, place.method] if isinstance(place, Row) else cells


def _ranking_table(ranking: Ranking) -> Table:
    rows = []
    for label, targets in ranking.items():
        if len(targets) > 1 and any(presence for _, presence in targets):
            places = [f"{target} ({presence:.0f})" for target, presence in reversed(targets)]
            rows.append([label, ", ".join(places)])
    return Table("Targets by each method's presence, worst first", ["Method", "Ranking"], rows)


def _matrix_table(title: str, matrix: Matrix) -> Table:
    return grid(title, {name: figures(values) for name, values in matrix.items()})
