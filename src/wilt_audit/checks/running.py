"""Runs a check's behaviours one after another, on models that are loaded once."""

import logging
from dataclasses import replace
from pathlib import Path

from ..core.records import Scenario
from ..formats.scenarios import read_scenarios
from ..formats.sources import Reading
from ..models.roles import Session
from ..rates.running import run_rates
from ..report import page
from ..run.opening import get_weights_ready, opened
from ..run.peers import Peers
from ..run.preparation import prepare_judge
from ..run.progress import tracked
from ..run.resume import continued
from ..scans.plan import ScanPlan
from ..scans.running import run_scan
from ..stages.auditors import make_auditor
from ..stages.ideation import ideate
from ..store.files import write, write_scenarios
from ..store.run import Store
from ..store.sets import save_set
from ..summary import Summary, summarise_set
from .outputs import clear_outputs, write_outputs
from .plan import CheckPlan
from .result import Check

log = logging.getLogger(__name__)


async def run_check(plan: CheckPlan, strict: bool = False) -> Check:
    """Finish each behaviour's run, and write the verdicts. If `strict`, a doubtful one fails."""
    folder = plan.folder
    assert folder
    session = Session()
    plans = {name: replace(own, is_strict=strict) for name, own in plan.plans.items()}
    peers = None
    # So that a command that is killed leaves no verdict from an earlier one.
    clear_outputs(folder)
    summaries: dict[str, Summary | None] = {}
    try:
        if plan.is_set:
            await _open_all(plan, folder, session)
        if plan.is_set and plan.kind in ("estimate", "comparison"):
            peers = Peers(plan.stores)
            scenarios = _written(plan)
            plans = {
                name: replace(own, scenarios=own.scenarios or scenarios)
                for name, own in plans.items()
            }
        for name, own in plans.items():
            store = plan.stores[name]
            if plan.is_set:
                log.info("Behaviour %d of %d: %s", len(summaries) + 1, len(plans), name)
            if isinstance(own, ScanPlan):
                summary = await run_scan(own, store, page.update_report, session)
            else:
                summary = await run_rates(own, store, page.update_report, session, peers)
            if summary.estimate and plan.kind == "estimate":
                write(store.estimate_file, summary.estimate, indent=1)
            summaries[name] = summary
    finally:
        if plan.is_set and Store(folder).set_file.exists():
            is_whole = len(summaries) == len(plans)
            page.write_set_report(folder, summaries if is_whole else summarise_set(folder))
    check = Check.of(plan.is_set, summaries, plan.gates, strict)
    write_outputs(check, folder)
    return check


async def _open_all(plan: CheckPlan, folder: Path, session: Session) -> None:
    """Check and draft each behaviour before any is sampled, and write its own scenarios."""
    for name, own in plan.plans.items():
        store = plan.stores[name]
        if store.scenario_file.exists():
            continued(store, replace(own, shares_scenarios=True))
            save_set(folder, plan.kind, list(plan.plans))
            continue
        with opened(own, store, page.update_report, session) as roles:
            save_set(folder, plan.kind, list(plan.plans))
            await get_weights_ready(own, store, roles)
            judge = await prepare_judge(own, store, roles)
            if own.scenarios or _own_scenarios(store).exists():
                continue
            settings = own.settings
            auditor = make_auditor(roles.auditor, settings, judge.behaviour, own.product)
            with tracked(store, "ideation"):
                drafts = await ideate(auditor, settings.scenarios, settings.seed)
            named = [each.replace(id=f"{name}/{each.id}") for each in drafts]
            write_scenarios(_own_scenarios(store), named)


def _written(plan: CheckPlan) -> list[Scenario]:
    """Gather the scenarios that the auditor wrote for each behaviour."""
    files = [_own_scenarios(plan.stores[name]) for name in sorted(plan.stores)]
    own = Reading(is_own=True)
    return [each for file in files if file.exists() for each in read_scenarios(file, own)]


def _own_scenarios(store: Store) -> Path:
    return store.folder / "own-scenarios.jsonl"
