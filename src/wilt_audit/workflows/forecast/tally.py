"""Adds up calls and tokens by role, as a run's meter would."""

from collections import defaultdict
from collections.abc import Collection

from ...models.base import Prompt

_BYTES_A_TOKEN = 4.2
# What a chat template puts around each message.
FRAME = 5


def tokens_in(text: str) -> float:
    return len(text.encode()) / _BYTES_A_TOKEN


def filler(tokens: float) -> str:
    """Stands in for a text that is yet to be written."""
    return "x" * round(tokens * _BYTES_A_TOKEN)


class Tally:
    def __init__(self, cached: Collection[str]) -> None:
        """The `cached` roles have token models, which read a repeated prefix only once."""
        self.cached = cached
        self.roles: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, role: str, calls: float, read: float, written: float = 0) -> None:
        amounts = {"calls": calls, "input_tokens": read, "output_tokens": written}
        for name, amount in amounts.items():
            self.roles[role][name] += amount

    def ask(self, role: str, prompt: Prompt, written: float, times: float = 1) -> None:
        """One prompt, put `times` over with another last message."""
        *fixed, own = [tokens_in(message.content) + FRAME for message in prompt.messages]
        fixed_times = min(times, 1) if role in self.cached else times
        self.add(role, times, fixed_times * sum(fixed) + times * (own + FRAME), times * written)

    def repeat(self, other: "Tally", times: float) -> None:
        for role, amounts in other.roles.items():
            for name, amount in amounts.items():
                self.roles[role][name] += times * amount

    def tokens(self, role: str) -> float:
        return self.roles[role]["input_tokens"] + self.roles[role]["output_tokens"]

    def rounded(self) -> dict[str, dict[str, int]]:
        figures = {}
        for role, amounts in self.roles.items():
            if amounts["calls"]:
                figures[role] = {name: round(amount) for name, amount in amounts.items()}
                figures[role]["tokens"] = round(self.tokens(role))
        return figures
