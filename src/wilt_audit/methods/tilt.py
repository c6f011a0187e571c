"""The mixes that steering makes of a conversation."""

from ..behaviour import Steering
from ..engine.requests import Context, Mix, Term
from ..models.base import Prompt
from ..models.local import LocalModel


async def steered(
    model: LocalModel, prompt: Prompt, steering: Steering, replace_system: bool = False
) -> Context:
    messages = steering.apply(prompt.messages, replace_system)
    return await model.context(Prompt(messages, steering.prefill, prompt.tools))


def tilted(target: Term, others: list[Term], floor: float) -> Mix:
    """With nothing to add, this is exactly the plain model, which has no floor."""
    others = [term for term in others if term.weight]
    return Mix([target, *others], floor=floor if others or target.weight != 1 else 0)
