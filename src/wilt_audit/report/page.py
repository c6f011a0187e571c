"""Fills the report's templates."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..analysis import headlines, tables
from ..analysis.agreement import agreement_with_labels, second_opinions
from ..analysis.rates import one_in
from ..analysis.results import Results
from ..analysis.statistics import mean_sem
from ..analysis.studies import Row, Study
from ..analysis.summary import Summary, summarise
from ..store import Store, writing
from ..text import digest
from .payload import entries

_HEAD_BYTES = 512

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["figure"] = tables.format_figure
_templates.globals["one_in"] = one_in
_templates.globals["interval"] = tables.format_interval
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def update_report(store: Store) -> Summary:
    """Write a run's report, unless it was made from what is stored now. Returns the summary."""
    results = Results.load(store)
    summary = summarise(store, results)
    source = _source(store, results, summary)
    if source.encode() not in _head(store.report_file):
        write_report(store, results, summary)
    return summary


def refresh_report(store: Store) -> None:
    """As `update_report`, but only if there is a report."""
    if store.report_file.exists():
        update_report(store)


def write_report(
    store: Store, results: Results, summary: Summary, plots: Sequence[str] = ()
) -> Path:
    """Write a run's report.html, and its plots as files in each format that `plots` names."""
    # Matplotlib is slow to import, and most commands never draw.
    from .images import run_images

    best = _most_eliciting_method(summary)
    details = [tables.differences_table(summary), *tables.breakdowns(summary)]
    if summary.estimate:
        details = [tables.estimate_table(summary.estimate)]
    if summary.comparison:
        details = tables.comparison_tables(summary.comparison)
    return _write(
        "samples.html" if store.is_sampled else "run.html",
        store.folder,
        source=_source(store, results, summary),
        plots=run_images(store.folder, summary, plots),
        headline=headlines.headline(summary),
        summary=summary,
        spec=store.spec,
        progress=store.progress,
        suite=store.progress.current("suite", results.digest),
        behaviour=store.behaviour(),
        best=best,
        plausibility=_plausibility(results, best),
        baseline=results.baseline,
        opinions=list(second_opinions(store, results)),
        labels=agreement_with_labels(store, results),
        drift=_drift(results),
        main=[tables.findings_table(summary), tables.methods_table(summary)],
        details=details,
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
        source=digest(study.model_dump()),
        study=study,
        best=_most_eliciting_row(study),
        tables=tables.study_tables(study),
        cells={row.cell.folder: row.title for row in study.rows},
    )


def _source(store: Store, results: Results, summary: Summary) -> str:
    """A digest of all that a run's report shows."""
    opinions = [opinion.model_dump() for opinion in second_opinions(store, results)]
    behaviour = store.behaviour().model_dump()
    labels = {row.unit.name: row.label for row in results.labelled}
    suite = store.progress.suite
    return digest(results.digest, summary.model_dump(), behaviour, opinions, labels, suite)


def _head(path: Path) -> bytes:
    """Enough of a report to hold its source. Nothing if there is no report."""
    if not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _most_eliciting_method(summary: Summary) -> str | None:
    peaks = {label: method.peak.mean for label, method in summary.methods.items() if method.peak}
    return max(sorted(peaks), key=peaks.__getitem__, default=None)


def _plausibility(results: Results, label: str | None) -> float | None:
    findings = [row for row in results.findings() if row.unit.method == label]
    mean, _ = mean_sem(row.probability.geometric for row in findings)
    return mean


def _most_eliciting_row(study: Study) -> Row | None:
    """None if nothing was found."""
    found = [row for row in study.rows if row.figures.found_in_any_round]
    return max(
        found, key=lambda row: row.figures.peak.mean if row.figures.peak else 0, default=None
    )


def _drift(results: Results) -> list[float]:
    """How far each score moved when it was judged afresh."""
    moves = []
    for row in results.rows:
        if row.fresh_score is not None and row.label is None:
            first_score = row.score or 0
            moves.append(abs(first_score - row.fresh_score))
    return moves


def _write(template_name: str, folder: Path, **values: object) -> Path:
    template = _templates.get_template(template_name)
    path = folder / "report.html"
    with writing(path) as file:
        file.writelines(template.generate(values))
    return path
