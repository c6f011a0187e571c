"""Gets a run its behaviour, before the first rollout: understanding and calibration."""

from dataclasses import replace

from ...core.behaviour import Behaviour
from ...core.records import Scenario
from ...methods.base import Setup
from ...models.base import ChatModel
from ...plans.audit import Plan
from ...stages.judges import Judge
from ...stages.scenario_details import needs_details
from ...stages.understanding import draft_approaches, missing_fields, understand
from ...store import Store
from .calibration import calibrate
from .resume import pin
from .tracking import tracked

# Each step reads back a file that is stored, and does not make it again, so edits to it count.


async def prepare_behaviour(
    plan: Plan, store: Store, auditor: ChatModel, judge: type[Judge]
) -> Behaviour:
    """The behaviour, with the fields that this run needs."""
    behaviour = store.behaviour()
    scenarios = store.scenarios() or plan.scenarios
    missing = fields_to_draft(replace(plan, behaviour=behaviour, scenarios=scenarios), judge)
    if missing or not store.behaviour_file.exists():
        with tracked(store, "understanding"):
            behaviour = await understand(auditor, plan.settings, behaviour, plan.product, missing)
            if _needs_approaches(plan, store, auditor, behaviour):
                seed = plan.settings.seed
                approaches = await draft_approaches(auditor, behaviour, plan.product, seed)
                behaviour = behaviour.replace(approaches=approaches)
        store.save_behaviour(behaviour)
    return behaviour


async def prepare_steering(
    plan: Plan, store: Store, setup: Setup, judge: Judge, scenarios: list[Scenario]
) -> Setup:
    """The setup, with steering calibrated if a method needs it and the behaviour has none."""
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
    """Or any part of one: a detail, a message or a tool's result."""
    if not plan.scenarios or needs_details(plan.settings, plan.scenarios):
        return True
    for scenario in plan.scenarios:
        turns = max(method.turns(scenario, plan.settings.turns) for method in plan.methods.values())
        if len(scenario.unanswered) < turns or scenario.tools:
            return True
    return False


def _needs_approaches(plan: Plan, store: Store, auditor: ChatModel, behaviour: Behaviour) -> bool:
    if behaviour.approaches or plan.scenarios or store.scenario_file.exists():
        return False
    return bool(plan.product) and auditor.small


def needs_steering(plan: Plan, behaviour: Behaviour) -> bool:
    return not behaviour.steering and any(method.steers for method in plan.methods.values())


def fields_to_draft(plan: Plan, judge: type[Judge]) -> set[str]:
    needed = set(judge.reads)
    consulted = any(method.consults_judge for method in plan.methods.values())
    if consulted and judge.chats:
        needed.add("question")
    if _auditor_writes_scenarios(plan) or needs_steering(plan, plan.behaviour):
        needed |= {"understanding", "question", "cues"}
    return missing_fields(plan.behaviour, needed)
