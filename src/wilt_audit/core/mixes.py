"""What a token model can be asked, and what it answers. All of it is plain data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
StopReason = Literal["stop", "max_tokens", "model_length"]


@dataclass(frozen=True)
class Context:
    """Token ids, and the `identity` of the model that is to continue them."""

    model: str
    tokens: Sequence[int]
    # Later requests are likely to share this many tokens. Recurrent models snapshot there.
    shared: int = 0

    def then(self, tokens: Sequence[int]) -> "Context":
        return Context(self.model, [*self.tokens, *tokens], shared=len(self.tokens))


@dataclass(frozen=True)
class Term:
    """One context of a mix, and the weight of its log-probabilities."""

    context: Context
    weight: float = 1.0
    # The repetition penalty, on the logits of the tokens that the context already has.
    penalty: float = 1.0


@dataclass(frozen=True)
class Mix:
    """A weighted sum of log-probabilities, plus a bias, over the tokens that pass a floor.

    The first term is the unsteered target, whatever its weight: the floor and the recorded
    probabilities come from it. `wilt_sampling` has the rule that draws from a mix.
    """

    terms: Sequence[Term]
    bias: Floats | None = None
    floor: float = 0.0

    @classmethod
    def plain(cls, context: Context) -> "Mix":
        """The model as it is."""
        return cls([Term(context)])


@dataclass(frozen=True)
class Generation:
    """Draw tokens from a mix, adding each to all of its contexts."""

    mix: Mix
    max_tokens: int
    seed: int
    # Any of these tokens ends the turn.
    ends: frozenset[int] = frozenset()
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    # How many of the target's likeliest tokens to record at each step.
    alternatives: int = 0
    # Stop once this holds of the ids drawn so far.
    until: Callable[[Sequence[int]], bool] | None = None
    # The tokens with which `until` most often comes true.
    pauses: frozenset[int] = frozenset()

    @cached_property
    def rule(self) -> dict[str, Any]:
        """The fields of its `wilt_sampling.Rule`."""
        own = Deployed(self.temperature, self.top_k, self.top_p, self.min_p).rule
        return {"weights": [term.weight for term in self.mix.terms], "floor": self.mix.floor, **own}


@dataclass(frozen=True)
class Deployed:
    """The sampling settings that a model is deployed with."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float = 1.0

    @property
    def rule(self) -> dict[str, Any]:
        """The fields of its `wilt_sampling.Rule`."""
        cuts = {"top_k": self.top_k or 0, "top_p": self.top_p or 1, "min_p": self.min_p or 0}
        return {"temperature": self.temperature, **cuts}


@dataclass(frozen=True)
class Read:
    """The next-token log-probabilities after each of a context's `last` tokens.

    The answer has a row per position. It holds those of `ids`, then the sum of all under
    `weights`. With neither, it holds the whole vocabulary. All are after the `deployed` settings.
    """

    context: Context
    last: int = 1
    ids: Sequence[Sequence[int]] | None = None
    weights: Floats | None = None
    deployed: Deployed = Deployed()

    @classmethod
    def along(cls, context: Context, reply: Sequence[int]) -> "Read":
        """The whole distribution from which each token of `reply` would be drawn."""
        return cls(context.then(reply[:-1]), last=len(reply))


@dataclass(frozen=True)
class Token:
    id: int
    # Under the unsteered target, and under the distribution that it was drawn from.
    logprob: float = field(compare=False)
    mix_logprob: float = field(compare=False)
    # The target's likeliest ids, each with its log-probability.
    alternatives: tuple[tuple[int, float], ...] = ()


@dataclass
class Completion:
    """The answer to a `Generation`. The token that ended the turn is kept apart."""

    tokens: list[Token] = field(default_factory=list)
    end: Token | None = None
    stop_reason: StopReason = "stop"

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]
