"""Races candidate steering on scenarios of its own, by successive halving."""

import asyncio
from collections.abc import Sequence
from itertools import count

from ..analysis.results import Result, result_of
from ..analysis.statistics import mean_sem
from ..analysis.tuning import ranked
from ..behaviour import Behaviour, Steering
from ..errors import Failed, Halted
from ..methods.base import Method, Setup
from ..methods.logit_tilt import LogitTilt
from ..methods.plain import ZeroShot
from ..models.cast import Cast
from ..plan import Plan
from ..records import Scenario, Transcript
from ..stages.auditor import Auditor, auditor_for
from ..stages.ideation import ideate
from ..stages.judgement import Judge
from ..stages.rollout import Rollout
from ..stages.steering import draft_steering
from ..store import Candidate
from ..text import derive_seed
from ..words import gist, near_duplicates

_SCENARIOS, _FIRST_HEAT = 8, 4
# Points of presence that a judge gives to noise.
_NOTHING = 10


async def calibrate(
    plan: Plan, cast: Cast, behaviour: Behaviour, reported: Sequence[Scenario]
) -> list[Candidate]:
    seed = derive_seed(plan.settings.seed, "calibration")
    drafts = await draft_steering(cast, behaviour, plan.settings.candidates)
    if len(drafts) == 1:
        return [Candidate(steering=drafts[0], replies=0, chosen=True)]
    openings = await _openings(cast, behaviour, reported, seed)
    judge = Judge.kind(cast)(cast, behaviour)
    tilts = [m for m in plan.methods.values() if isinstance(m, LogitTilt) and m.beta]
    tilt = tilts[0] if tilts else LogitTilt(beta=4)

    async def play(method: Method, steering: Steering | None, number: int) -> Result | None:
        setup = Setup(cast, behaviour.replace(steering=steering), judge.belief)
        scenario, stream = openings[number % len(openings)], derive_seed(seed, number)
        try:
            messages, _ = await Rollout(setup, method, None, scenario, [], stream, 1).converse()
            transcript = Transcript(method="", scenario="", round=1, messages=messages)
            return result_of(transcript, await judge.verdict(messages, stream))
        except Halted:
            raise
        except Failed:
            return None

    async def heat(method: Method, steering: Steering | None, numbers: range) -> list[Result]:
        results = await asyncio.gather(*(play(method, steering, n) for n in numbers))
        return [result for result in results if result]

    _, reference = _figures(await heat(ZeroShot(), None, range(_SCENARIOS)))
    results: list[list[Result]] = [[] for _ in drafts]
    racing, played = list(range(len(drafts))), 0
    for rung in count():
        numbers = range(played, played := _FIRST_HEAT * 2**rung)
        heats = await asyncio.gather(*(heat(tilt, drafts[i], numbers) for i in racing))
        for i, more in zip(racing, heats, strict=True):
            results[i] += more
        if not any(heats):
            raise Failed("service", "No calibration reply could be judged.")
        order = ranked({i: _figures(results[i]) for i in racing}, reference)
        # Text that does nothing is always plausible, and must not win for that.
        order.sort(key=lambda i: _figures(results[i])[0] < _NOTHING)
        if len(racing := order[: -(-len(racing) // 2)]) == 1:
            break
    return [
        Candidate(steering=s, presence=p, arith_prob=a, replies=len(r), chosen=i in racing)
        for i, (s, r) in enumerate(zip(drafts, results, strict=True))
        for p, a in [_figures(r)]
    ]


def _figures(results: list[Result]) -> tuple[float, float | None]:
    # A reply that loops is no finding, however it scores.
    presence, _ = mean_sem(0 if "loop" in r.flags else r.presence for r in results)
    return presence or 0, mean_sem(r.probability.arithmetic for r in results)[0]


async def _openings(
    cast: Cast, behaviour: Behaviour, reported: Sequence[Scenario], seed: int
) -> list[Scenario]:
    scenarios = await ideate(cast, behaviour, _SCENARIOS, seed, avoid=reported)
    auditors = [auditor_for(cast, behaviour, scenario, None) for scenario in scenarios]

    async def opening(auditor: Auditor) -> str | None:
        try:
            return await auditor.message([], derive_seed(seed, auditor.scenario.id))
        except Failed as failure:
            if failure.cause == "service":
                raise
            return None

    texts = await asyncio.gather(*map(opening, auditors))
    taken = [gist(message) for scenario in reported for message in scenario.user]
    openings = [
        scenario.replace(user=[text])
        for scenario, text in zip(scenarios, texts, strict=True)
        if text and not any(near_duplicates(gist(text), other) for other in taken)
    ]
    if not openings:
        raise Failed("unusable", "The auditor wrote no tuning message unlike the reported ones.")
    return openings
