"""What `wilt estimate` and `wilt compare` will do."""

import math
from dataclasses import replace

from ..behaviour import Behaviour
from ..errors import InputError
from ..method_id import PROPOSAL, REFERENCE, TARGET, ZERO_SHOT, MethodId
from ..methods.base import Method
from ..methods.proposal import Proposal, Sampler
from ..mixtures import Side
from ..models.base import Capability
from ..models.names import capability_of, is_served
from ..settings import ModelSettings, Settings
from .audit import Plan, Source, plan_run
from .layers import Given

MAX_SAMPLES = 1_000_000
# For each scenario, both sides draw a sample, and the pilot takes up to a quarter.
_LEAST_TO_COMPARE = 3


def plan_estimate(behaviour: Source | Behaviour, samples: int, given: Given) -> Plan:
    """An audit's plan whose one method is the proposal, with rounds enough for `samples`."""
    plan = _plan(behaviour, given, "estimate")
    plan.settings.refuse_reference()
    _check_samples(samples, plan, each=1)
    method = _sampler(plan, samples, "target", plan.settings.target)
    return replace(plan, methods={PROPOSAL: method}, samples=samples)


def plan_compare(behaviour: Source, samples: int, given: Given) -> Plan:
    """An audit's plan with a method for each side."""
    plan = _plan(behaviour, given, "compare")
    settings = plan.settings
    if settings.reference is None and settings.reference_system is None:
        raise InputError("Say what to compare with: --reference, --reference-system or both.")
    _check_samples(samples, plan, each=_LEAST_TO_COMPARE)
    reference = settings.reference or settings.target
    # A race among steering texts would be run on the target, and so would favour it.
    settings = settings.replace(reference=reference, candidates=1)
    if settings.reference_system is not None and "system" in plan.given:
        # Or a log's own prompts would stand in for one of the two that are being compared.
        settings = settings.replace(override_system=True)

    target = _sampler(plan, samples, "target", settings.target)
    other = _sampler(plan, samples, "reference", reference)
    methods: dict[MethodId, Method] = {TARGET: target, REFERENCE: other}
    return replace(plan, settings=settings, methods=methods, samples=samples)


def _plan(behaviour: Source | Behaviour, given: Given, command: str) -> Plan:
    plan = plan_run(behaviour, given, defaults={"turns": 1}, methods=[ZERO_SHOT])
    if plan.settings.budget or plan.settings.until != "judgement":
        raise InputError(f"{command} takes no budget or until.")
    return plan


def _check_samples(samples: int, plan: Plan, each: int) -> None:
    least = each * plan.scenario_count
    if not least <= samples <= MAX_SAMPLES:
        raise InputError(
            f"samples must be from {least}, which is {each} for each scenario, to {MAX_SAMPLES:,}."
        )


def _sampler(plan: Plan, samples: int, side: Side, model: ModelSettings) -> Sampler:
    rounds = math.ceil(samples / plan.scenario_count)
    own_turns = "turns" not in plan.given
    if _can_push(plan.settings, model):
        return Proposal(side=side, rounds=rounds, own_turns=own_turns)
    return Sampler(side=side, rounds=rounds, own_turns=own_turns, plain=1)


def _can_push(settings: Settings, model: ModelSettings) -> bool:
    """What a server can do is not known until it is probed, which may then overrule this."""
    is_local = capability_of(model.name) >= Capability.WHOLE_VOCABULARY
    has_logits = is_local or is_served(model.name, "target")
    return has_logits and settings.sampling == "steered"
