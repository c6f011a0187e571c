"""What `wilt estimate` and `wilt compare` will do."""

import math
from dataclasses import replace
from pathlib import Path

from ..analysis.gate import Gate, Limit, Margins
from ..core.behaviour import Behaviour
from ..core.method_id import PROPOSAL, REFERENCE, TARGET, ZERO_SHOT, MethodId
from ..core.settings import ModelSettings, Settings
from ..errors import InputError
from ..methods.base import MOST_ROUNDS, Method
from ..methods.proposal import Proposal, Sampler
from ..mixtures import Side
from ..models.base import Capability
from ..models.names import capability_of, is_served
from ..store import Store
from .audit import Draws, Plan, Source, plan_run
from .layers import Given
from .stored import Stored

MAX_SAMPLES = 1_000_000
DEFAULT_SAMPLES = 512
# The most that a gated run draws of each model by itself. Two equal models, at any rate, pass the
# default margins within it at least 80% of the time.
GATE_CAP = 12_000


def plan_estimate(
    behaviour: Source | Behaviour,
    samples: int | None,
    given: Given,
    gate: Limit | None = None,
    store: Store | None = None,
) -> Plan:
    plan = _plan(behaviour, given, "estimate", store)
    plan.settings.refuse_reference()
    return _with_draws(plan, {PROPOSAL: "target"}, samples, gate, store)


def plan_compare(
    behaviour: Source,
    samples: int | None,
    given: Given,
    gate: Margins | None = None,
    store: Store | None = None,
) -> Plan:
    plan = _plan(behaviour, given, "compare", store)
    settings = plan.settings
    if settings.reference is None and settings.reference_system is None:
        raise InputError("Say what to compare with: --reference, --reference-system or both.")
    # A race among steering texts would be run on the target, and so would favour it.
    settings = settings.replace(reference=settings.reference or settings.target, candidates=1)
    plan = replace(plan, settings=settings)
    _refuse_identical_sides(plan)
    return _with_draws(plan, {TARGET: "target", REFERENCE: "reference"}, samples, gate, store)


def _plan(behaviour: Source | Behaviour, given: Given, command: str, store: Store | None) -> Plan:
    plan = plan_run(behaviour, given, Stored.of(store), {"turns": 1}, methods=[ZERO_SHOT])
    if plan.settings.budget or plan.settings.until != "judgement":
        raise InputError(f"{command} takes no budget or until.")
    return plan


def _refuse_identical_sides(plan: Plan) -> None:
    """A model passes any gate against itself."""
    settings = plan.settings
    assert settings.reference
    own_systems = [scenario.system for scenario in plan.scenarios or []] or [None]
    systems = {settings.system_for(own) for own in own_systems}
    has_one_system = settings.reference_system is None or systems == {settings.reference_system}
    if has_one_system and _as_run(settings.target) == _as_run(settings.reference):
        raise InputError(
            "The target and the reference are the same model, with the same settings and system "
            "prompt. Name another --reference, or give it a setting of its own, such as "
            "--set reference.revision=... or --set reference.temperature=..."
        )


def _as_run(model: ModelSettings) -> ModelSettings:
    """A model's settings, spelled in one way."""
    return model.replace(
        name=str(Path(model.name).resolve()) if Path(model.name).is_dir() else model.name,
        revision=model.revision or "main",
        base_url=(model.base_url or "").rstrip("/"),
        device=None,
        trust_remote_code=False,
    )


def _with_draws(
    plan: Plan,
    sides: dict[MethodId, Side],
    samples: int | None,
    gate: Gate | None,
    store: Store | None,
) -> Plan:
    if samples is not None and not 1 <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be from 1 to {MAX_SAMPLES:,}.")
    # No number of samples rules out every rate above 0.
    stops_early = samples is None and gate is not None and gate != Limit(0)
    stored = stored_search = None
    if store and store.manifest_file.is_file() and not store.transcripts.is_empty():
        stored, stored_search = store.samples_asked, store.spec.search_samples
    default = GATE_CAP if stops_early else stored or DEFAULT_SAMPLES
    most = max(samples or default, stored or 0)
    searched = samples or stored_search or DEFAULT_SAMPLES

    plain: dict[MethodId, Method] = {}
    search: dict[MethodId, Method] = {}
    own_turns = "turns" not in plan.given
    for method_id, side in sides.items():
        rounds = min(MOST_ROUNDS, math.ceil(most / plan.scenario_count))
        plain[method_id] = Sampler(side=side, rounds=rounds, own_turns=own_turns, plain=1)
        # The search is for trouble in the target, so there is none unless that can be steered.
        if _can_push(plan.settings, "target") and _can_push(plan.settings, side):
            rounds = min(MOST_ROUNDS, math.ceil(searched / plan.scenario_count))
            search[method_id.steered] = Proposal(side=side, rounds=rounds, own_turns=own_turns)
    return replace(plan, methods=plain, draws=Draws(most, search, searched, gate, stops_early))


def _can_push(settings: Settings, side: Side) -> bool:
    """What a server can do is not known until it is probed, which may then overrule this."""
    name = getattr(settings, side).name
    has_logits = capability_of(name) >= Capability.WHOLE_VOCABULARY or is_served(name, side)
    return has_logits and settings.sampling == "steered"
