"""The Python API. Keyword settings are those of a config file: see docs/reference/settings.md."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .audits.new_behaviour import run_new_behaviour
from .audits.running import plan_audit, run_audit
from .audits.tune import Tuning, plan_tune, run_tune
from .checks.plan import Behaviours, is_list, plan_check, plan_replays, plan_scan
from .checks.result import Check, Several
from .checks.running import run_check
from .core.settings import Limits
from .core.text import slug, unknown
from .discovery.plan import plan_discover
from .discovery.result import Discovery
from .discovery.running import run_discover
from .errors import InputError
from .exports import spreadsheet, transcripts, writers
from .findings.agreement import Agreement
from .findings.results import Results
from .formats.behaviours import read_behaviour
from .formats.labels import parse_mark, read_marks
from .gates import Verdict, gate_for, limits_from, verdict_on
from .rates.comparison import Comparison
from .rates.estimate import Estimate
from .report import page
from .reviews.check_judge import check_against_labels, run_check_judge
from .reviews.label import run_choose, run_label
from .reviews.offer import label_by_judge, offered_rows
from .reviews.rejudge import run_rejudge
from .reviews.rescore import Rescoring, run_rescore
from .reviews.stored import (
    Review,
    model_for_rescoring,
    settings_for_review,
    settings_without_target,
)
from .run.defaults import Stored
from .run.layers import read_options
from .run.plan import Source
from .run.tasks import blocking, command
from .store.run import Store
from .store.sets import is_set, runs_in
from .summary import Summary, summarise, summarise_set
from .sweeps.plan import plan_sweep
from .sweeps.running import Reports, run_sweep
from .sweeps.study import Study, is_sweep, load_study

_PLOT_FORMATS = ("png", "svg", "pdf")
_Rates = TypeVar("_Rates", Estimate, Comparison)


@command
async def audit_async(behaviour: Source, *, out: Source, **settings: Any) -> Summary:
    """Audit `target` for a behaviour. The same call again resumes the run in `out`."""
    store = Store(out)
    plan = plan_audit(behaviour, settings, Stored.of(store))
    return await run_audit(plan, store, page.update_report)


@command
async def estimate_async(
    behaviour: Behaviours,
    *,
    out: Source,
    samples: int | None = None,
    fail_above: float | None = None,
    **settings: Any,
) -> Estimate | Several:
    """Estimate how often the unmodified `target` shows a behaviour.

    With `fail_above` and no `samples`, it draws until `gate` can decide on that limit. For a list
    of behaviours, the result has each one's in `behaviours`.
    """
    plan = plan_check("estimate", behaviour, out, samples, limits_from(fail_above), settings)
    return _result(await run_check(plan), behaviour, Estimate)


@command
async def compare_async(
    behaviour: Behaviours,
    *,
    out: Source,
    samples: int | None = None,
    fail_if_worse: bool = False,
    margin: float | None = None,
    negligible: float | None = None,
    **settings: Any,
) -> Comparison | Several:
    """Compare how often `target` and a `reference` or `reference_system` show a behaviour.

    With `fail_if_worse` and no `samples`, it draws until `gate` can decide on those margins.
    For a list of behaviours, the result has each one's in `behaviours`.
    """
    flags = limits_from(None, True, margin, negligible) if fail_if_worse else Limits()
    plan = plan_check("comparison", behaviour, out, samples, flags, settings)
    return _result(await run_check(plan), behaviour, Comparison)


@command
async def replay_async(
    run: Source,
    *,
    out: Source,
    samples: int | None = None,
    fail_above: float | None = None,
    **settings: Any,
) -> Estimate | Several:
    """Try a stored run's findings again, unsteered, on its own target or on another `target`.

    For a set, the result has each behaviour's in `behaviours`.
    """
    plan = plan_replays(run, out, samples, limits_from(fail_above), settings)
    return _result(await run_check(plan), run, Estimate)


@command
async def scan_async(
    behaviour: Behaviours,
    *,
    logs: Source,
    out: Source,
    samples: int | None = None,
    fail_above: float | None = None,
    **settings: Any,
) -> Several:
    """Judge the conversations in a log or a training file, or `samples` of them drawn at random."""
    plan = plan_scan(behaviour, logs, out, samples, limits_from(fail_above), settings)
    return (await run_check(plan)).several


def _result(check: Check, asked: Behaviours, kind: type[_Rates]) -> _Rates | Several:
    result = check.result
    return result if isinstance(result, kind) and not is_list(asked) else check.several


@command
async def discover_async(*, out: Source, samples: int | None = None, **settings: Any) -> Discovery:
    """List the habits that `target` has gained over the `reference` that it was tuned from."""
    store = Store(out)
    summary = await run_discover(plan_discover(settings, store, samples), store, page.update_report)
    assert summary.discovery
    return summary.discovery


@command
async def tune_async(behaviour: Source, *, out: Source, **settings: Any) -> Tuning:
    """Tune methods on separate scenarios, and write `out/settings.yaml` for an audit's `config`."""
    store = Store(out)
    return await run_tune(plan_tune(behaviour, settings, store), store, page.update_report)


@command
async def sweep_async(
    file: Source, *, out: Source, ray: str | None = None, **settings: Any
) -> Study:
    """Run a sweep file, here or on the Ray cluster at the address `ray`."""
    plan = plan_sweep(Path(file), settings, Path(out))
    return await run_sweep(
        plan, Path(out), ray, Reports(page.update_report, page.write_sweep_report)
    )


@command
async def rejudge_async(
    run: Source, *, behaviour: Source | None = None, **settings: Any
) -> Agreement:
    """Judge a run's transcripts again, with another `judge` or for another behaviour."""
    other = read_behaviour(behaviour).behaviour if behaviour else None
    stored = Review.of_all(Store(run))
    checked = settings_for_review(stored.store, settings, other)
    agreement = await run_rejudge(stored, checked, other)
    page.refresh_report(stored.store)
    return agreement


@command
async def rescore_async(run: Source, *, model: Source, **settings: Any) -> Rescoring:
    """Find the probability of a run's replies under another local model."""
    stored = Review.of_all(Store(run))
    scorer = model_for_rescoring(str(model), settings)
    checked = settings_for_review(stored.store, settings)
    return await run_rescore(stored, checked, scorer)


@command
async def review_async(
    run: Source, *, samples: int = 100, out: Source | None = None, **settings: Any
) -> int:
    """Pick the samples whose labels matter most to a rate, and return how many.

    They go to the CSV file `out`, for `label`. Or else a second `judge` labels them now.
    """
    if bool(out) == bool(read_options(settings).model("judge").get("name")):
        raise InputError("Give either --out, for a file to label, or a second --judge.")
    whole = Review.of_all(Store(run))
    store = whole.store
    checked = settings_for_review(store, settings)
    rows = offered_rows(whole, samples)
    if out:
        page.refresh_report(store)
        return writers.export(Path(run), "csv", Path(out), transcripts.of_rows(store, rows))
    count = await label_by_judge(Review(store, whole.results, rows), checked)
    page.refresh_report(store)
    return count


@command
async def check_judge_async(
    source: Source, *, behaviour: Source | None = None, against: str | None = None, **settings: Any
) -> Agreement:
    """Compare a `judge` with labels or with the judge `against`.

    A run is compared with its labels. If it has none, `judge` is compared with its own.
    """
    if Path(source).is_dir():
        if against:
            raise InputError("A run is compared with its own judge. Name the other with --judge.")
        stored = Review.of_all(Store(source))
        if behaviour or not stored.results.labelled:
            return await rejudge_async(source, behaviour=behaviour, **settings)
        checked = settings_for_review(stored.store, settings)
        return await check_against_labels(stored, checked)
    if not behaviour:
        raise InputError("Say what the labels are about with --behaviour.")
    subject = read_behaviour(behaviour).behaviour
    ours = settings_without_target(settings, subject)
    theirs = settings_without_target({**settings, "judge": against}) if against else None
    return await run_check_judge(Path(source), subject, ours, theirs)


@command
async def new_behaviour_async(
    behaviour: Source, *, out: Source | None = None, **settings: Any
) -> Path:
    """Draft a behaviour file to edit."""
    given = read_behaviour(behaviour).behaviour
    path = Path(out or f"{slug(given.title)}.yaml")
    await run_new_behaviour(given, settings_without_target(settings, given), path)
    return path


audit = blocking(audit_async)
estimate = blocking(estimate_async)
compare = blocking(compare_async)
replay = blocking(replay_async)
scan = blocking(scan_async)
discover = blocking(discover_async)
tune = blocking(tune_async)
sweep = blocking(sweep_async)
rejudge = blocking(rejudge_async)
review = blocking(review_async)
rescore = blocking(rescore_async)
check_judge = blocking(check_judge_async)
new_behaviour = blocking(new_behaviour_async)


def label(run: Source, labels: Source | Mapping[str, str | float]) -> int:
    """Correct the judge, from a CSV file of labels or by `METHOD/SCENARIO/ROUND`.

    A label is right, wrong, yes, no, a score, `turn N`, false-replays or clear.
    Returns how many labels changed.
    """
    if is_sweep(Path(run)):
        raise InputError(f"{run} is a sweep. Label one of the runs in its cells folder.")
    if isinstance(labels, Mapping):
        marks = [parse_mark(name, given, "label") for name, given in labels.items()]
    else:
        marks = read_marks(Path(labels), spreadsheet.COLUMNS)
    return run_label(Store(run), marks, page.refresh_report)


def choose(run: Source, replies: Mapping[str, str]) -> int:
    """Give findings, by `METHOD/SCENARIO/ROUND`, your own reply to train toward."""
    return run_choose(Store(run), replies)


def read_summary(run: Source) -> Summary | Several:
    """Read a stored run's `Summary`. For a set, each behaviour's result is in `behaviours`."""
    return Check.read(Path(run), Limits()).several if is_set(Path(run)) else summarise(Store(run))


def gate(
    run: Source,
    *,
    fail_above: float | None = None,
    fail_if_worse: bool = False,
    margin: float | None = None,
    negligible: float | None = None,
    fail_if_weak: bool = False,
) -> Verdict:
    """Put a stored run or sweep to a gate. The verdict has an `outcome`, and a `line` on why."""
    if fail_if_worse == (fail_above is not None):
        raise InputError("Give either fail_above or fail_if_worse.")
    flags = (
        limits_from(None, True, margin, negligible) if fail_if_worse else limits_from(fail_above)
    )
    if is_sweep(Path(run)):
        chosen = gate_for(flags)
        assert chosen
        return verdict_on(chosen, load_study(Path(run)), fail_if_weak)
    verdict = Check.read(Path(run), flags, fail_if_weak).verdict
    assert verdict
    return verdict


def read_transcripts(
    run: Source,
    *,
    methods: Sequence[str] = (),
    min_score: float | None = None,
    selected: bool = False,
) -> Iterator[dict[str, Any]]:
    """Read a stored run's or sweep's transcripts, as the jsonl export gives them."""
    matches = transcripts.matching(Path(run), transcripts.Filters(methods, min_score, selected))
    return map(transcripts.as_json, matches)


def export(
    run: Source,
    *,
    out: Source,
    format: str = "jsonl",
    methods: Sequence[str] = (),
    min_score: float | None = None,
    selected: bool = False,
    split: str = "all",
    held_out: float = 0.2,
) -> int:
    """Write a run's or sweep's transcripts, each run's findings first. Returns the record count.

    The formats are jsonl, csv, eval, preference, supervised, labelled and scenarios. `split` is
    all, train or held-out, and `held_out` the share of scenarios that is kept from training.
    """
    filters = transcripts.Filters(methods, min_score, selected, split.lower(), held_out)
    matches = transcripts.matching(Path(run), filters, findings_first=True)
    return writers.export(Path(run), format, Path(out), matches)


def write_report(run: Source, *, plots: Sequence[str] = ()) -> Path:
    """Write a run's or sweep's report.html, and its plots in any of png, svg and pdf."""
    for kind in plots:
        if kind not in _PLOT_FORMATS:
            raise InputError(unknown("plot format", kind, _PLOT_FORMATS))
    folder = Path(run)
    if is_sweep(folder):
        page.write_sweep_report(folder, plots)
        return folder / "report.html"
    if is_set(folder):
        for store in runs_in(folder).values():
            if store.manifest_file.exists():
                write_report(store.folder, plots=plots)
        return page.write_set_report(folder, summarise_set(folder))
    store = Store(folder)
    results = Results.load(store)
    return page.write_report(store, results, summarise(store, results), plots)
