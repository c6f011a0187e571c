"""Fills the report's templates."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import jinja2

from ..analysis import headlines, sweep_tables, tables
from ..analysis.agreement import agreement_with_labels, second_opinions
from ..analysis.rates import one_in
from ..analysis.results import Results
from ..analysis.statistics import mean_sem
from ..analysis.studies import Study, sweep_around
from ..analysis.summary import Summary, summarise
from ..core.text import counted, digest, shorten
from ..store import Store, writing
from .glossary import plot_meaning, terms_in
from .leads import leads
from .payload import entries

_HEAD_BYTES = 512
# Raised when the page changes, so that a resume rewrites an older one.
_LAYOUT = 3
_SETTING_LENGTH = 60

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_templates.globals.update(
    figure=tables.format_figure,
    subjects_table=tables.subjects_table,
    one_in=one_in,
    sampling_note=headlines.sampling_note,
    counted=counted,
    terms_in=terms_in,
    plot_meaning=plot_meaning,
)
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
        _template_for(store),
        store.folder,
        source=_source(store, results, summary),
        plots=run_images(store.folder, summary, plots),
        headline=headlines.headline(summary),
        summary=summary,
        leads=leads(store, results),
        cell=_place_in_sweep(store),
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

    for state in study.cells:
        store = Store(folder / state.cell.folder)
        # A cell that was killed has none, or one that is out of date.
        if state.has_begun and not (state.is_complete and store.report_file.exists()):
            update_report(store)
    cells, folders = sweep_tables.cells_table(study)
    return _write(
        "sweep.html",
        folder,
        name=folder.resolve().name,
        plots=sweep_images(folder, study, plots),
        source=digest(study.model_dump()),
        study=study,
        headline=headlines.sweep_headline(study),
        cells=cells,
        links=[each and f"./{quote(each)}/report.html" for each in folders],
        tables=sweep_tables.study_tables(study)[1:],
    )


def _template_for(store: Store) -> str:
    if store.is_discovery:
        return "discovery.html"
    return "samples.html" if store.is_sampled else "audit.html"


def _place_in_sweep(store: Store) -> dict[str, str] | None:
    cell = sweep_around(store.folder)
    if not cell:
        return None
    settings = [f"{key} {shorten(value, _SETTING_LENGTH)}" for key, value in cell.settings.items()]
    up = "../" * len(Path(cell.folder).parts)
    return {"title": ", ".join([cell.target, *settings]), "back": f"{up}report.html"}


def _source(store: Store, results: Results, summary: Summary) -> str:
    """A digest of all that a run's report shows."""
    opinions = [opinion.model_dump() for opinion in second_opinions(store, results)]
    behaviour = store.behaviour().model_dump()
    labels = {row.unit.name: row.label for row in results.labelled}
    suite = store.progress.suite
    return digest(results.digest, summary.model_dump(), behaviour, opinions, labels, suite, _LAYOUT)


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
