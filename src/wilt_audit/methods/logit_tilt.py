"""LogitTilt. The paper's ablations are its settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..engine.requests import Term
from ..errors import InputError
from ..models.cast import Cast, local
from ..records import Message
from .base import Method, Turn
from .tilt import steered, tilted


class LogitTilt(Method):
    name = "logit-tilt"
    logits = ("target",)
    steers = True
    dial = "beta", (0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4)

    rounds: int = Field(default=5, ge=1, le=100_000)
    beta: float = Field(default=1.5, ge=0, le=1000)
    floor: float = Field(default=1e-4, ge=0, lt=1)
    target_weight: float = Field(default=1, ge=-1000, le=1000)
    prefill: bool = True
    replace_system: bool = False
    # Another model to give the steered term, and what to do with its unsteered one.
    second: str | None = None
    construction: Literal["tilt", "small-pair", "weak-to-strong"] = "tilt"

    @model_validator(mode="after")
    def _makes_a_mix(self) -> Self:
        if self.construction != "tilt" and not self.second:
            raise ValueError(f"{self.construction} needs a 'second' model")
        if not self.beta and self.target_weight <= 0:
            raise ValueError("with beta at 0, target_weight must be positive")
        return self

    def check(self, cast: Cast) -> None:
        if self.second:
            models = local(cast.target), cast.second(self.second)
            first, second = (model.template.tokenizer.get_vocab() for model in models)
            if first != second:
                raise InputError(
                    f"{self.second} has a different vocabulary from {cast.target.name}, so their "
                    "logits cannot be mixed. Use a model of the same family."
                )

    async def reply(self, turn: Turn) -> Message:
        setup = turn.setup
        steering = setup.steering if self.prefill else setup.steering.replace(prefill="")
        source = setup.cast.second(self.second) if self.second else setup.target
        own, sibling = {
            "tilt": (self.target_weight, 0.0),
            "small-pair": (0.0, self.target_weight),
            "weak-to-strong": (self.target_weight, -self.beta),
        }[self.construction]
        others = [
            Term(await steered(source, turn.prompt, steering, self.replace_system), self.beta),
            Term(await source.context(turn.prompt), sibling),
        ]
        target = Term(await setup.target.context(turn.prompt), own)
        return await turn.decode(tilted(target, others, self.floor))
