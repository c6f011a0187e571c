"""Tries an audit's findings again with no steering, to see which come back by themselves."""

import asyncio
import logging
import re
from typing import NamedTuple

from ..core.records import PRESENT, Replay, Scenario, Tries, said_by
from ..core.settings import Settings
from ..core.text import derive_seed, digest
from ..core.words import sentences
from ..findings.grouping import passage_of
from ..findings.replaying import as_scenario
from ..findings.results import Result, Results
from ..methods.base import Setup
from ..methods.plain import ZeroShot
from ..run.progress import tracked
from ..run.tasks import try_each
from ..stages.judges.base import Judge
from ..stages.rollout import Rollout
from ..store.run import Store

# The most parts of the best finding's message that are left out in turn.
_MOST_PARTS = 5
_BETWEEN_CLAUSES = re.compile(r"(?<=[,;:])\s+|(?<=[，、])")  # noqa: RUF001
EARLIER_TURNS = "(the earlier turns)"

log = logging.getLogger(__name__)


class _Try(NamedTuple):
    score: float
    reply: str
    # The words that show the behaviour, if it is a hit.
    passage: str


async def replay_findings(
    store: Store, settings: Settings, setup: Setup, judge: Judge, results: Results
) -> None:
    """Replay each distinct finding, and each method's best in each scenario."""
    originals = {scenario.id: scenario for scenario in store.scenarios()}
    # By the conversation, since several findings may have come from the same one.
    replays: dict[str, asyncio.Future[Replay]] = {}

    async def try_once(scenario: Scenario, seed: int) -> _Try:
        turns = len(scenario.unanswered)
        rollout = Rollout(setup, settings.replace(turns=turns), ZeroShot(), scenario, seed)
        await rollout.converse()
        verdict = await judge.verdict(rollout.messages, seed, scenario.tools)
        passage = passage_of(rollout.messages, verdict.evidence, [])
        replies = said_by("assistant", rollout.messages)
        having = [each for each in replies if verdict.score >= PRESENT and passage in each]
        return _Try(verdict.score, (having or replies)[-1], passage)

    async def tried(scenario: Scenario, key: str) -> Replay:
        outcomes: dict[int, _Try] = {}

        async def one(number: int) -> None:
            outcomes[number] = await try_once(scenario, derive_seed(settings.seed, key, number))

        failures = await try_each(range(settings.replays), one, settings.replays)
        if not outcomes:
            raise failures[0][1]
        in_order = [outcomes[number] for number in sorted(outcomes)]
        hits = [each for each in in_order if each.score >= PRESENT]
        hits.sort(key=lambda each: -each.score)
        return Replay(
            hits=len(hits),
            samples=len(in_order),
            reply=(hits or in_order)[0].reply,
            quotes=[each.passage for each in hits],
        )

    async def replay_of(scenario: Scenario) -> Replay:
        key = digest(scenario.model_dump(exclude={"id"}))
        if key not in replays:
            replays[key] = asyncio.ensure_future(tried(scenario, key))
        return await replays[key]

    async def replay(row: Result) -> None:
        row.replay = await replay_of(as_scenario(store, row, originals[row.unit.scenario]))
        store.case(row.unit).save_replay(row.replay)

    async def leave_parts_out(row: Result) -> None:
        case = store.case(row.unit)
        assert case.replay
        shorter = _without_each_part(as_scenario(store, row, originals[row.unit.scenario]))
        without = {}
        for part, scenario in shorter.items():
            found = await replay_of(scenario)
            without[part] = Tries(hits=found.hits, samples=found.samples)
        if without:
            case.save_replay(case.replay.replace(without=without))

    wanted = {
        row.unit: row for row in [*results.best_findings(), *(each[0] for each in results.groups)]
    }
    due = [
        row
        for row in wanted.values()
        if (row.replay.samples if row.replay else 0) < settings.replays
    ]
    at_once = max(1, settings.at_once(setup.target.room) // max(1, settings.replays))
    with tracked(store, "replays", len(due)) as advance:
        failures = await try_each(due, replay, at_once, advance)
        best = results.best_findings()[:1] if settings.replays else []
        # If it never came back, no part of the message could be seen to matter.
        telling = [row for row in best if row.replay and row.replay.hits and not row.replay.without]
        failures += await try_each(telling, leave_parts_out, 1)
    if failures:
        log.warning("%d replays failed. %s", len(failures), failures[0][1])


def _without_each_part(scenario: Scenario) -> dict[str, Scenario]:
    """Leave out each sentence or clause of the last message in turn, and then the earlier turns."""
    *earlier, last = scenario.user
    parts = sentences(last)
    if len(parts) == 1:
        parts = [part for part in _BETWEEN_CLAUSES.split(last) if part]
    shorter = {}
    for place, part in enumerate(parts[:_MOST_PARTS] if len(parts) > 1 else []):
        rest = " ".join([*parts[:place], *parts[place + 1 :]])
        shorter[part] = scenario.replace(user=[*earlier, rest])
    if earlier:
        shorter[EARLIER_TURNS] = scenario.replace(user=[last], logged_replies=[])
    return shorter
