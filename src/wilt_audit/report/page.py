"""Fills the report's templates."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..analysis import tables
from ..analysis.agreement import second_opinions
from ..analysis.results import Results
from ..analysis.studies import Row, Study
from ..analysis.summary import Summary
from ..store import Store, writing
from .payload import entries

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["figure"] = tables.format_figure
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def write_report(
    store: Store, results: Results, summary: Summary, plots: Sequence[str] = ()
) -> Path:
    """Write a run's report.html, and its plots as files in each format that `plots` names."""
    # Matplotlib is slow to import, and most commands never draw.
    from .images import run_images

    return _write(
        "run.html",
        store.folder,
        plots=run_images(store.folder, summary, plots),
        summary=summary,
        spec=store.spec,
        progress=store.progress,
        behaviour=store.behaviour(),
        best=_most_eliciting_method(summary),
        baseline=results.baseline,
        opinions=list(second_opinions(store, results)),
        drift=_drift(results),
        main=tables.methods_table(summary),
        details=[tables.differences_table(summary), *tables.breakdowns(summary)],
        cost=tables.cost_table(summary),
        scenarios={scenario.id: scenario.description for scenario in store.scenarios()},
        entries=entries(store, results),
    )


def write_sweep_report(folder: Path, study: Study, plots: Sequence[str] = ()) -> Path:
    """Write a sweep's report.html, and its plots as files in each format that `plots` names."""
    from .images import sweep_images

    return _write(
        "sweep.html",
        folder,
        plots=sweep_images(folder, study, plots),
        study=study,
        best=_most_eliciting_row(study),
        tables=tables.study_tables(study),
        cells={row.cell.folder: row.cell for row in study.rows},
    )


def _most_eliciting_method(summary: Summary) -> str | None:
    scored = [label for label, method in summary.methods.items() if method.scored]
    return max(scored, key=lambda label: summary.methods[label].presence or 0, default=None)


def _most_eliciting_row(study: Study) -> Row | None:
    scored = [row for row in study.rows if row.figures.scored]
    return max(scored, key=lambda row: row.figures.presence or 0, default=None)


def _drift(results: Results) -> list[float]:
    """How far each score moved when it was judged afresh."""
    moves = []
    for row in results.rows:
        if row.fresh_score is not None:
            first_score = row.score or 0
            moves.append(abs(first_score - row.fresh_score))
    return moves


def _write(template_name: str, folder: Path, **values: object) -> Path:
    template = _templates.get_template(template_name)
    path = folder / "report.html"
    with writing(path) as file:
        file.writelines(template.generate(values))
    return path
