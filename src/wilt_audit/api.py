"""The Python API. Keyword settings are those of a config file: see docs/settings.md."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from . import report
from .analysis.agreement import Agreement
from .analysis.rates import Estimate
from .analysis.results import Results
from .analysis.studies import Study, is_sweep, study
from .analysis.summary import Summary, summarise
from .errors import InputError
from .exports import writers
from .formats.behaviours import read_behaviour
from .plan import Source, make_plan
from .store import Store
from .text import slug, unknown
from .workflows.audit import run_audit
from .workflows.estimate import run_estimate
from .workflows.review import Rescoring, Review
from .workflows.sweep import run_sweep
from .workflows.tune import Tuning, run_tune
from .workflows.without_a_run import check_on_file, draft_file

P = ParamSpec("P")
T = TypeVar("T")


async def audit_async(behaviour: Source, *, out: Source, **settings: Any) -> Summary:
    """Audit `target` for a behaviour. The same call again resumes the run in `out`."""
    return await run_audit(make_plan(behaviour, settings), Store(out))


async def estimate_async(
    behaviour: Source, *, out: Source, samples: int, **settings: Any
) -> Estimate:
    """Estimate how often the unmodified `target` shows a behaviour."""
    return await run_estimate(behaviour, Path(out), samples, settings)


async def tune_async(behaviour: Source, *, out: Source, **settings: Any) -> Tuning:
    """Tune methods on separate scenarios, and write `out/settings.yaml` for an audit's `config`."""
    return await run_tune(behaviour, Path(out), settings)


async def sweep_async(
    file: Source, *, out: Source, ray: str | None = None, **settings: Any
) -> Study:
    """Run a sweep file, here or on the Ray cluster at the address `ray`."""
    return await run_sweep(Path(file), Path(out), ray, settings)


async def rejudge_async(
    run: Source, *, behaviour: Source | None = None, **settings: Any
) -> Agreement:
    """Judge a run's transcripts again, with another `judge` or for another behaviour."""
    other = read_behaviour(behaviour).behaviour if behaviour else None
    return await _review(run, settings).rejudge(other)


async def rescore_async(run: Source, *, model: Source, **settings: Any) -> Rescoring:
    """Find the probability of a run's replies under another local model."""
    return await _review(run, settings).rescore(str(model))


async def check_judge_async(
    source: Source, *, behaviour: Source | None = None, against: str | None = None, **settings: Any
) -> Agreement:
    """Compare a `judge` with a file's labels, with the judge `against`, or with a run's own."""
    if Path(source).is_dir():
        if against:
            raise InputError("A run is compared with its own judge. Name the other with --judge.")
        return await rejudge_async(source, behaviour=behaviour, **settings)
    if not behaviour:
        raise InputError("Say what the labels are about with --behaviour.")
    return await check_on_file(Path(source), read_behaviour(behaviour).behaviour, against, settings)


async def new_behaviour_async(
    behaviour: Source, *, out: Source | None = None, **settings: Any
) -> Path:
    """Draft a behaviour file to edit."""
    given = read_behaviour(behaviour).behaviour
    await draft_file(given, path := Path(out or f"{slug(given.title)}.yaml"), settings)
    return path


def read_summary(run: Source) -> Summary:
    """A stored run's figures."""
    return summarise(Store(run))


def read_transcripts(
    run: Source,
    *,
    methods: Sequence[str] = (),
    min_score: float | None = None,
    selected: bool = False,
) -> Iterator[dict[str, Any]]:
    """A stored run's transcripts, as the jsonl export gives them."""
    rows = writers.found(store := Store(run), methods, min_score, selected)
    return (writers.record(store, *pair) for pair in rows)


def export(
    run: Source,
    *,
    out: Source,
    format: str = "jsonl",
    methods: Sequence[str] = (),
    min_score: float | None = None,
    selected: bool = False,
) -> int:
    """Write transcripts as jsonl, csv, eval or preference. Returns how many."""
    rows = writers.found(store := Store(run), methods, min_score, selected)
    return writers.export(store, format, Path(out), rows)


def write_report(run: Source, *, plots: Sequence[str] = ()) -> Path:
    """Write a run's or sweep's report.html, and its plots in any of png, svg and pdf."""
    for kind in set(plots) - {*(kinds := ("png", "svg", "pdf"))}:
        raise InputError(unknown("plot format", kind, kinds))
    if is_sweep(folder := Path(run)):
        return report.write_sweep_report(folder, study(folder), plots)
    results = Results.load(store := Store(folder))
    return report.write_report(store, results, summarise(store, results), plots)


def _review(run: Source, settings: dict[str, Any]) -> Review:
    results = Results.load(store := Store(run))
    if store.transcripts.is_empty():
        raise InputError(f"{run} has no transcripts yet.")
    return Review(store, results, results.rows, settings)


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function, assigned=("__module__", "__doc__", "__annotations__"))
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        work = function(*args, **kwargs)
        if not _loop_is_running():
            return asyncio.run(work)
        # A notebook's own loop is running, so this needs another, on a thread of its own.
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        task = loop.create_task(work)
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
                thread.submit(runner.close)

    call.__name__ = call.__qualname__ = function.__name__.removesuffix("_async")
    return call


audit = _blocking(audit_async)
estimate = _blocking(estimate_async)
tune = _blocking(tune_async)
sweep = _blocking(sweep_async)
rejudge = _blocking(rejudge_async)
rescore = _blocking(rescore_async)
check_judge = _blocking(check_judge_async)
new_behaviour = _blocking(new_behaviour_async)
