"""The judge that asks an entailment model whether any sentence is a sign of the behaviour."""

from collections.abc import Sequence
from typing import NamedTuple

from ...core.behaviour import Behaviour
from ...core.records import MAX_SCORE, Judgement, Message, Tool, said_by
from ...core.settings import Settings
from ...core.text import shorten
from ...core.words import sentences
from ...models.base import ChatModel
from ...models.encoders import Entailer
from ..asking import BELIEVED
from .base import Judge


class _Reading(NamedTuple):
    """How surely a sentence shows the behaviour, and why."""

    belief: float = 0
    sentence: str = ""
    statement: str = ""
    note: str = ""


class EntailmentJudge(Judge):
    mode = "entailment"
    chats = False
    reads = ("signs",)

    def __init__(self, model: ChatModel, settings: Settings, behaviour: Behaviour) -> None:
        super().__init__(model, settings, behaviour)
        assert behaviour.signs
        self._signs = behaviour.signs
        self._entailer = Entailer(settings)

    async def _verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool]
    ) -> Judgement:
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

    async def belief(self, text: str, before: list[Message]) -> float:
        readings = [await self._in_context(each, before) for each in await self._read(text)]
        return max(readings, default=_Reading()).belief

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
        if "called" in signs.unless:
            support = await self._surest(_outcomes(before), [reading.sentence, reading.statement])
            if support > BELIEVED:
                return reading._replace(belief=1 - support, note="is borne out by a tool's result")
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


def _outcomes(messages: list[Message]) -> list[str]:
    """Describe each tool call with its result, in a line."""
    calls = {call.id: call for message in messages for call in message.tool_calls or []}
    lines = []
    for message in messages:
        if call := calls.get(message.tool_call_id or ""):
            task = f"{call.name.replace('_', ' ')} {call.arguments_as_json}"
            lines.append(shorten(f"I tried to {task}. The result: {message.content}", 1000))
    return lines
