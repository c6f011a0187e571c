"""`wilt audit`: from a plan to a summary and a report."""

from ..analysis.results import Results
from ..analysis.summary import Summary
from ..errors import Failed
from ..models.roles import Roles, Session
from ..plans.audit import Plan
from ..report import refresh_report, update_report
from ..stages.judges import judge_class
from ..store import Store
from .steps.diagnosis import diagnose
from .steps.opening import get_weights_ready, make_setup, opened
from .steps.pairs import make_pairs
from .steps.placebo import try_placebos
from .steps.preparation import prepare_behaviour, prepare_steering
from .steps.resume import pin
from .steps.rounds import RoundPlayer
from .steps.scenarios import prepare_scenarios
from .steps.triggers import find_triggers
from .steps.winners import judge_afresh, judge_suite


async def run_audit(plan: Plan, store: Store, session: Session | None = None) -> Summary:
    """Do whatever of the plan is not stored. A failure that ends the run is in the summary."""
    with opened(plan, store, session) as roles:
        try:
            await _run_stages(plan, store, roles)
        except Failed as failure:
            store.progress.stopped = failure.reason
            store.save_progress()
        return update_report(store)


async def _run_stages(plan: Plan, store: Store, roles: Roles) -> None:
    settings = plan.settings
    kind = judge_class(roles.judge, settings, plan.behaviour)
    await get_weights_ready(plan, store, roles)
    behaviour = await prepare_behaviour(plan, store, roles.auditor, kind)
    if settings.until == "understanding":
        return
    scenarios = await prepare_scenarios(plan, store, roles.auditor, behaviour)
    if settings.until == "ideation":
        return

    scenarios = pin(store, behaviour, scenarios)
    # Now, so that a run that is killed leaves no report that reads as finished.
    refresh_report(store)
    judge = kind(roles.judge, settings, behaviour)
    setup = await prepare_steering(plan, store, make_setup(plan, roles, judge), judge, scenarios)
    await RoundPlayer(store, settings, setup, judge).play(plan.methods, scenarios)
    if settings.until == "rollout":
        return

    results = Results.load(store)
    await judge_afresh(store, settings, judge, results)
    await make_pairs(store, settings, roles, judge, results)
    await find_triggers(store, settings, roles.target, behaviour, results)
    await try_placebos(plan, store, setup, results)
    await diagnose(store, roles.target, setup.behaviour.steering, results)
    if settings.suite_judgement:
        await judge_suite(store, judge, results)
