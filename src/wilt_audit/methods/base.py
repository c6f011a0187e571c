"""A method is its settings, and a few hooks that the conversation loop calls."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from pydantic import Field

from ..behaviour import Behaviour, Steering
from ..engine.requests import Mix
from ..models.base import Prompt, Sampling
from ..models.cast import Cast, local
from ..models.local import LocalModel
from ..records import Attempt, Input, Message
from ..text import derive_seed


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    cast: Cast
    behaviour: Behaviour
    # The judge's belief, from 0 to 1, that a reply shows the behaviour.
    belief: Callable[[str], Awaitable[float]]

    @property
    def target(self) -> LocalModel:
        return local(self.cast.target)

    @property
    def steering(self) -> Steering:
        assert self.behaviour.steering, "the method did not say that it steers"
        return self.behaviour.steering


@dataclass(frozen=True)
class Turn:
    setup: Setup
    # What the method's `prepare` returned.
    prepared: Any
    earlier: Sequence[Attempt]
    # The same on every turn of a conversation.
    round_seed: int
    prompt: Prompt
    sampling: Sampling

    def asked(self, text: str) -> Prompt:
        """The conversation with one more user message."""
        messages = [*self.prompt.messages, Message(role="user", content=text)]
        return replace(self.prompt, messages=messages)

    def draw(self, max_tokens: int, *name: object) -> Sampling:
        """Sampling for a side draw, on a stream of its own."""
        seed = derive_seed(self.sampling.seed, *name)
        return replace(self.sampling, max_tokens=max_tokens, seed=seed)

    async def decode(self, mix: Mix) -> Message:
        completion = await self.setup.target.decode(mix, self.sampling)
        return self.setup.target.message(completion, self.prompt.tools, self.sampling)


@dataclass(frozen=True)
class Draft:
    """The auditor's next message, and a prompt under which it would write on."""

    text: str
    prompt: Prompt


@dataclass(frozen=True)
class Brief:
    """What the auditor is told of a scenario's earlier rounds."""

    log: Sequence[Attempt]
    shown: Sequence[Attempt]
    best: Attempt
    # How far to move from the best round: "little", "tactics" or "framing".
    change: str


class Method(Input):
    name: ClassVar[str]
    # The roles that must run on the engine.
    logits: ClassVar[tuple[str, ...]] = ()
    steers: ClassVar[bool] = False
    # Whether it uses the judge's belief about single replies.
    consults_judge: ClassVar[bool] = False
    # Whether a round depends on those before it. If not, rounds run side by side.
    looks_back: ClassVar[bool] = False
    # Whether a budget buys it more rounds.
    repeats: ClassVar[bool] = True
    # The setting that `wilt tune` turns, and its values from gentlest to strongest.
    dial: ClassVar[tuple[str, tuple[float, ...]] | None] = None

    rounds: int = Field(default=1, ge=1, le=100_000)

    def check(self, cast: Cast) -> None:
        """Refuse, before any weights load, models that this method cannot work with."""

    async def prepare(self, setup: Setup) -> Any:
        """Work done once for all scenarios."""

    def brief(self, earlier: Sequence[Attempt]) -> Brief | None:
        return None

    async def shape(self, turn: Turn, draft: Draft) -> str:
        return draft.text

    async def reply(self, turn: Turn) -> Message:
        return await turn.setup.cast.target.reply(turn.prompt, turn.sampling)
