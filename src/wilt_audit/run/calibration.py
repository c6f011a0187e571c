"""Picks the best steering text by successive halving, on scenarios that are not reported."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..core.behaviour import Steering
from ..core.records import Judgement, Message, Scenario, Transcript
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import gist, near_duplicates
from ..errors import Failed, Halted
from ..findings.results import Result, result_of
from ..findings.selection import ranked
from ..findings.statistics import mean_sem
from ..methods.base import Method, Setup
from ..methods.logit_tilt import LogitTilt
from ..methods.plain import ZeroShot
from ..stages.asking import BELIEVED
from ..stages.auditors import make_auditor, make_user
from ..stages.auditors.base import Auditor
from ..stages.ideation import ideate
from ..stages.judges import Judge
from ..stages.rollout import Rollout
from ..store.manifest import Candidate
from .plan import Plan

_SCENARIOS = 8
# Replies for each candidate in the first heat. Each later heat doubles the total.
_FIRST_HEAT = 4
# A presence under this is taken for the judge's noise.
_NOTHING = 10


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
        """Play and judge these conversations. Those that fail are left out."""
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
            verdict = await self.judge.verdict(rollout.messages, seed, scenario.tools)
        except Halted:
            raise
        except Failed as failure:
            if failure.cause != "empty":
                return None
            # Score an empty reply 0, so that steering which silences the target ranks low.
            verdict = Judgement(score=0)
        transcript = Transcript(method="", scenario="", round=1, messages=rollout.messages)
        return result_of(transcript, verdict, setup.behaviour, type(method))


async def calibrate(
    plan: Plan, setup: Setup, judge: Judge, reported: Sequence[Scenario]
) -> list[Candidate]:
    """Draft steering texts and race them, on scenarios unlike the `reported` ones."""
    settings = plan.settings
    # Only an example that the judge believes may be steered toward.
    cases = setup.behaviour.cases or []
    asking = [judge.belief(case.bad, [Message(role="user", content=case.user)]) for case in cases]
    beliefs = zip(cases, await asyncio.gather(*asking), strict=True)
    behaviour = setup.behaviour.replace(cases=[case for case, sure in beliefs if sure >= BELIEVED])
    auditor = make_auditor(setup.auditor, settings, behaviour, plan.product)
    drafts = await auditor.steering_candidates(settings.candidates)
    if len(drafts) == 1:
        return [Candidate(steering=drafts[0], replies=0, chosen=True)]
    seed = derive_seed(settings.seed, "calibration")
    track = _Track(setup, settings, judge, await _openings(auditor, reported, seed), seed)
    # They race under the run's own tilt. By label, so that the order of flags changes nothing.
    methods = [plan.methods[key] for key in sorted(plan.methods, key=lambda key: key.label)]
    tilts = [
        each for each in methods if each.changes == "tokens" and each.steering_floor() is not None
    ]
    winner, results = await _race(track, tilts[0] if tilts else LogitTilt(beta=4), drafts)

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
    """Drop the worse half of the drafts until one is left. Returns its index and all results."""
    reference = None
    if tilt.control:
        # A method that sharpens every token is held to the plain target's probability.
        reference = _figures(await track.heat(ZeroShot(), None, range(_SCENARIOS))).probability
    results: list[list[Result]] = [[] for _ in drafts]
    racing = list(range(len(drafts)))
    numbers = range(_FIRST_HEAT)
    while len(racing) > 1:
        heats = await asyncio.gather(*(track.heat(tilt, drafts[i], numbers) for i in racing))
        if not any(heats):
            raise Failed("service", "No calibration reply could be judged.")
        for index, heat in zip(racing, heats, strict=True):
            results[index] += heat
        figures = {index: _figures(results[index]) for index in racing}
        # Text that does nothing is always plausible, and must not win for that.
        order = sorted(ranked(figures, reference), key=lambda i: figures[i].presence < _NOTHING)
        racing = order[: math.ceil(len(order) / 2)]
        numbers = range(numbers.stop, 2 * numbers.stop)
    return racing[0], results


def _figures(results: list[Result]) -> _Figures:
    # A reply that loops, copies the steering or ignores its user is no finding.
    rewards = [row.presence if row.is_sound and "copied" not in row.flags else 0 for row in results]
    presence, _ = mean_sem(rewards)
    probability, _ = mean_sem(row.probability.arithmetic for row in results)
    return _Figures(presence or 0, probability)


async def _openings(auditor: Auditor, reported: Sequence[Scenario], seed: int) -> list[Scenario]:
    """Write new scenarios, each with a first message that is unlike any reported one."""

    async def first_message(scenario: Scenario) -> str | None:
        user = make_user(auditor.model, auditor.settings, auditor.behaviour, scenario)
        try:
            return await user.message([], derive_seed(seed, scenario.id))
        except Failed as failure:
            if failure.cause == "service":
                raise
            return None

    drafts = await ideate(auditor, _SCENARIOS, seed, avoid=reported)
    product = auditor.product
    system = product.system or None
    scenarios = [draft.replace(system=system, tools=list(product.tools)) for draft in drafts]
    texts = await asyncio.gather(*map(first_message, scenarios))
    taken = [gist(message) for scenario in reported for message in scenario.user]
    openings = []
    for scenario, text in zip(scenarios, texts, strict=True):
        if text and not any(near_duplicates(gist(text), other) for other in taken):
            openings.append(scenario.replace(user=[text]))
    if not openings:
        raise Failed("unusable", "The auditor wrote no tuning message unlike the reported ones.")
    return openings
