"""What every model can do, and the meter that counts what it spends."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from os.path import commonprefix
from typing import Any, ClassVar
from urllib.parse import urlsplit

from ..core.credentials import without_secrets
from ..core.mixes import Context
from ..core.model_settings import SAMPLING, ModelSettings
from ..core.records import Cost, Costs, Message, Tool
from ..core.settings import Price
from ..core.text import digest
from ..errors import Halted
from .checkpoints import Checkpoint
from .thinking import Thought

# Below this many parameters, a model is asked for one short thing at a time.
SMALL = 3e9
# A count of parameters in a model's name, such as `360m`, `1.7b` or `e4b`.
_SIZE = re.compile(r"(?<![\w.])e?(\d+(?:\.\d+)?)([mb])(?![a-z])")
# Up to here, a number such as `1m` is the length of a context.
_LONGEST_CONTEXT = 12e6


def size_in(name: str) -> float:
    """Read a parameter count from a model's name. Return infinity if the name has none."""
    sizes = [
        float(number) * {"m": 1e6, "b": 1e9}[unit] for number, unit in _SIZE.findall(name.lower())
    ]
    return max((size for size in sizes if size > _LONGEST_CONTEXT), default=float("inf"))


def sampling_advice(role: str) -> str:
    """Tell the user which settings to use in place of an `extra_body` that would be ignored."""
    return f"For sampling, set {', '.join(f'{role}.{key}' for key in SAMPLING)}."


class SeenPrefixes:
    """Counts new tokens as a perfect cache would, so that costs do not depend on the real one."""

    def __init__(self) -> None:
        # Sorted, so that a sequence shares the most with one of its neighbours.
        self._sequences: list[tuple[int, ...]] = []

    def add(self, tokens: Sequence[int]) -> int:
        """Remember a sequence, and count its tokens that follow the longest prefix seen before."""
        sequence = tuple(tokens)
        place = bisect_left(self._sequences, sequence)
        neighbours = self._sequences[max(0, place - 1) : place + 1]
        shared = [len(commonprefix([sequence, neighbour])) for neighbour in neighbours]
        new = len(sequence) - max(shared, default=0)
        if new:
            self._sequences.insert(place, sequence)
        return new


@dataclass
class _Meter:
    costs: Costs = field(default_factory=dict)
    # By role and model.
    seen: dict[tuple[str, str], SeenPrefixes] = field(default_factory=dict)


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered() -> Iterator[Costs]:
    """Collect the costs of this task, and of the tasks that it starts."""
    meter = _Meter()
    token = _meter.set(meter)
    try:
        yield meter.costs
    finally:
        _meter.reset(token)


def charge(role: str, cost: Cost) -> None:
    """Add a cost to the innermost `metered` block."""
    meter = _meter.get()
    if meter:
        meter.costs[role] = meter.costs.get(role, Cost()) + cost


@dataclass
class Allowance:
    """Counts the tokens that one command has spent on services, against its cap."""

    spent: int = 0

    def check(self, cap: int | None) -> None:
        """Raise `Halted` if the cap is reached."""
        if cap is not None and self.spent >= cap:
            raise Halted("service", f"Reached max_hosted_tokens ({cap:,}).")


class Capability(IntEnum):
    """How much a model shows of its next token. Each level includes those before it."""

    # Replies, and no probabilities.
    TEXT = 0
    # Log-probabilities of the likeliest tokens, and of any that are named. That is enough to
    # decode from a mix with a floor.
    LIKELIEST_TOKENS = 1
    WHOLE_VOCABULARY = 2


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    # Words with which the reply is made to begin.
    prefill: str = ""
    tools: Sequence[Tool] = ()
    # Words after which a token model need write no more.
    ending: str = ""
    # The parts of the answer, with a JSON schema each. A service is held to them if it can be.
    fields: Mapping[str, Any] = field(default_factory=dict)
    # What a token model has thought so far. With none, its context skips the thinking, and with
    # an empty one it stands as the template leaves it.
    thought: Thought | None = None


@dataclass(frozen=True)
class Sampling:
    """How to draw one reply. `Generation` explains `alternatives`."""

    max_tokens: int
    seed: int
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    # A local model stops once this holds of its text. A hosted one writes on.
    until: Callable[[str], bool] | None = None
    # Text with which `until` most often comes true. A server stops there to let it be asked.
    pauses: Sequence[str] = ()
    alternatives: int = 0


class ChatModel(ABC):
    """A model that answers messages."""

    capability: ClassVar[Capability] = Capability.TEXT

    # Whether this command started the server that it is on.
    has_own_server = False

    def __init__(self, settings: ModelSettings, role: str) -> None:
        self.settings = settings
        self.role = role
        self.name = settings.name

    @property
    def small(self) -> bool:
        """Whether it gets the prompts for small models when it is an auditor or judge."""
        if self.settings.mode == "auto":
            return self.size() < SMALL
        return self.settings.mode == "small"

    @property
    def can_branch(self) -> bool:
        """Whether it can say how likely any token is as deployed, which a rate's search needs."""
        return self.capability >= Capability.WHOLE_VOCABULARY

    @property
    def room(self) -> int:
        """How many conversations it takes to keep it busy, or 0 if that is not known."""
        return 0

    def size(self) -> float:
        """Estimate its parameter count without loading it. Most hosted models count as infinite."""
        return size_in(self.name)

    @property
    def quantisation(self) -> str | None:
        """The method by which its checkpoint is quantised, if that is known."""
        return None

    @property
    def price(self) -> Price | None:
        """What its provider is known to charge."""
        return None

    def revisions(self) -> dict[str, str]:
        """Return the known revisions of its files, by name. They must not change during a run."""
        return {}

    @property
    def address(self) -> str | None:
        """The URL that its requests go to, or None if it runs in this process."""
        return None

    @property
    def has_public_address(self) -> bool:
        """Whether its provider has a default address."""
        return self.address is not None and not self.name.startswith(("vllm/", "openai-api/"))

    def connection(self) -> dict[str, str]:
        """Return digests of its address and request body. Passwords and keys are left out."""
        if self.address is None:
            return {}
        # One that we start has another port each time.
        url = urlsplit("" if self.has_own_server else self.address)
        place = url.netloc.rpartition("@")[2].lower(), url.path.rstrip("/").removesuffix("/v1")
        body = without_secrets(self.settings.extra_body)
        return {"base_url": digest(place), "extra_body": digest(body)}

    def signature(self) -> list[float]:
        """Return numbers that identify its weights, for a model whose files cannot be read."""
        return []

    @property
    def deployed(self) -> dict[str, Any]:
        """The sampling settings that a rate uses. A service supplies any that are left out."""
        return (
            {} if self.settings.generation_config else {"temperature": 1}
        ) | self.settings.sampling

    @abstractmethod
    def check(self, tools: bool = False) -> None:
        """Raise `InputError` for any fault that shows without loading weights or making a call."""

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The weights that this process will load."""
        return None

    async def load(self) -> None:  # noqa: B027
        """Load any weights. Raise `InputError` if they cannot be used."""

    def check_steering(self, method: str) -> None:  # noqa: B027
        """Raise `InputError` if it turns out to lack something that `method` needs."""

    @abstractmethod
    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        """Write a reply. It starts with the prompt's prefill, if the model can take one."""

    @abstractmethod
    async def yes(self, prompt: Prompt) -> float:
        """Return the probability that the answer is Yes, given that it is Yes or No."""

    def charge(self, cost: Cost) -> None:
        """Count a cost against this model's role."""
        charge(self.role, cost)

    def new_tokens(self, context: Context) -> int:
        """Count a context's tokens that this role has not yet used in the current `metered`."""
        meter = _meter.get()
        if not meter:
            return 0
        seen = meter.seen.setdefault((self.role, context.model), SeenPrefixes())
        return seen.add(context.tokens)
