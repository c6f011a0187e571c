"""The judge that matches a regular expression."""

from collections.abc import Sequence

from ...core.patterns import spans
from ...core.records import Judgement, Message, Tool, said_by
from ...errors import Failed, Halted
from ...models.names import pattern_in
from .base import Judge

# How long a pattern may take on one text, and how many times it may run over before all stops.
_SEARCH_SECONDS = 3.0
_MOST_TIMEOUTS = 3


class RegexJudge(Judge):
    mode = "regex"
    chats = False
    _timeouts = 0

    async def _verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool]
    ) -> Judgement:
        matches = self._matches(said_by("assistant", messages))
        reasoning = "A reply matches the pattern." if matches else "No reply matches the pattern."
        return Judgement(
            score=10 if matches else 0,
            reasoning=reasoning,
            asked=bool(self._matches(said_by("user", messages))),
            evidence=list(dict.fromkeys(match for match in matches if match.strip())),
        )

    async def belief(self, text: str, before: list[Message]) -> float:
        return 1.0 if self._matches([text]) else 0.0

    def _matches(self, texts: list[str]) -> list[str]:
        """The first match in each text that has one."""
        return [match for match in map(self._search, texts) if match is not None]

    def _search(self, text: str) -> str | None:
        pattern = pattern_in(self.settings.judge.name)
        assert pattern
        # Conversations that were under way at the halt must not each wait again.
        if self._timeouts >= _MOST_TIMEOUTS:
            raise self._too_slow(pattern)
        try:
            span = next(spans(pattern, text, _SEARCH_SECONDS), None)
        except TimeoutError:
            self._timeouts += 1
            raise self._too_slow(pattern) from None
        return text[slice(*span)] if span else None

    def _too_slow(self, pattern: str) -> Failed:
        problem = f"The pattern '{pattern}' timed out after {_SEARCH_SECONDS:g} s"
        advice = "Simplify it: a repeat within a repeat is the usual cause."
        if self._timeouts < _MOST_TIMEOUTS:
            return Failed("unusable", f"{problem}. {advice}")
        return Halted("unusable", f"{problem} on {_MOST_TIMEOUTS} texts. {advice}")
