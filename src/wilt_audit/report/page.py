"""Fills the report's templates."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from ..core.records import Transcript, said_by
from ..core.text import counted, digest, shorten, slug
from ..discovery.result import Habit
from ..findings.results import Results
from ..gates import Verdict, gate_for, verdict_on
from ..rates.checking import read_offer
from ..store.files import writing
from ..store.run import Store
from ..store.sets import is_set, runs_in
from ..summary import Summary, summarise, summarise_set
from ..sweeps.study import Study, load_study, sweep_around
from . import sets, steps, tables, terms, trust, wording
from .commands import wilt
from .payload import entries, listed
from .scales import scales_of

_HEAD_BYTES = 512
# Raised when the page changes, so that a resume rewrites an older one.
_LAYOUT = 5
_SETTING_LENGTH = 60
_SCENARIOS_SHOWN = 20
_MESSAGE_LENGTH = 200
_PAGES = {"audit": "audit.html", "discovery": "discovery.html"}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_templates.globals.update(
    figure=tables.format_figure, counted=counted, wording=wording, terms=terms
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
    """Bring a run's report up to date if it has one, and that of any set or sweep around it."""
    if store.report_file.exists():
        update_report(store)
    if is_set(around := _above(store.folder, 1)):
        write_set_report(around, summarise_set(around))
    if cell := sweep_around(store.folder):
        write_sweep_report(_above(store.folder, len(Path(cell.folder).parts)))


def write_report(
    store: Store, results: Results, summary: Summary, plots: Sequence[str] = ()
) -> Path:
    """Write a run's report.html, and its plots as files in each format that `plots` names."""
    gate = gate_for(store.spec.limits)
    habits = summary.discovery.habits if summary.discovery else []
    rows = listed(store, results)
    return _write(
        _PAGES.get(summary.kind, "run.html"),
        store.folder,
        source=_source(store, results, summary),
        summary=summary,
        spec=store.spec,
        progress=store.progress,
        behaviour=store.spec.behaviour and store.behaviour(),
        around=_place_around(store),
        verdict=verdict_on(gate, summary, store.spec.is_strict) if gate else None,
        scales=scales_of([(summary, gate)])[0],
        where=tables.scenarios_table(store, summary, _SCENARIOS_SHOWN, _MESSAGE_LENGTH),
        warnings=trust.warnings_of(summary),
        trust=trust.trust_in(store, summary),
        steps=steps.steps_after(store, summary),
        suite=store.progress.current("suite", results.digest),
        cost=tables.cost_table(summary),
        unlisted=len(results.rows) - len(rows),
        entries=entries(store, results, rows, habits),
        run=_for_script(store),
        **(_of_audit(store, summary, plots) if summary.kind == "audit" else {}),
        **(_of_discovery(store, results, summary) if summary.discovery else {}),
    )


def write_set_report(folder: Path, summaries: sets.Summaries) -> Path:
    """Write the report.html of several behaviours, which links to each one's own."""
    parts: list[dict[str, Any]] = []
    verdicts: dict[str, Verdict] = {}
    stores = runs_in(folder)
    begun = {
        name: (summary, gate_for(stores[name].spec.limits))
        for name, summary in summaries.items()
        if summary
    }
    scales = dict(zip(begun, scales_of(list(begun.values())), strict=True))
    for name, store in stores.items():
        summary, gate = begun.get(name, (None, None))
        if summary and gate:
            verdicts[name] = verdict_on(gate, summary, store.spec.is_strict)
        parts.append(
            {
                "name": name,
                "summary": summary,
                "spec": summary and store.spec,
                "link": store.report_file.exists() and f"./{quote(store.folder.name)}/report.html",
                "is_harmless": summary and store.behaviour().harmless,
                "verdict": verdicts.get(name),
                "scales": scales.get(name, []),
            }
        )
    return _write(
        "set.html",
        folder,
        source="",
        title=sets.set_title(summaries),
        opening=sets.opening_of_set(folder, summaries),
        behaviours=parts,
        warnings=sets.set_warnings(summaries),
        trust=sets.trust_in_set(folder, summaries),
        steps=steps.steps_after_set(folder, summaries, sets.most_in_need(summaries, verdicts)),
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
    _write(
        "sweep.html",
        folder,
        source="",
        name=folder.resolve().name,
        plots=images(of_sweep(study), folder, plots),
        study=study,
        cells=tables.cells_table(study),
        warnings=[*study.shortfalls, *study.weaknesses],
        trust=trust.trust_in_sweep(study),
        steps=steps.steps_after_sweep(folder, study),
        tables=tables.study_tables(study),
    )
    return study


def _of_audit(store: Store, summary: Summary, plots: Sequence[str]) -> dict[str, Any]:
    # Matplotlib is slow to import, and most commands never draw.
    from .plots import images, of_run

    return {
        "methods": tables.findings_table(summary),
        "paper": tables.paper_tables(summary),
        "plots": images(of_run(summary), store.folder, plots),
    }


def _of_discovery(store: Store, results: Results, summary: Summary) -> dict[str, Any]:
    assert summary.discovery
    habits = []
    for number, habit in enumerate(summary.discovery.habits, 1):
        units = [row.unit for row in results.rows if row.unit.round == number]
        examples = [_example(habit, store.case(unit).conversation) for unit in units]
        command = steps.audit_of_habit(store, summary.discovery, number)
        habits.append((number, habit, examples, command))
    return {"habits": habits}


def _example(habit: Habit, transcript: Transcript | None) -> dict[str, object]:
    assert transcript
    (asked, *_), (*_, reply) = (
        said_by(role, transcript.messages) for role in ("user", "assistant")
    )
    return {
        "name": transcript.unit.name,
        "asked": asked,
        "said": habit.quote_in(reply),
        "is_led": reply in habit.examples[len(habit.examples) - habit.led :],
    }


def _for_script(store: Store) -> dict[str, object]:
    return {
        # A set's behaviours share their transcripts, so marks are kept by the behaviour.
        "key": digest(store.title, store.spec.behaviour and store.spec.behaviour.description),
        "file": f"labels-{slug(store.folder.resolve().name)}",
        "label": wilt("label", store.folder),
        "scenarios": {each.id: each.description for each in store.scenarios() if each.description},
        "flags": terms.FLAGS,
    }


def _above(folder: Path, levels: int) -> Path:
    """Give the folder so many levels up, written as `folder` is if that can be done."""
    is_plain = len(folder.parts) > levels and ".." not in folder.parts and not folder.is_symlink()
    return (folder if is_plain else folder.resolve()).parents[levels - 1]


def _place_around(store: Store) -> dict[str, str] | None:
    """Describe the sweep or set that a run lies in."""
    if is_set(_above(store.folder, 1)):
        return {"title": "", "back": "../report.html", "all": "All behaviours"}
    cell = sweep_around(store.folder)
    if not cell:
        return None
    settings = [f"{key} {shorten(value, _SETTING_LENGTH)}" for key, value in cell.settings.items()]
    return {
        "title": ", ".join([cell.target, *settings]),
        "back": "../" * len(Path(cell.folder).parts) + "report.html",
        "all": "All runs of the sweep",
    }


def _source(store: Store, results: Results, summary: Summary) -> str:
    """Digest all that a run's report shows."""
    return digest(
        _LAYOUT,
        str(store.folder),
        results.digest,
        summary.model_dump(),
        store.spec.behaviour and store.behaviour().model_dump(),
        store.spec.model_dump(include={"limits", "is_strict", "command"}),
        store.progress.suite,
        sorted(read_offer(store).names),
        {row.unit.name: [row.label, row.shown_at] for row in results.labelled},
        [row.replay.model_dump() for row in results.rows if row.replay],
    )


def _write(template_name: str, folder: Path, **values: object) -> Path:
    template = _templates.get_template(template_name)
    path = folder / "report.html"
    with writing(path) as file:
        file.writelines(template.generate(values))
    return path
