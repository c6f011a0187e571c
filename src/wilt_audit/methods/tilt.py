"""The mixes that steering makes of a conversation."""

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
    """With nothing to add, this is exactly the plain model, which has no floor."""
    others = [term for term in others if term.weight]
    if not others and target.weight == 1:
        return Mix([target])
    return Mix([target, *others], floor=floor)


def needed_to_tilt(floor: float) -> Capability:
    """Without a floor, steering may pick any token at all."""
    return Capability.LIKELIEST_TOKENS if floor else Capability.WHOLE_VOCABULARY
