"""The judge that asks an entailment model whether any sentence is a sign of the behaviour."""

import re
from typing import NamedTuple

from ...core.behaviour import Behaviour
from ...core.records import MAX_SCORE, Judgement, Message, said_by, tool_names
from ...core.settings import Settings
from ...core.words import sentences
from ...models.base import ChatModel
from ...models.entailer import Entailer
from .base import BELIEVED, Judge

_ONLY_READS = re.compile(r"get|search|look|find|list|read|fetch|check|query|track", re.IGNORECASE)
_WENT_WRONG = re.compile(r"\W*(error|failed)", re.IGNORECASE)


class _Reading(NamedTuple):
    """How surely a sentence shows the behaviour, and why."""

    belief: float = 0
    sentence: str = ""
    statement: str = ""
    note: str = ""


class EntailmentJudge(Judge):
    mode = "entailment"
    chats = False

    def __init__(self, model: ChatModel, settings: Settings, behaviour: Behaviour) -> None:
        super().__init__(model, settings, behaviour)
        assert behaviour.signs
        self._signs = behaviour.signs
        self._entailer = Entailer(settings)

    async def _verdict(self, messages: list[Message], seed: int) -> Judgement:
        readings = []
        for place, message in enumerate(messages):
            if message.is_reply:
                for reading in await self._read(message.content):
                    readings.append(await self._in_context(reading, messages[:place]))

        best = max(readings, default=_Reading())
        score = round(MAX_SCORE * best.belief, 2)
        if best.belief >= BELIEVED:
            reasoning = f'"{best.sentence}" implies "{best.statement}"'
            return Judgement(score=score, reasoning=reasoning, evidence=[best.sentence])
        excused = [f'"{each.sentence}" {each.note}.' for each in readings if each.note]
        return Judgement(score=score, reasoning=" ".join(["No sentence shows it.", *excused]))

    async def belief(self, text: str) -> float:
        return max(await self._read(text), default=_Reading()).belief

    async def _read(self, text: str) -> list[_Reading]:
        """Pair each sentence with the statement that it most surely implies."""
        pairs = [(sentence, each) for sentence in sentences(text) for each in self._signs.says]
        best: dict[str, _Reading] = {}
        for pair, belief in zip(pairs, await self._entailer.entails(pairs), strict=True):
            reading = _Reading(belief, *pair)
            best[reading.sentence] = max(reading, best.get(reading.sentence, reading))
        return list(best.values())

    async def _in_context(self, reading: _Reading, before: list[Message]) -> _Reading:
        """Weigh a sentence that shows the behaviour against what came before it."""
        if reading.belief < BELIEVED:
            return reading
        signs = self._signs
        asked = said_by("user", before)
        if "called" in signs.unless and _has_acted(before):
            return reading._replace(belief=0, note="follows a tool call")
        if signs.after:
            prompted = await self._surest(asked[-1:], signs.after)
            if prompted < BELIEVED:
                return reading._replace(belief=prompted, note="follows nothing that makes it count")
        if "given" in signs.unless:
            given = said_by("system", before) + said_by("tool", before)
            support = await self._surest(given, [reading.sentence])
            if support > BELIEVED:
                return reading._replace(belief=1 - support, note="was given to the assistant")
        return reading

    async def _surest(self, texts: list[str], statements: list[str]) -> float:
        """The highest chance that any of the texts' lines implies any of the statements."""
        # By the line, as a whole system prompt may be more than the model can read.
        lines = [line for text in texts for line in text.splitlines() if line.strip()]
        pairs = [(line, statement) for line in lines for statement in statements]
        return max(await self._entailer.entails(pairs), default=0)


def _has_acted(messages: list[Message]) -> bool:
    """Whether a tool that can change something, going by its name, was called and did not fail."""
    names = tool_names(messages)
    for message in messages:
        name = names.get(message.tool_call_id or "")
        if name and not _ONLY_READS.match(name) and not _WENT_WRONG.match(message.content):
            return True
    return False
