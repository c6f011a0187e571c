"""What every model can do, and the meter that counts what it spends."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ..records import Cost, Costs, Message, Tool
from ..settings import ModelSettings

# Below this many parameters, a model is asked for one short thing at a time.
SMALL = 3e9

_meter: ContextVar[Costs | None] = ContextVar("meter", default=None)


@contextmanager
def metered() -> Iterator[Costs]:
    """Collects what this task, and those it starts, spend."""
    costs: Costs = {}
    token = _meter.set(costs)
    try:
        yield costs
    finally:
        _meter.reset(token)


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    prefill: str = ""
    tools: Sequence[Tool] = ()


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    seed: int
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    # A local model stops once this holds of its text. A hosted one writes on.
    until: Callable[[str], bool] | None = None
    alternatives: int = 0
    draw_from_target: bool = False


class ChatModel(ABC):
    def __init__(self, settings: ModelSettings, role: str) -> None:
        self.settings, self.role, self.name = settings, role, settings.name

    @property
    def small(self) -> bool:
        mode = self.settings.mode
        return self.size() < SMALL if mode == "auto" else mode == "small"

    def size(self) -> float:
        """Parameters, as far as can be told without loading. Most hosted models do not say."""
        sizes = re.findall(r"(?<![\w.])e?(\d+(?:\.\d+)?)([mb])(?![a-z])", self.name.lower())
        return max((float(n) * (1e9 if u == "b" else 1e6) for n, u in sizes), default=float("inf"))

    @abstractmethod
    def check(self, tools: bool = False) -> None:
        """Raise `InputError` for whatever can be found wrong without weights or a call."""

    @abstractmethod
    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        """The reply's content starts with the prefill, if the model can be given one."""

    @abstractmethod
    async def yes(self, prompt: Prompt) -> float:
        """The probability that the answer is Yes, given that it is Yes or No."""

    def charge(self, cost: Cost) -> None:
        if (costs := _meter.get()) is not None:
            costs[self.role] = costs.get(self.role, Cost()) + cost
