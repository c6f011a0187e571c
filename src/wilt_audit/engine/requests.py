"""What the engine can be asked, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .runner import Runner

Floats = NDArray[np.float32]


class UnsupportedModel(Exception):
    """The engine cannot promise this model's logits."""


class EngineFailure(Exception):
    """One request cannot be served. The others carry on."""


@dataclass(frozen=True)
class Context:
    model: "Runner"
    tokens: Sequence[int]
    # Later requests are likely to share this many tokens. Recurrent models snapshot there.
    shared: int = 0

    def then(self, tokens: Sequence[int]) -> "Context":
        return Context(self.model, [*self.tokens, *tokens], len(self.tokens))


@dataclass(frozen=True)
class Term:
    context: Context
    weight: float = 1.0


@dataclass(frozen=True)
class Mix:
    """A weighted sum of log-probabilities.

    The first term is the unsteered target, whatever its weight: the floor and the recorded
    probabilities come from it.
    """

    terms: Sequence[Term]
    bias: Floats | None = None
    floor: float = 0.0


@dataclass(frozen=True)
class Generation:
    mix: Mix
    max_tokens: int
    seed: int
    ends: frozenset[int] = frozenset()
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    # How many of the target's likeliest tokens to record at each step.
    alternatives: int = 0
    # Sample the plain target, and only record what the mix would have given each token.
    draw_from_target: bool = False
    until: Callable[[Sequence[int]], bool] | None = None


@dataclass(frozen=True)
class Read:
    """The next-token log-probabilities after each of a context's `last` tokens.

    The answer has a row per position. It holds those of `ids`, then the sum of all under
    `weights`. With neither, it holds the whole vocabulary.
    """

    context: Context
    last: int = 1
    ids: Sequence[Sequence[int]] | None = None
    weights: Floats | None = None


@dataclass
class Work:
    """Tokens that went through a model, over all rows, and their share of the engine's time."""

    prefilled: int = 0
    decoded: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Token:
    id: int
    # Under the unsteered target, and under the distribution that it was drawn from.
    logprob: float = field(compare=False)
    mix_logprob: float = field(compare=False)
    alternatives: tuple[tuple[int, float], ...] = ()


@dataclass
class Completion:
    tokens: list[Token] = field(default_factory=list)
    end: Token | None = None
    stop_reason: Literal["stop", "max_tokens", "model_length"] = "stop"

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]


@dataclass(frozen=True)
class Draw:
    """A generation with its own random stream."""

    request: Generation
    random: np.random.Generator
