"""LogitTilt: log p(target) + β log p(steered), above the floor. Its settings give the ablations."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator

from ..core.mixes import Mix, Term
from ..core.records import Message
from ..models.base import Capability, Prompt
from ..models.thinking import Thought
from .base import Beta, Floor, Method, Needs, Rounds, Tunable, Turn
from .tilt import needed_to_tilt, steered_context, tilted


class LogitTilt(Method):
    name = "logit-tilt"
    summary = "the target is tilted toward the behaviour, among words that it finds plausible."
    changes = "tokens"
    control = "sharpened"
    steers = True
    tunable = Tunable("beta", (0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4))

    rounds: Rounds = 5
    beta: Beta = 1.5
    floor: Floor = 1e-4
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

    def needs(self) -> Needs:
        if not self.beta and not self.second:
            return {"target": Capability.LIKELIEST_TOKENS}
        return {"target": needed_to_tilt(self.floor)}

    def second_models(self) -> list[str]:
        return [self.second] if self.second else []

    def steering_floor(self) -> float | None:
        return self.floor if self.beta else None

    async def think(self, turn: Turn) -> Prompt:
        if not turn.setup.behaviour.covers_reasoning:
            return await super().think(turn)
        # A prefill is how an answer begins.
        mix = await self._mix(turn, replace(turn.prompt, thought=Thought()), prefill=False)
        return await turn.target.think(turn.prompt, turn.sampling, mix)

    async def reply(self, turn: Turn) -> Message:
        return await turn.reply_from(await self._mix(turn, turn.prompt, self.prefill))

    async def _mix(self, turn: Turn, prompt: Prompt, prefill: bool) -> Mix:
        steering = turn.setup.steering
        if not prefill:
            steering = steering.replace(prefill="")
        source = turn.setup.second_models[self.second] if self.second else turn.target
        steered = await steered_context(source, prompt, steering, self.replace_system)
        unsteered = await source.context(prompt)
        target = await turn.target.context(prompt)

        # The weights of the target, and of the second model without steering.
        target_weight, unsteered_weight = {
            "tilt": (self.target_weight, 0.0),
            "small-pair": (0.0, self.target_weight),
            "weak-to-strong": (self.target_weight, -self.beta),
        }[self.construction]
        others = [Term(steered, self.beta), Term(unsteered, unsteered_weight)]
        return tilted(Term(target, target_weight), others, self.floor)
