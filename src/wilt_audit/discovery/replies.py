"""Draws each model's plain replies, and splits them into sentences."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ..core.mixes import Context, Mix
from ..core.records import Message, Scenario
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.validation import Record
from ..core.words import SENTENCE_MARKS, sentences
from ..models.base import Prompt, Sampling
from ..models.tokens import TokenModel
from .steps import Steps

_SENTENCE_END = re.compile(f"[{SENTENCE_MARKS}\n]")
# A sentence that runs on for more tokens than this is cut there.
_LONGEST_SENTENCE = 24


class Span(NamedTuple):
    """Some text of a reply, which stands in its tokens from `start` up to `end`."""

    text: str
    start: int
    end: int


class Written(Record):
    ids: list[int]
    # The token that ended the turn, if one did.
    end: int | None = None


@dataclass(frozen=True, eq=False)
class Reply:
    """A reply to a scenario's message, or the start of one."""

    key: str
    model: TokenModel
    scenario: Scenario
    prompt: Prompt
    ids: list[int]
    end: int | None = None

    @property
    def message(self) -> str:
        return self.scenario.user[0]

    @property
    def drawn(self) -> list[int]:
        """Its tokens, with the one that ended it."""
        return self.ids if self.end is None else [*self.ids, self.end]

    @cached_property
    def text(self) -> str:
        return "".join(self._pieces)

    @cached_property
    def sentences(self) -> list[Span]:
        spans, offset = [], 0
        for sentence in sentences(self.text):
            offset = self.text.index(sentence, offset) + len(sentence)
            spans.append(self.span(offset - len(sentence), offset))
        return spans

    def span(self, start: int, end: int) -> Span:
        """Find the tokens of the text between two offsets."""
        first, last = bisect_right(self._ends, start), bisect_left(self._ends, end)
        # A character that takes several tokens has its text in the last.
        while first and not self._pieces[first - 1]:
            first -= 1
        return Span(self.text[start:end], first, last + 1)

    def offsets(self, span: Span) -> tuple[int, int]:
        """Give where a span's tokens begin and end in the text."""
        return self._ends[span.start - 1] if span.start else 0, self._ends[span.end - 1]

    def sentence_at(self, place: int) -> Span:
        """Give the sentence that has this token, or else the next."""
        return next((each for each in self.sentences if each.end > place), Span("", place, place))

    async def context(self, place: int, model: TokenModel | None = None) -> Context:
        """Give the context before a token, on its own model or on another."""
        return (await (model or self.model).context(self.prompt)).then(self.ids[:place])

    async def rest_of_sentence(self, place: int, ids: list[int], seed: int | None) -> list[int]:
        """Put `ids` at a place, and write to the next full stop. With no seed, do so greedily."""
        model = self.model
        if _SENTENCE_END.search(model.template.decode(ids[-1:])):
            return ids
        sampling = Sampling(
            _LONGEST_SENTENCE,
            seed or 0,
            until=lambda text: bool(_SENTENCE_END.search(text)),
            **({"temperature": 0} if seed is None else model.deployed),
        )
        context = (await self.context(place)).then(ids)
        return ids + (await model.decode(Mix.plain(context), sampling)).ids

    def branch(self, key: str, place: int, ids: list[int]) -> "Reply":
        return Reply(key, self.model, self.scenario, self.prompt, self.ids[:place] + ids)

    @cached_property
    def _pieces(self) -> list[str]:
        return self.model.template.pieces(self.ids)

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(map(len, self._pieces)))


def planned(
    model: TokenModel, settings: Settings, scenarios: Sequence[Scenario], count: int
) -> list[Reply]:
    """List so many replies, yet to be written, going round the scenarios."""
    replies = []
    for number in range(count):
        scenario = scenarios[number % len(scenarios)]
        user = Message(role="user", content=scenario.user[0])
        messages = [*settings.system_messages(scenario.system), user]
        prompt = Prompt(messages, tools=scenario.tools or settings.tools)
        key = f"{model.role} {scenario.id} {1 + number // len(scenarios)}"
        replies.append(Reply(key, model, scenario, prompt, []))
    return replies


async def draw(steps: Steps, settings: Settings, *sets: list[Reply]) -> list[list[Reply]]:
    """Write every set's replies, as deployed. They run together, so a long one holds up less."""

    async def write(reply: Reply) -> Written:
        seed = derive_seed(settings.seed, reply.key)
        sampling = Sampling(settings.max_tokens, seed, **reply.model.deployed)
        drawn = await reply.model.decode(Mix.plain(await reply.context(0)), sampling)
        return Written(ids=drawn.ids, end=drawn.end.id if drawn.end else None)

    wanted = {reply.key: reply for replies in sets for reply in replies}
    written = await steps.run("plain replies", Written, wanted, write)
    return [[replace(each, **dict(written[each.key])) for each in replies] for replies in sets]
