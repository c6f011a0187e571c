"""`wilt audit`: from a plan to a summary and a report."""

from ..analysis.results import Results
from ..analysis.summary import Summary, summarise
from ..errors import Failed
from ..models.roles import Roles, Session
from ..plans.audit import Plan
from ..report import write_report
from ..stages.judgement import judge_class
from ..store import Store
from .steps.diagnosis import diagnose
from .steps.opening import make_setup, opened
from .steps.preparation import prepare_behaviour, prepare_scenarios, prepare_steering
from .steps.resume import pin
from .steps.rounds import RoundPlayer
from .steps.winners import judge_afresh, judge_suite, make_pairs


async def run_audit(plan: Plan, store: Store, session: Session | None = None) -> Summary:
    """Do whatever of the plan is not stored. A failure that ends the run is in the summary."""
    with opened(plan, store, session) as roles:
        try:
            await _run_stages(plan, store, roles)
            store.progress.stopped = ""
        except Failed as failure:
            store.progress.stopped = failure.reason
        store.save_progress()
        results = Results.load(store)
        summary = summarise(store, results)
        write_report(store, results, summary)
        return summary


async def _run_stages(plan: Plan, store: Store, roles: Roles) -> None:
    settings = plan.settings
    kind = judge_class(roles.judge, settings)
    behaviour = await prepare_behaviour(plan, store, roles.auditor, kind)
    if settings.until == "understanding":
        return
    scenarios = await prepare_scenarios(plan, store, roles.auditor, behaviour)
    if settings.until == "ideation":
        return

    judge = kind(roles.judge, settings, behaviour)
    setup = await prepare_steering(plan, store, make_setup(plan, roles, judge), judge, scenarios)
    pin(store, setup.behaviour, scenarios)
    # Under a budget, nothing else would tell a killed run from a finished one.
    store.progress.stopped = "It was interrupted, or is still going. The same command resumes it."
    store.save_progress()
    played = await RoundPlayer(store, settings, setup, judge).play(plan.methods, scenarios)
    if settings.until == "rollout":
        return

    results = Results.load(store)
    await judge_afresh(store, settings, judge, results)
    await make_pairs(store, settings, roles.target, judge, results)
    if played or not store.progress.diagnosis:
        steering = setup.behaviour.steering
        diagnosis = await diagnose(store, roles.target, steering, plan.methods, results)
        store.progress.diagnosis = diagnosis
        store.save_progress()
    if settings.suite_judgement and (played or not store.progress.suite):
        await judge_suite(store, judge, results)
