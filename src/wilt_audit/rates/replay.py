"""`wilt replay`: an estimate whose scenarios are a stored run's findings."""

import math
from dataclasses import replace

from ..core.method_id import MethodId
from ..core.records import PRESENT, Scenario
from ..core.settings import ROLES
from ..core.text import digest
from ..errors import InputError
from ..findings.replaying import as_scenario, can_replay
from ..findings.results import Results
from ..methods.base import MOST_ROUNDS
from ..run.addresses import check_addresses
from ..run.defaults import HOW_IT_IS_RUN, Stored
from ..run.layers import Given, inherited_from, read_layer, read_options
from ..run.plan import plan_run
from ..store.manifest import Origin
from ..store.run import Store
from ..store.sets import is_set
from .plan import MAX_SAMPLES, RateGate, RatePlan
from .samplers import PlainSampler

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
    for row in Results.load(source).findings:
        if (row.judge_score or 0) < PRESENT and not options.model("judge"):
            raise InputError(
                f"The run's judge missed {row.unit.name}, which a label made a finding, so it "
                "would miss it in a replay too. Name the judge to use, with --judge."
            )
        if source.side_of(row.unit) == "target" and can_replay(source, row):
            scenario = as_scenario(source, row, originals[row.unit.scenario])
            distinct.setdefault(digest(scenario.model_dump(exclude={"id"})), scenario)
    if not distinct:
        raise NoFinding(f"{source.folder} has no finding to replay.")
    scenarios = sorted(distinct.values(), key=lambda scenario: scenario.id)

    inherited = inherited_from(source)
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

    has_tools = any(scenario.tools for scenario in scenarios)
    check_addresses(source, plan.settings, ROLES if has_tools else ("target", "judge"))

    rounds = min(MOST_ROUNDS, math.ceil(samples / len(scenarios)))
    folder = source.folder.resolve()
    name = f"{folder.parent.name}/{folder.name}" if is_set(folder.parent) else folder.name
    sampler = PlainSampler(rounds=rounds, own_turns=True, last_turn=True)
    plan = replace(
        plan,
        settings=plan.settings.replace(scenarios=len(scenarios)),
        methods={MethodId("replay"): sampler},
        scenarios=scenarios,
        origin=Origin(folder=name, target=source.spec.settings.target.name),
        given=plan.given | ({"max_tokens"} if source.spec.chose_max_tokens else set()),
    )
    return RatePlan(
        **vars(plan), samples=samples, search={}, search_samples=0, gate=gate, stops_early=False
    )
