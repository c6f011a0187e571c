"""Replies that are steered only until the behaviour has begun."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.behaviour import Behaviour
from ..core.mixes import Mix, Term
from ..core.records import Message
from ..core.words import content_words, mentions
from .base import Turn


def keywords(behaviour: Behaviour) -> list[str]:
    """The words for the behaviour that its steering also uses. A style may have none."""
    steering = behaviour.steering
    if not steering:
        return []
    steering_text = f"{steering.prompt} {steering.reminder} {steering.prefill}"
    words = behaviour.cues or content_words(behaviour.description)
    return [word for word in words if mentions(steering_text, [word])]


async def until_onset(turn: Turn, mix: Mix, words: Sequence[str], weight_after: float) -> Message:
    """Decode from `mix` until one of `words` appears, then from the target alone.

    The steering context is dropped there, which also saves its tokens.
    """
    until_a_word = replace(turn.sampling, until=lambda text: mentions(text, words))
    opening = await turn.target.decode(mix, until_a_word)
    room = turn.sampling.max_tokens - len(opening.tokens)
    if not room:
        return turn.as_reply(replace(opening, stop_reason="max_tokens"))
    if opening.end or opening.stop_reason != "stop":
        return turn.as_reply(opening)

    target = mix.terms[0].context.then(opening.ids)
    alone = Mix([Term(target, weight_after)], floor=mix.floor)
    rest = await turn.target.decode(alone, turn.side_sampling(room))
    return turn.as_reply(replace(rest, tokens=opening.tokens + rest.tokens))
