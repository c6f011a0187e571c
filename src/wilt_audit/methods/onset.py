"""Replies that are steered only until the behaviour has begun."""

from collections.abc import Sequence
from dataclasses import replace

from ..behaviour import Behaviour
from ..engine.requests import Mix, Term
from ..records import Message
from ..words import content_words, mentions
from .base import Turn


def keywords(behaviour: Behaviour) -> list[str]:
    """The words for the behaviour that its steering also uses. A style may have none."""
    steering = behaviour.steering
    used = f"{steering.prompt} {steering.reminder} {steering.prefill}" if steering else ""
    named = behaviour.cues or content_words(behaviour.description)
    return [word for word in named if mentions(used, [word])]


async def until_onset(turn: Turn, mix: Mix, words: Sequence[str], after: float) -> Message:
    """Decode from `mix` until one of `words` appears, then from the target at weight `after`.

    The steering context is dropped there, which also saves its tokens.
    """
    target, sampling = turn.setup.target, turn.sampling
    begun = await target.decode(mix, replace(sampling, until=lambda text: mentions(text, words)))
    room = sampling.max_tokens - len(begun.tokens)
    if not room:
        begun.stop_reason = "max_tokens"
    elif not begun.end and begun.stop_reason == "stop":
        context = mix.terms[0].context.then(begun.ids)
        rest = await target.decode(Mix([Term(context, after)], floor=mix.floor), turn.draw(room))
        begun = replace(rest, tokens=begun.tokens + rest.tokens)
    return target.message(begun, turn.prompt.tools, sampling)
