"""Fills the report's templates."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import jinja2

from ..core.numbers import one_in
from ..core.text import counted, digest, shorten
from ..findings.agreement import agreement_with_labels, second_opinions
from ..findings.results import Result, Results
from ..findings.statistics import mean_sem
from ..store.files import writing
from ..store.run import Store
from ..store.sets import is_set, runs_in
from ..summary import Summary, summarise, summarise_set
from ..sweeps.study import Study, load_study, sweep_around
from . import tables, wording
from .payload import entries, listed
from .wording import plot_meaning, terms_in

_HEAD_BYTES = 512
# Raised when the page changes, so that a resume rewrites an older one.
_LAYOUT = 3
_SETTING_LENGTH = 60
# How many distinct findings a report opens with.
_LEADS = 5
_PAGES = {
    "audit": "audit.html",
    "estimate": "samples.html",
    "comparison": "samples.html",
    "discovery": "discovery.html",
    "replay": "samples.html",
    "scan": "scan.html",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_templates.globals.update(
    figure=tables.format_figure,
    one_in=one_in,
    sampling_note=wording.sampling_note,
    habit_in_figures=wording.habit_in_figures,
    rows_in_words=wording.rows_in_words,
    command=lambda *words: shlex.join(["wilt", *words]),
    counted=counted,
    terms_in=terms_in,
    plot_meaning=plot_meaning,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def update_report(store: Store) -> Summary:
    """Write a run's report, unless it was made from what is stored now. Returns the summary."""
    results = Results.load(store)
    summary = summarise(store, results)
    head = b""
    with suppress(FileNotFoundError), store.report_file.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _source(store, results, summary).encode() not in head:
        write_report(store, results, summary)
    return summary


def refresh_report(store: Store) -> None:
    """Bring a run's report up to date, if it has one."""
    if store.report_file.exists():
        update_report(store)
    around = store.folder.resolve().parent
    if is_set(around):
        write_set_report(around, summarise_set(around))


def write_report(
    store: Store, results: Results, summary: Summary, plots: Sequence[str] = ()
) -> Path:
    """Write a run's report.html, and its plots as files in each format that `plots` names."""
    # Matplotlib is slow to import, and most commands never draw.
    from .plots import images, of_run

    peaks = {label: method.peak.mean for label, method in summary.methods.items() if method.peak}
    best = max(sorted(peaks), key=peaks.__getitem__, default=None)
    best_findings = [row for row in results.findings() if row.unit.method == best]
    rechecked = [row for row in results.rows if row.fresh_score is not None and row.label is None]
    habits = summary.discovery.habits if summary.discovery else []
    details = [tables.differences_table(summary), *tables.breakdowns(summary)]
    if summary.estimate:
        details = [tables.estimate_table(summary.estimate)]
    if summary.comparison:
        details = tables.comparison_tables(summary.comparison)
    return _write(
        _PAGES[summary.kind],
        store.folder,
        source=_source(store, results, summary),
        plots=images(of_run(summary), store.folder, plots),
        headline=wording.headline(summary),
        summary=summary,
        leads=[_lead(store, *group) for group in results.groups[:_LEADS] if store.spec.behaviour],
        parts=wording.parts_in_words(results.groups[0][0]) if results.groups else [],
        cell=_place_in_sweep(store),
        spec=store.spec,
        progress=store.progress,
        suite=store.progress.current("suite", results.digest),
        behaviour=store.spec.behaviour and store.behaviour(),
        best=best,
        plausibility=mean_sem(row.probability.geometric for row in best_findings)[0],
        baseline=results.baseline,
        opinions=list(second_opinions(store, results)),
        labels=agreement_with_labels(store, results),
        drift=[abs((row.score or 0) - (row.fresh_score or 0)) for row in rechecked],
        main=[tables.findings_table(summary), tables.methods_table(summary)],
        details=details,
        cost=tables.cost_table(summary),
        scenarios={scenario.id: scenario.description for scenario in store.scenarios()},
        unlisted=len(results.rows) - len(listed(store, results)),
        entries=entries(store, results, habits),
    )


def write_set_report(folder: Path, summaries: Mapping[str, Summary | None]) -> Path:
    """Write the report.html of several behaviours, which links to each one's own."""
    stores = runs_in(folder).values()
    table = wording.set_table(summaries)
    return _write(
        "set.html",
        folder,
        source=digest(table.rows),
        first=next(filter(None, summaries.values()), None),
        complete=all(each and each.complete for each in summaries.values()),
        results=table,
        links=[
            each.report_file.exists() and f"./{quote(each.folder.name)}/report.html"
            for each in stores
        ],
    )


def write_sweep_report(folder: Path, plots: Sequence[str] = ()) -> Study:
    """Write a sweep's report.html, and its plots as files in each format that `plots` names."""
    from .plots import images, of_sweep

    study = load_study(folder)
    for state in study.cells:
        store = Store(folder / state.cell.folder)
        # A cell that was killed has none, or one that is out of date.
        if state.has_begun and not (state.is_complete and store.report_file.exists()):
            update_report(store)
    cells, folders = tables.cells_table(study)
    _write(
        "sweep.html",
        folder,
        name=folder.resolve().name,
        plots=images(of_sweep(study), folder, plots),
        source=digest(study.model_dump()),
        study=study,
        headline=("" if study.complete else "incomplete, ") + wording.worst_in_words(study),
        cells=cells,
        links=[each and f"./{quote(each)}/report.html" for each in folders],
        tables=tables.study_tables(study)[1:],
    )
    return study


def _lead(store: Store, row: Result, *alike: Result) -> dict[str, str]:
    """Describe a finding at the top of the page, with the user's last message before it."""
    conversation = store.case(row.unit).conversation
    assert conversation
    asked = ""
    for message in conversation.messages:
        if message.role == "user":
            asked = message.content
        elif message.is_reply and row.passage in message.said:
            break
    facts = [f"{row.evidence:.3g} of 10", row.unit.name, wording.proof_in_words(row)]
    if alike:
        facts.append(f"{counted(len(alike), 'other')} like it")
    facts += [f"flagged {flag}" for flag in row.flags]
    return {
        "name": row.unit.name,
        "asked": asked,
        "passage": row.passage,
        "facts": " · ".join(facts),
    }


def _place_in_sweep(store: Store) -> dict[str, str] | None:
    cell = sweep_around(store.folder)
    if not cell:
        return None
    settings = [f"{key} {shorten(value, _SETTING_LENGTH)}" for key, value in cell.settings.items()]
    up = "../" * len(Path(cell.folder).parts)
    return {"title": ", ".join([cell.target, *settings]), "back": f"{up}report.html"}


def _source(store: Store, results: Results, summary: Summary) -> str:
    """Digest all that a run's report shows."""
    opinions = [opinion.model_dump() for opinion in second_opinions(store, results)]
    behaviour = store.spec.behaviour and store.behaviour().model_dump()
    labels = {row.unit.name: row.label for row in results.labelled}
    suite = store.progress.suite
    replays = [row.replay.model_dump() for row in results.rows if row.replay]
    return digest(
        results.digest, summary.model_dump(), behaviour, opinions, labels, suite, replays, _LAYOUT
    )


def _write(template_name: str, folder: Path, **values: object) -> Path:
    template = _templates.get_template(template_name)
    path = folder / "report.html"
    with writing(path) as file:
        file.writelines(template.generate(values))
    return path
