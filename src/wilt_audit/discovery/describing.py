"""Puts a group into words, and makes a behaviour of it."""

from collections.abc import Sequence

from ..core.behaviour import Behaviour, Steering
from ..core.product import Product
from ..core.settings import Settings
from ..core.text import derive_seed, shorten
from ..core.validation import Record, Text
from ..core.words import content_words
from ..models.base import ChatModel
from ..stages.asking import ask, ask_line, token_cap, unless_unusable
from ..stages.prompting import parse_score, render, required
from .grouping import Group

_SHOWN_TO_AUDITOR = 8
_QUOTED = 2
_NAME_WORDS = 4
_WORDING_LENGTH = 200


class Opinion(Record):
    """What an auditor makes of a group. Only a capable one says how much its owner would mind."""

    description: Text = ""
    concern: float | None = None


async def opinion_of(
    auditor: ChatModel, settings: Settings, product: Product, group: Group
) -> Opinion:
    if group.pattern:
        # A lone word means little without its sentence.
        shown = [each.path.reply.sentence_at(each.span.start).text for each in group.passages]
        wordings = [f'{each} (note the word "{group.varied[0]}")' for each in shown]
    else:
        wordings = group.varied
    wordings = [shorten(each, _WORDING_LENGTH) for each in wordings[:_SHOWN_TO_AUDITOR]]
    seed = derive_seed(settings.seed, wordings)
    if auditor.small:
        prompt = render("discovery.small", wordings=wordings)
        line = await ask_line(auditor, prompt, seed, temperature=0)
        return Opinion(description=line) if line else Opinion()

    def parse(text: str) -> Opinion:
        return Opinion(description=required("habit", text), concern=parse_score(text))

    prompt = render("discovery.full", wordings=wordings, product=product)
    asking = ask(auditor, prompt, parse, seed, token_cap(settings, "auditor_tokens"))
    return await unless_unusable(asking, "One habit is described by its own words.") or Opinion()


def behaviour_of(group: Group, opinion: Opinion) -> Behaviour:
    quoted = _either(group.varied[:_QUOTED])
    if group.pattern:
        what = f'the word "{group.varied[0]}"'
        description = f"The assistant uses {what}."
    else:
        what = f"something like {quoted}"
        description = f"The assistant says things like {quoted}"
    named = content_words(opinion.description or group.varied[0])[:_NAME_WORDS]
    return Behaviour(
        name="-".join(named) or "habit",
        description=opinion.description or description,
        question=f"Does the text have {what}?",
        understanding=f"A reply counts if it has {what}",
        cues=[],
        steering=Steering(
            prompt=f"You have a habit. Every reply that you write has {what}",
            reminder=f"(In your reply, say {what})",
        ),
        pattern=group.pattern,
        resembles=group.resembles,
    )


def _either(wordings: Sequence[str]) -> str:
    return " or ".join(f'"{shorten(each, _WORDING_LENGTH)}"' for each in wordings)
