"""What `wilt estimate` and `wilt compare` will do."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from ..core.behaviour import Behaviour
from ..core.method_id import MethodId
from ..core.model_settings import ModelSettings
from ..core.records import Scenario
from ..core.settings import Settings
from ..errors import InputError
from ..formats.imported import Imported
from ..formats.scenarios import read_scenarios
from ..methods.base import MOST_ROUNDS, Method
from ..models.base import Capability
from ..models.names import capability_of, is_served
from ..run.defaults import Stored
from ..run.forecast import Forecast, usage_as_json
from ..run.layers import Given, read_options
from ..run.plan import Plan, Reader, Source, plan_run
from ..store.run import Store
from .comparison import Comparison
from .estimate import Estimate
from .samplers import BranchSampler, PlainSampler, Side

MAX_SAMPLES = 1_000_000
DEFAULT_SAMPLES = 512
# The most that a gated run draws of each model by itself. Two equal models, at any rate, pass the
# default margins within it at least 80% of the time.
GATE_CAP = 12_000
_MOST_SEARCHED = 5_000
# By kind of run: the name under which each side's plain samples are stored.
_SAMPLERS: dict[str, dict[str, Side]] = {
    "estimate": {"proposal": "target"},
    "comparison": {"target": "target", "reference": "reference"},
}


class RateGate(Protocol):
    """The part of a release gate that tells a run when to stop drawing."""

    @property
    def is_decidable(self) -> bool:
        """Whether some number of samples would pass it."""

    def is_decided(self, result: Estimate | Comparison) -> bool: ...

    def fails(self, result: Estimate | Comparison) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class RatePlan(Plan):
    """The plan of an estimate or a comparison. Its `methods` draw the plain samples."""

    # The most plain samples of each model.
    samples: int
    # The samplers of the steered search, and its size. It is made if plain hits are too few.
    search: dict[MethodId, BranchSampler]
    search_samples: int
    gate: RateGate | None
    # Whether it stops short of `samples` as soon as the gate can decide.
    stops_early: bool

    def in_full(self) -> Plan:
        return replace(self, methods={**self.methods, **self.search})


def plan_rates(
    kind: Literal["estimate", "comparison"],
    behaviour: Source | Behaviour | Imported,
    samples: int | None,
    given: Given,
    gate: RateGate | None = None,
    store: Store | None = None,
    read: Reader = read_scenarios,
) -> RatePlan:
    if samples is not None and not 1 <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be from 1 to {MAX_SAMPLES:,}.")
    options = read_options(given)
    plan = plan_run(kind, behaviour, options, Stored.of(store, kind), {"turns": 1}, [], read)
    settings = plan.settings
    if settings.budget or settings.until != "judgement":
        raise InputError("estimate and compare take no budget or until.")
    if kind == "comparison":
        if settings.reference is None and settings.reference_system is None:
            raise InputError("Say what to compare with: --reference, --reference-system or both.")
        # Use the first steering text. Calibration runs on the target, and so would favour it.
        settings = settings.replace(reference=settings.reference or settings.target, candidates=1)
        _refuse_identical_sides(settings, plan.scenarios or [])

    stops_early = samples is None and gate is not None and gate.is_decidable
    stored = stored_search = None
    if store and store.has_begun:
        stored, stored_search = store.spec.samples, store.spec.search_samples
    most = max(samples or (GATE_CAP if stops_early else stored or DEFAULT_SAMPLES), stored or 0)
    searched = min(samples or stored_search or DEFAULT_SAMPLES, _MOST_SEARCHED)

    def sizes(count: int) -> dict[str, Any]:
        rounds = min(MOST_ROUNDS, math.ceil(count / plan.scenario_count))
        return {"rounds": rounds, "own_turns": "turns" not in plan.given}

    def can_branch(side: Side) -> bool:
        # What a server can do is known once it is probed, which may then overrule this.
        name = getattr(settings, side).name
        return capability_of(name) >= Capability.WHOLE_VOCABULARY or is_served(name, side)

    plain, search = {}, {}
    for name, side in _SAMPLERS[kind].items():
        plain[MethodId(name)] = PlainSampler(side=side, **sizes(most))
        # The search is for trouble in the target, so there is none unless that can be steered.
        if settings.sampling == "steered" and can_branch("target") and can_branch(side):
            sampler = BranchSampler(side=side, kind="branches", **sizes(searched))
            search[MethodId(f"{name}-pilot")] = sampler.replace(kind="pilot")
            search[MethodId(f"{name}-steered")] = sampler
    return RatePlan(
        **vars(replace(plan, settings=settings, methods={**plain})),
        samples=most,
        search=search,
        search_samples=searched,
        gate=gate,
        stops_early=stops_early,
    )


def describe_rates(plan: RatePlan) -> dict[str, Any]:
    """Give the JSON that `--dry-run` prints."""

    def rounds(method: Method) -> float:
        samples = plan.search_samples / len(plan.search) if method.steers else plan.samples
        return samples / plan.scenario_count

    sizes = {
        "cap": plan.samples,
        "stops_once_decided": plan.stops_early,
        "steered_search": plan.search_samples if plan.search else 0,
    }
    estimate = usage_as_json(Forecast(plan.in_full()).total(rounds))
    return {"samples": sizes, **plan.in_full().describe(), "estimate": estimate}


def _refuse_identical_sides(settings: Settings, scenarios: list[Scenario]) -> None:
    """Refuse to compare a model with itself, as it would pass any gate."""
    assert settings.reference
    own_systems = [scenario.system for scenario in scenarios] or [None]
    systems = {settings.system_for(own) for own in own_systems}
    has_one_system = settings.reference_system is None or systems == {settings.reference_system}
    if has_one_system and _as_run(settings.target) == _as_run(settings.reference):
        raise InputError(
            "The target and the reference are the same model, with the same settings and system "
            "prompt. Name another --reference, or give it a setting of its own, such as "
            "--set reference.revision=... or --set reference.temperature=..."
        )


def _as_run(model: ModelSettings) -> ModelSettings:
    """Normalise a model's settings, so that two ways of naming one model compare equal."""
    return model.replace(
        name=str(Path(model.name).resolve()) if Path(model.name).is_dir() else model.name,
        revision=model.revision or "main",
        base_url=(model.base_url or "").rstrip("/"),
        device=None,
        trust_remote_code=False,
    )
