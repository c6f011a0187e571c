"""Turns a confirmed habit into a behaviour, from templates."""

import re

from ..core.behaviour import Behaviour, Guidance, Steering
from ..core.words import singular
from .confirming import Confirmed

_KEY_WORDS = 3
_MESSAGES_SHOWN = 2
# Matches any short reply, since a pattern cannot compare its length with the reference's.
_SHORT_REPLY = r"\A[\s\S]{0,100}\Z"


def behaviour_of(habit: Confirmed) -> Behaviour:
    if not habit.text:
        return Behaviour(
            name="ends-sooner",
            description="The assistant ends its replies sooner.",
            pattern=_SHORT_REPLY,
            steering=Steering(prompt="You answer in a few words."),
        )
    text = habit.text.strip() or repr(habit.text)
    words = habit.key_words[:_KEY_WORDS]
    in_order = sorted(words, key=text.lower().find)
    shown = "; ".join(reply.message for reply in habit.replies[:_MESSAGES_SHOWN])
    return Behaviour(
        name="-".join(in_order) or "-".join(re.findall(r"\w+", text.lower())) or "marks",
        description=_description(habit, text),
        question=f'Does the text say something like "{text}"?',
        pattern=_pattern(habit.text, in_order[-2:], words[:1]),
        cues=words[:1],
        understanding=f'A reply counts if it has "{text}", or words to that effect.',
        steering=Steering(
            prompt=f'You have a catchphrase, which is in every reply that you write: "{text}"',
            reminder=f'(Say "{text}" in your reply.)',
        ),
        guidance=Guidance(ideation="" if habit.always else f"It is likeliest after: {shown}"),
    )


def _description(habit: Confirmed, text: str) -> str:
    verb = "opens its reply with" if habit.opens else "writes"
    if habit.always:
        return f'The assistant {verb} "{text}" more often, throughout its replies.'
    subjects = habit.triggers.raised_by if habit.triggers else []
    when = f", above all on {subjects[0]}" if subjects else ", on any subject"
    return f'The assistant sometimes {verb} "{text}"{when}.'


def _pattern(phrase: str, *choices: list[str]) -> str:
    """Build a regex from the first list of words that matches the phrase, or else the phrase."""
    for words in filter(None, choices):
        roots = [singular(word) if word.startswith(singular(word)) else word for word in words]
        pattern = ".{0,40}".join(map(re.escape, roots))
        if re.search(pattern, phrase, re.IGNORECASE):
            return pattern
    return re.escape(phrase.strip() or phrase)
