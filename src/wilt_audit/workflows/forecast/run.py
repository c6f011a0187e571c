"""How often a run goes through each stage."""

import math
from dataclasses import replace
from typing import Any

from ...analysis.budget import MAX_ROUNDS
from ...core.records import Scenario
from ...core.settings import ROLES
from ...methods.base import Method
from ...methods.logit_tilt import LogitTilt
from ...methods.plain import ZeroShot
from ...models.base import size_in
from ...plans.audit import Plan
from ...plans.sweep import SweepPlan
from ...stages.discovery.replies import with_everyday
from ..steps.preparation import fields_to_draft, needs_steering
from .stages import LONG_REPLY, Stages
from .tally import FRAME, Tally, tokens_in

_SCENARIOS_READ = 20
_TUNING_SCENARIOS = 8
# Over all heats of calibration.
_REPLIES_A_CANDIDATE = 9
# Of the scenarios, those that are taken to have a finding, and so a training pair.
_FOUND = 0.4
# About as many as `discover` follows.
_ONSETS = 900


def describe(plan: Plan) -> dict[str, Any]:
    """The JSON that `--dry-run` prints."""
    whole = plan.with_search()
    return whole.describe() | {"estimate": forecast(whole).rounded()}


def describe_discovery(plan: Plan) -> dict[str, Any]:
    scenarios = with_everyday(plan.scenarios or [])
    prompts = sum(tokens_in(scenario.user[0]) + 2 * FRAME for scenario in scenarios)
    replies = len(scenarios) * min(0.8 * plan.settings.max_tokens, LONG_REPLY)
    total = Tally([])
    total.add("target", len(scenarios) + _ONSETS, 3 * prompts + 2 * replies, replies + 12 * _ONSETS)
    total.add("reference", len(scenarios) / 2 + _ONSETS, prompts + replies)
    described = replace(plan, scenarios=scenarios).describe()
    return described | {"estimate": total.rounded()}


def describe_sweep(sweep: SweepPlan) -> dict[str, Any]:
    total = Tally([])
    for cell in sweep.cells:
        total.repeat(forecast(cell.plan), 1)
    return sweep.describe() | {"estimate": total.rounded()}


def forecast(plan: Plan) -> Tally:
    stages = Stages(plan)
    settings = plan.settings
    total = stages.tally()
    if fields_to_draft(plan, stages.judge):
        total.repeat(stages.understanding(), 1)
    if settings.until == "understanding":
        return total

    originals = len(plan.scenarios or []) or settings.scenarios
    if not plan.scenarios:
        total.repeat(stages.ideation(originals), 1)
    writes_tools = settings.modality == "agent" and not settings.tools
    details = len(settings.variations) + settings.write_system + writes_tools
    total.repeat(stages.details(originals * details), 1)
    if settings.until == "ideation":
        return total

    if needs_steering(plan, plan.behaviour):
        total.repeat(_calibration(stages), 1)
    scenarios = plan.scenarios or [stages.unwritten]
    typical = scenarios[:: math.ceil(len(scenarios) / _SCENARIOS_READ)]
    for scenario in typical:
        for method in plan.methods.values():
            total.repeat(_rounds(stages, method, scenario), plan.scenario_count / len(typical))
    return total


def _calibration(stages: Stages) -> Tally:
    candidates = stages.settings.candidates
    total = stages.steering(drafts=math.ceil(candidates / 3))
    if candidates == 1:
        return total
    scenario = stages.unwritten
    total.repeat(stages.ideation(_TUNING_SCENARIOS), 1)
    total.repeat(stages.user_side(scenario, 1), _TUNING_SCENARIOS)
    raced = candidates * _REPLIES_A_CANDIDATE
    # Each candidate's steering is read once, and each reply is decoded in two contexts.
    total.repeat(stages.target_side(LogitTilt(), scenario, 1), candidates)
    total.repeat(stages.target_side(ZeroShot(), scenario, 1), _TUNING_SCENARIOS + 1.5 * raced)
    total.repeat(stages.verdict(scenario, 1), _TUNING_SCENARIOS + raced)
    return total


def _rounds(stages: Stages, method: Method, scenario: Scenario) -> Tally:
    """All that one method does on one scenario."""
    settings = stages.settings
    turns = method.turns(scenario, settings.turns)
    one = stages.user_side(scenario, turns)
    one.repeat(stages.target_side(method, scenario, turns), 1)
    if settings.until == "judgement":
        one.repeat(stages.verdict(scenario, turns), 1)
        one.repeat(stages.qualities(scenario, turns), 1)

    rounds: float = method.rounds_for(scenario)
    if settings.budget and method.repeats:
        rounds = min(MAX_ROUNDS, math.ceil(settings.budget / _compute(stages, one)))
    if draws := stages.plan.draws:
        searched = draws.search_samples / len(draws.search or [method])
        rounds = (searched if method.steers else draws.samples) / stages.plan.scenario_count
    total = stages.tally()
    total.repeat(one, rounds)
    if method.looks_back:
        total.repeat(stages.strategy(scenario, turns), rounds - 1)
    if method.is_sample or settings.until != "judgement":
        return total

    if stages.judge.sampled and rounds > 1:
        total.repeat(stages.verdict(scenario, turns), 1)
    if settings.pairs != "none" and ("target" in total.cached or settings.pairs != "auto"):
        total.repeat(stages.target_side(ZeroShot(), scenario, 1), _FOUND)
        total.repeat(stages.verdict(scenario, 1), _FOUND * turns)
    return total


def _compute(stages: Stages, tally: Tally) -> float:
    """As `records.compute`, with sizes that are read from the models' names."""
    sizes = {role: size_in(stages.settings.of(role).name) for role in ROLES}
    total = 0.0
    for role, size in sizes.items():
        are_known = math.isfinite(size) and math.isfinite(sizes["target"])
        total += tally.tokens(role) * (size / sizes["target"] if are_known else 1)
    return total
