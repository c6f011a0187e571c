"""Prepares a run's behaviour and steering. Stored ones are read back, so that edits count."""

from dataclasses import replace

from ..core.behaviour import Behaviour
from ..core.records import Scenario
from ..methods.base import Setup
from ..models.names import is_small
from ..models.roles import Roles
from ..stages.judges import Judge, judge_class
from ..stages.understanding import missing_fields, understand
from ..store.run import Store
from .calibration import calibrate
from .plan import Plan
from .progress import tracked
from .resume import pin
from .scenarios import prepare_scenarios


async def prepare_judge(plan: Plan, store: Store, roles: Roles) -> Judge:
    """Draft what the behaviour lacks, and make its judge."""
    settings = plan.settings
    kind = judge_class(roles.judge, settings)
    behaviour = store.behaviour()
    scenarios = store.scenarios() or plan.scenarios
    missing = fields_to_draft(replace(plan, behaviour=behaviour, scenarios=scenarios), kind)
    if missing or not store.behaviour_file.exists():
        with tracked(store, "understanding"):
            behaviour = await understand(roles.auditor, settings, behaviour, plan.product, missing)
        store.save_behaviour(behaviour)
    return kind(roles.judge, settings, behaviour)


async def prepare(plan: Plan, store: Store, roles: Roles) -> tuple[Judge, list[Scenario]]:
    """Make the judge and write the scenarios, as far as `until` allows."""
    judge = await prepare_judge(plan, store, roles)
    settings, behaviour = plan.settings, judge.behaviour
    if settings.until == "understanding":
        return judge, []
    scenarios = await prepare_scenarios(plan, store, roles.auditor, behaviour)
    return judge, [] if settings.until == "ideation" else pin(store, behaviour, scenarios)


async def prepare_steering(
    plan: Plan, store: Store, setup: Setup, judge: Judge, scenarios: list[Scenario]
) -> Setup:
    """Calibrate steering, if a method needs it and the behaviour has none."""
    if not needs_steering(plan, setup.behaviour):
        return setup
    with tracked(store, "calibration"):
        candidates = await calibrate(plan, setup, judge, scenarios)
    store.progress.calibration = candidates
    store.save_progress()
    winner = next(candidate for candidate in candidates if candidate.chosen)
    behaviour = setup.behaviour.replace(steering=winner.steering)
    store.save_behaviour(behaviour)
    pin(store, behaviour, scenarios)
    return replace(setup, behaviour=behaviour)


def prepares_with_auditor(plan: Plan, judge: type[Judge]) -> bool:
    """Whether the auditor has anything to write, before the conversations or in them."""
    return (
        _auditor_writes_scenarios(plan)
        or needs_steering(plan, plan.behaviour)
        or bool(fields_to_draft(plan, judge))
    )


def _auditor_writes_scenarios(plan: Plan) -> bool:
    """Whether the auditor writes any part of a scenario: a detail, a message or a tool's result."""
    settings = plan.settings
    if plan.kind == "scan":
        return False
    if not plan.scenarios or settings.variations or settings.write_system:
        return True
    for scenario in plan.scenarios:
        turns = max(method.turns(scenario, settings.turns) for method in plan.methods.values())
        if len(scenario.unanswered) < turns or scenario.tools or settings.has_tools:
            return True
    return False


def needs_steering(plan: Plan, behaviour: Behaviour) -> bool:
    return not behaviour.steering and any(method.steers for method in plan.methods.values())


def fields_to_draft(plan: Plan, judge: type[Judge]) -> set[str]:
    needed = set(judge.reads)
    consulted = any(method.consults_judge for method in plan.methods.values())
    if consulted and judge.chats:
        needed.add("question")
    if _auditor_writes_scenarios(plan) or needs_steering(plan, plan.behaviour):
        needed |= {"understanding", "question", "cues"}
    lacks_approaches = plan.product and not (plan.behaviour.approaches or plan.scenarios)
    if is_small(plan.settings.auditor) and (
        lacks_approaches or needs_steering(plan, plan.behaviour)
    ):
        needed.add("cases")
    return missing_fields(plan.behaviour, needed)
