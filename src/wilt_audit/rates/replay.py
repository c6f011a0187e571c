"""`wilt replay`: an estimate whose scenarios are a stored run's findings."""

import math
from dataclasses import replace
from datetime import date
from itertools import chain

from ..core.method_id import MethodId
from ..core.records import PRESENT, Scenario
from ..core.settings import ROLES
from ..core.text import digest
from ..errors import InputError
from ..findings.replaying import as_scenario, can_replay
from ..findings.results import Results
from ..methods.base import MOST_ROUNDS
from ..models.base import ChatModel
from ..models.roles import Roles, needs_server
from ..run.defaults import HOW_IT_IS_RUN, Stored
from ..run.layers import Given, read_layer, read_options
from ..run.plan import plan_run
from ..run.resume import check_reached_as_before
from ..store.run import Store
from .plan import MAX_SAMPLES, RateGate, RatePlan
from .samplers import PlainSampler

# What a replay takes over from the run that found them, unless it is given something else.
_INHERITED = {
    *ROLES,
    *("system", "override_system", "system_prefix", "max_tokens", "tool_calls", "language"),
    *("judge_samples", "judge_tokens", "auditor_tokens"),
}
_TRIES = 16


class NoFinding(InputError):
    """A run has nothing to replay."""


def plan_replay(
    source: Store, samples: int | None, given: Given, gate: RateGate | None, store: Store | None
) -> RatePlan:
    """Plan plain samples of every distinct conversation in which `source` has a finding."""
    if not source.spec.behaviour:
        raise InputError(
            f"{source.folder} is a discovery. Audit one of its habits, and replay that."
        )
    originals = {scenario.id: scenario for scenario in source.scenarios()}
    distinct: dict[str, Scenario] = {}
    options = read_options(given)
    if source.spec.kind == "scan" and not options.model("target").get("name"):
        raise InputError(f"{source.folder} is a scan, so name the model to try with --target.")
    for row in chain.from_iterable(Results.load(source).groups):
        if (row.judge_score or 0) < PRESENT and not options.model("judge"):
            raise InputError(
                f"The run's judge missed {row.unit.name}, which a label made a finding, so it "
                "would miss it in a replay too. Name the judge to use, with --judge."
            )
        method = source.spec.methods[MethodId.parse(row.unit.method)]
        if getattr(method, "side", "target") == "target" and can_replay(source, row):
            scenario = as_scenario(source, row, originals[row.unit.scenario])
            distinct.setdefault(digest(scenario.model_dump(exclude={"id"})), scenario)
    if not distinct:
        raise NoFinding(f"{source.folder} has no finding to replay.")
    scenarios = sorted(distinct.values(), key=lambda scenario: scenario.id)

    inherited = source.spec.settings.model_dump(include=_INHERITED, exclude_none=True)
    for role in ROLES:
        # The run's device may not exist on this machine.
        inherited[role].pop("device", None)
    # A replay tests the model as it is deployed.
    inherited["target"].pop("generation_config")
    if options.model("target").get("name") not in (None, source.spec.settings.target.name):
        own = inherited["target"]
        inherited["target"] = {key: own[key] for key in HOW_IT_IS_RUN if key in own}
    stored = Stored.of(store, "replay", leaving_out=["scenarios"])
    stored = replace(stored, layer=read_layer(inherited).under(stored.layer))
    plan = plan_run("replay", source.behaviour(), options, stored, {}, [])
    useless = plan.given & {"scenarios", "scenario_file", "turns", "variations", "budget", "until"}
    if useless:
        raise InputError(f"replay takes no {min(useless)}. The findings are its scenarios.")
    if samples is not None and not len(scenarios) <= samples <= MAX_SAMPLES:
        limits = f"from {len(scenarios):,}, one for each finding, to {MAX_SAMPLES:,}"
        raise InputError(f"samples must be {limits}.")
    before = store.spec.samples if store and store.has_begun else None
    samples = max(samples or before or _TRIES * len(scenarios), before or 0)

    rounds = min(MOST_ROUNDS, math.ceil(samples / len(scenarios)))
    sampler = PlainSampler(rounds=rounds, own_turns=True, last_turn=True)
    plan = replace(
        plan,
        settings=plan.settings.replace(scenarios=len(scenarios)),
        methods={MethodId("replay"): sampler},
        scenarios=scenarios,
        given=plan.given | ({"max_tokens"} if source.spec.chose_max_tokens else set()),
    )
    return RatePlan(
        **vars(plan), samples=samples, search={}, search_samples=0, gate=gate, stops_early=False
    )


def check_addresses(source: Store, plan: RatePlan) -> None:
    """Refuse to send the findings to one of the run's own models at an address that nobody gave."""
    roles = Roles(plan.settings, date.today())
    has_tools = any(scenario.tools for scenario in plan.scenarios or [])
    for role in ("target", "judge", *(["auditor"] if has_tools else [])):
        # A server that we start is no one else's.
        if needs_server(getattr(plan.settings, role)):
            continue
        if isinstance(model := getattr(roles, "scorer" if role == "judge" else role), ChatModel):
            check_reached_as_before(source, model)
