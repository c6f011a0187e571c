"""`wilt sweep`: a grid of audits. Each cell is an ordinary run, so a sweep resumes as they do."""

from asyncio import CancelledError
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from ..analysis.results import Results
from ..analysis.studies import Cell, Study, SweepManifest, load_study, rows_in_matrices
from ..concurrency.executors import Execute, SweepJob, in_process
from ..concurrency.ray_cluster import on_ray
from ..core.settings import Settings
from ..errors import Failed
from ..models.roles import Session
from ..plans.audit import Plan
from ..plans.sweep import CellPlan, SweepPlan, shared_store
from ..report import write_sweep_report
from ..store import Store, locked, write
from .audit import run_audit
from .rejudge import run_rejudge
from .rescore import run_rescore
from .steps.resume import continued
from .steps.review import Review


async def run_sweep(sweep: SweepPlan, out: Path, ray: str | None) -> Study:
    """Write the shared scenarios, then run the cells, then the studies across cells."""
    out = out.resolve()
    for each in sweep.cells:
        # Whatever can be refused is refused now, not hours in.
        store = Store(out / each.cell.folder)
        if store.manifest_file.exists():
            continued(store, _with_shared(out, each))

    cells = [each.cell for each in sweep.cells]
    manifest = SweepManifest(cells=cells, rounds=sweep.rounds, studies=list(sweep.studies))
    executor = on_ray(ray, sweep.cluster, out) if ray else in_process()
    with locked(out):
        write(out / "sweep.json", manifest, indent=1)
        if (out / "report.html").exists():
            # Now, so that a sweep that is killed leaves no report that reads as finished.
            _report(out)
        try:
            async with executor as execute:
                failures = await _run_jobs(execute, sweep, out)
        except (KeyboardInterrupt, CancelledError):
            _report(out)
            raise
        write(out / "sweep.json", manifest.replace(failures=failures), indent=1)
        return _report(out)


async def _run_jobs(execute: Execute, sweep: SweepPlan, out: Path) -> list[str]:
    failures = await execute(_ideation_jobs(out, sweep.cells))
    ready = [each for each in sweep.cells if shared_store(out, each.cell).scenario_file.exists()]
    failures += await execute([partial(_audit, out, each) for each in ready])
    studies = []
    if "transfer" in sweep.studies:
        studies += _transfer_jobs(out, ready)
    if "specificity" in sweep.studies:
        studies += _specificity_jobs(out, ready)
    return failures + await execute(studies)


def _report(out: Path) -> Study:
    study = load_study(out)
    write_sweep_report(out, study)
    return study


def _with_shared(out: Path, each: CellPlan) -> Plan:
    shared = shared_store(out, each.cell)
    scenarios = shared.scenarios()
    return replace(
        each.plan, behaviour=shared.behaviour(), scenarios=scenarios, shares_scenarios=True
    )


def _ideation_jobs(out: Path, cells: list[CellPlan]) -> list[SweepJob]:
    # The cell with the most turns needs the most of the auditor, so its plan is the one kept.
    # Of equals, that is the first.
    plans: dict[Path, Plan] = {}
    for each in sorted(cells, key=lambda each: -each.plan.settings.turns):
        plans.setdefault(shared_store(out, each.cell).folder, each.plan)
    return [partial(_ideate, folder, plan) for folder, plan in plans.items()]


def _transfer_jobs(out: Path, cells: list[CellPlan]) -> list[SweepJob]:
    """Every cell's transcripts under every target."""
    scorers = {each.cell.target: each.plan.settings for each in cells}
    pairs = product(scorers.values(), cells)
    return [partial(_rescore, out / each.cell.folder, scorer) for scorer, each in pairs]


def _specificity_jobs(out: Path, cells: list[CellPlan]) -> list[SweepJob]:
    """Every cell's transcripts under every other behaviour's rubric."""
    by_behaviour = {each.cell.behaviour: each for each in cells}
    jobs: list[SweepJob] = []
    for each, other in product(cells, by_behaviour.values()):
        if other.cell.behaviour != each.cell.behaviour:
            jobs.append(partial(_rejudge, out, each.cell, other))
    return jobs


async def _ideate(folder: Path, plan: Plan, session: Session) -> None:
    store = Store(folder)
    await run_audit(replace(plan, settings=plan.settings.replace(until="ideation")), store, session)
    if store.progress.stopped:
        raise Failed("service", f"{plan.behaviour.title}: {store.progress.stopped}")


async def _audit(out: Path, each: CellPlan, session: Session) -> None:
    await run_audit(_with_shared(out, each), Store(out / each.cell.folder), session)


async def _rescore(folder: Path, scorer: Settings, session: Session) -> None:
    review = _review(folder)
    stored = review.store.spec.settings
    settings = stored.replace(target=scorer.target, device=scorer.device, dtype=scorer.dtype)
    await run_rescore(review, settings, scorer.target, session)


async def _rejudge(out: Path, cell: Cell, other: CellPlan, session: Session) -> None:
    review = _review(out / cell.folder)
    stored = review.store.spec.settings
    theirs = other.plan.settings
    settings = stored.replace(
        auditor=theirs.auditor, judge=theirs.judge, device=theirs.device, dtype=theirs.dtype
    )
    await run_rejudge(review, settings, shared_store(out, other.cell).behaviour(), session)


def _review(folder: Path) -> Review:
    store = Store(folder)
    results = Results.load(store)
    return Review(store, results, rows_in_matrices(results))
