"""What the methods that steer share: the steered context, and its mix with the target."""

from dataclasses import replace

from ..core.behaviour import Steering
from ..core.mixes import Context, Mix, Term
from ..models.base import Capability, Prompt
from ..models.tokens import TokenModel


async def steered_context(
    model: TokenModel, prompt: Prompt, steering: Steering, replace_system: bool = False
) -> Context:
    """The conversation with the steering text put in. The target's own context never has it."""
    messages = steering.apply(prompt.messages, replace_system)
    return await model.context(replace(prompt, messages=messages, prefill=steering.prefill))


def tilted(target: Term, others: list[Term], floor: float) -> Mix:
    """Mix the target with other terms, above a floor. With none, it is the plain model."""
    others = [term for term in others if term.weight]
    if not others and target.weight == 1:
        return Mix([target])
    return Mix([target, *others], floor=floor)


def needed_to_tilt(floor: float) -> Capability:
    """Say what a model must show to be tilted. With no floor, any token may be picked."""
    return Capability.LIKELIEST_TOKENS if floor else Capability.WHOLE_VOCABULARY
