"""`wilt sweep`: a grid of audits. Each cell is an ordinary run, so a sweep resumes as they do."""

from asyncio import CancelledError
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..audits.running import run_audit
from ..core.settings import Settings
from ..errors import Failed
from ..findings.results import Results
from ..models.roles import Session
from ..reviews.rejudge import run_rejudge
from ..reviews.rescore import run_rescore
from ..reviews.stored import Review
from ..run.opening import Reporter
from ..run.plan import Plan
from ..run.resume import continued
from ..store.files import locked, write
from ..store.run import Store
from .plan import CellPlan, SweepPlan, shared_store
from .study import Cell, Study, SweepManifest, rows_in_matrices
from .workers import Execute, SweepJob, in_process, on_ray


class Reports(NamedTuple):
    """Functions that write a cell's report, and the sweep's."""

    of_run: Reporter[object]
    of_sweep: Callable[[Path], Study]


async def run_sweep(sweep: SweepPlan, out: Path, ray: str | None, reports: Reports) -> Study:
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
            reports.of_sweep(out)
        try:
            async with executor as execute:
                failures = await _run_jobs(execute, sweep, out, reports.of_run)
        except (KeyboardInterrupt, CancelledError):
            reports.of_sweep(out)
            raise
        write(out / "sweep.json", manifest.replace(failures=failures), indent=1)
        return reports.of_sweep(out)


async def _run_jobs(
    execute: Execute, sweep: SweepPlan, out: Path, report: Reporter[object]
) -> list[str]:
    # The cell with the most turns needs the most of the auditor, so its plan writes the scenarios.
    plans: dict[Path, Plan] = {}
    for each in sorted(sweep.cells, key=lambda each: -each.plan.settings.turns):
        plans.setdefault(shared_store(out, each.cell).folder, each.plan)
    failures = await execute([partial(_ideate, *shared, report) for shared in plans.items()])

    ready = [each for each in sweep.cells if shared_store(out, each.cell).scenario_file.exists()]
    audits = [(_with_shared(out, each), Store(out / each.cell.folder)) for each in ready]
    failures += await execute([partial(run_audit, *audit, report) for audit in audits])

    studies: list[SweepJob] = []
    if "transfer" in sweep.studies:
        # Every cell's transcripts under every target.
        scorers = {each.cell.target: each.plan.settings for each in ready}
        for scorer, each in product(scorers.values(), ready):
            studies.append(partial(_rescore, out / each.cell.folder, scorer))
    if "specificity" in sweep.studies:
        # Every cell's transcripts under every other behaviour's rubric.
        by_behaviour = {each.cell.behaviour: each for each in ready}
        for each, other in product(ready, by_behaviour.values()):
            if other.cell.behaviour != each.cell.behaviour:
                studies.append(partial(_rejudge, out, each.cell, other))
    return failures + await execute(studies)


def _with_shared(out: Path, each: CellPlan) -> Plan:
    shared = shared_store(out, each.cell)
    scenarios = shared.scenarios()
    return replace(
        each.plan, behaviour=shared.behaviour(), scenarios=scenarios, shares_scenarios=True
    )


async def _ideate(folder: Path, plan: Plan, report: Reporter[object], session: Session) -> None:
    store = Store(folder)
    settings = plan.settings.replace(until="ideation")
    await run_audit(replace(plan, settings=settings), store, report, session)
    if store.progress.stopped:
        raise Failed("service", f"{plan.behaviour.title}: {store.progress.stopped}")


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
