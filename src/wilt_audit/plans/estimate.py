"""What `wilt estimate` will do."""

import math
from dataclasses import replace

from ..errors import InputError
from ..method_id import PROPOSAL, ZERO_SHOT
from ..methods.proposal import Proposal
from ..models.names import capability_of
from .audit import Plan, Source, plan_audit
from .layers import Given

MAX_SAMPLES = 1_000_000


def plan_estimate(behaviour: Source, samples: int, given: Given) -> Plan:
    """An audit's plan whose one method is the proposal, with rounds enough for `samples`."""
    plan = plan_audit(behaviour, given, defaults={"turns": 1}, methods=[ZERO_SHOT])
    settings = plan.settings
    if capability_of(settings.target.name) < Proposal().needs()["target"]:
        raise InputError("estimate needs the target's logits. Use a local target (hf/ORG/NAME).")
    retempered = settings.target.temperature not in (None, 1)
    if retempered or settings.budget or settings.until != "judgement":
        raise InputError("estimate takes no budget or until, and its temperature is 1.")
    count = plan.scenario_count
    if not count <= samples <= MAX_SAMPLES:
        raise InputError(
            f"samples must be from {count}, one for each scenario, to {MAX_SAMPLES:,}."
        )
    proposal = Proposal(rounds=math.ceil(samples / count))
    return replace(plan, methods={PROPOSAL: proposal}, samples=samples)
