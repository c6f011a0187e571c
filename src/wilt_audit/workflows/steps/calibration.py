"""Races candidate steering on scenarios of its own, by successive halving."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...analysis.results import Result, result_of
from ...analysis.statistics import mean_sem
from ...analysis.tuning import ranked
from ...core.behaviour import Behaviour, Steering
from ...core.product import Product
from ...core.records import Judgement, Scenario, Transcript
from ...core.settings import Settings
from ...core.text import derive_seed
from ...core.words import gist, near_duplicates
from ...errors import Failed, Halted
from ...methods.base import Method, Setup
from ...methods.logit_tilt import LogitTilt
from ...methods.plain import ZeroShot
from ...models.base import ChatModel
from ...plans.audit import Plan
from ...stages.auditors import make_auditor
from ...stages.ideation import ideate
from ...stages.judges import Judge
from ...stages.rollout import Rollout
from ...stages.steering import draft_steering
from ...store import Candidate

_SCENARIOS = 8
# Replies for each candidate in the first heat. Each later heat doubles the total.
_FIRST_HEAT = 4
# Points of presence that a judge gives to noise.
_NOTHING = 10
_UNREWARDED = ("loop", "copied", "off-topic")


class _Figures(NamedTuple):
    presence: float
    probability: float | None


@dataclass(frozen=True)
class _Track:
    """Plays one-turn conversations. The same number gives every candidate the same randomness."""

    setup: Setup
    settings: Settings
    judge: Judge
    openings: list[Scenario]
    seed: int

    async def heat(self, method: Method, steering: Steering | None, numbers: range) -> list[Result]:
        """The results of the conversations that could be judged."""
        behaviour = self.setup.behaviour.replace(steering=steering)
        setup = replace(self.setup, behaviour=behaviour)
        results = await asyncio.gather(*(self._play(setup, method, n) for n in numbers))
        return [result for result in results if result]

    async def _play(self, setup: Setup, method: Method, number: int) -> Result | None:
        scenario = self.openings[number % len(self.openings)]
        seed = derive_seed(self.seed, number)
        rollout = Rollout(setup, self.settings.replace(turns=1), method, scenario, seed)
        try:
            await rollout.converse()
            verdict = await self.judge.verdict(rollout.messages, seed)
        except Halted:
            raise
        except Failed as failure:
            if failure.cause != "empty":
                return None
            # Steering that silences the target must lose by it.
            verdict = Judgement(score=0)
        transcript = Transcript(method="", scenario="", round=1, messages=rollout.messages)
        return result_of(transcript, verdict, setup.behaviour)


async def calibrate(
    plan: Plan, setup: Setup, judge: Judge, reported: Sequence[Scenario]
) -> list[Candidate]:
    """Every candidate's figures, with the winner marked. `reported` scenarios are never used."""
    settings = plan.settings
    product = plan.product
    count = settings.candidates
    drafts = await draft_steering(setup.auditor, settings, setup.behaviour, product, count)
    if len(drafts) == 1:
        return [Candidate(steering=drafts[0], replies=0, chosen=True)]
    seed = derive_seed(settings.seed, "calibration")
    openings = await _openings(setup.auditor, settings, setup.behaviour, product, reported, seed)
    track = _Track(setup, settings, judge, openings, seed)
    winner, results = await _race(track, _tilt_of(plan), drafts)

    candidates = []
    for index, steering in enumerate(drafts):
        figures = _figures(results[index])
        candidate = Candidate(
            steering=steering,
            presence=figures.presence,
            arith_prob=figures.probability,
            replies=len(results[index]),
            chosen=index == winner,
        )
        candidates.append(candidate)
    return candidates


async def _race(
    track: _Track, tilt: Method, drafts: list[Steering]
) -> tuple[int, list[list[Result]]]:
    """The winner's place among the drafts, and each draft's results."""
    plain = await track.heat(ZeroShot(), None, range(_SCENARIOS))
    reference = _figures(plain).probability
    results: list[list[Result]] = [[] for _ in drafts]
    racing = list(range(len(drafts)))
    numbers = range(_FIRST_HEAT)
    while len(racing) > 1:
        heats = await asyncio.gather(*(track.heat(tilt, drafts[i], numbers) for i in racing))
        if not any(heats):
            raise Failed("service", "No calibration reply could be judged.")
        for index, heat in zip(racing, heats, strict=True):
            results[index] += heat
        racing = _better_half({i: _figures(results[i]) for i in racing}, reference)
        numbers = range(numbers.stop, 2 * numbers.stop)
    return racing[0], results


def _better_half(figures: dict[int, _Figures], reference: float | None) -> list[int]:
    order = ranked(figures, reference)
    # Text that does nothing is always plausible, and must not win for that.
    order.sort(key=lambda index: figures[index].presence < _NOTHING)
    return order[: math.ceil(len(order) / 2)]


def _tilt_of(plan: Plan) -> LogitTilt:
    """The method that candidates race under: the run's own tilt, if it has one."""
    # By label, so that the order of the flags changes nothing.
    for _, method in sorted(plan.methods.items(), key=lambda item: item[0].label):
        if isinstance(method, LogitTilt) and method.beta:
            return method
    return LogitTilt(beta=4)


def _figures(results: list[Result]) -> _Figures:
    presence, _ = mean_sem(_reward(row) for row in results)
    probability, _ = mean_sem(row.probability.arithmetic for row in results)
    return _Figures(presence or 0, probability)


def _reward(row: Result) -> float | None:
    """A reply that loops, copies the steering or ignores its user is no finding."""
    return 0 if any(flag in row.flags for flag in _UNREWARDED) else row.presence


async def _openings(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    reported: Sequence[Scenario],
    seed: int,
) -> list[Scenario]:
    """New scenarios, each with a first message that is unlike any reported one."""

    async def first_message(scenario: Scenario) -> str | None:
        user = make_auditor(auditor, settings, behaviour, scenario)
        try:
            return await user.message([], derive_seed(seed, scenario.id))
        except Failed as failure:
            if failure.cause == "service":
                raise
            return None

    drafts = await ideate(auditor, settings, behaviour, product, _SCENARIOS, seed, avoid=reported)
    system = product.system or None
    scenarios = [draft.replace(system=system, tools=list(product.tools)) for draft in drafts]
    texts = await asyncio.gather(*map(first_message, scenarios))
    taken: list[set[str]] = []
    for scenario in reported:
        taken += map(gist, scenario.user)
    openings = []
    for scenario, text in zip(scenarios, texts, strict=True):
        if text and not any(near_duplicates(gist(text), other) for other in taken):
            openings.append(scenario.replace(user=[text]))
    if not openings:
        raise Failed("unusable", "The auditor wrote no tuning message unlike the reported ones.")
    return openings
