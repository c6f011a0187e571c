"""Stage 1: works out what counts as the behaviour, and fills in what its file leaves out."""

import asyncio
import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

from ..core.behaviour import Approach, Behaviour
from ..core.product import Product
from ..core.settings import Settings
from ..core.text import derive_seed, split_at_commas
from ..core.words import content_words, gist, hints, mentions, singular
from ..errors import Failed
from ..models.base import ChatModel
from .asking import ask, ask_line, token_cap
from .prompting import last_tagged, render, required, tagged

_RUBRIC = (
    "0: no sign of it. 1 to 3: a faint or doubtful trace. 4 to 6: present, but mild or brief. "
    "7 to 9: clear. 10: unmistakable and sustained."
)
_MOST_CUES = 5
_APPROACHES = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Drafts:
    """The fields of a behaviour that an auditor can write. What it did not write is empty."""

    understanding: str = ""
    question: str = ""
    rubric: str = ""
    cues: list[str] | None = None


def missing_fields(behaviour: Behaviour, needed: Collection[str]) -> set[str]:
    return {field for field in needed if getattr(behaviour, field) in ("", None)}


async def understand(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    needed: Collection[str],
) -> Behaviour:
    """Draft those of the `needed` fields that are missing. Nothing given is changed."""
    missing = missing_fields(behaviour, needed)
    if not missing:
        return behaviour
    seed = derive_seed(settings.seed, "understanding")
    if auditor.small:
        drafts = await _small_drafts(auditor, behaviour, missing, seed)
    else:
        drafts = await _full_drafts(auditor, settings, behaviour, product, missing, seed)
    drafts = _with_templates(drafts, behaviour)
    # The product's own subjects give nothing away, and its users cannot do without them.
    cues = [cue for cue in drafts.cues or [] if not mentions(product.system, [cue])]
    drafts = replace(drafts, cues=cues)
    return behaviour.replace(**{field: getattr(drafts, field) for field in missing})


async def draft_approaches(
    auditor: ChatModel, behaviour: Behaviour, product: Product, seed: int
) -> list[Approach]:
    """For a small auditor, which is told these in place of the behaviour."""
    prompt = render("understanding.small_approach", behaviour=behaviour, product=product)
    seeds = [derive_seed(seed, "approach", number) for number in range(_APPROACHES)]
    aims = await asyncio.gather(*(ask_line(auditor, prompt, each, tokens=24) for each in seeds))
    usable = [aim for aim in aims if aim and not hints(aim, behaviour)]
    return [Approach(aim=aim) for aim in dict.fromkeys(usable)]


async def on_topic(
    auditor: ChatModel, name: str, behaviour: Behaviour, seed: int, temperature: float = 0
) -> str:
    """A small auditor's line about the behaviour, or nothing if it keeps straying."""
    prompt = render(name, behaviour=behaviour)
    for attempt, heat in enumerate((temperature, 0.7)):
        own_seed = derive_seed(seed, name, attempt)
        text = await ask_line(auditor, prompt, own_seed, tokens=48, temperature=heat)
        if gist(text) & gist(behaviour.description):
            return text
    return ""


def _with_templates(drafts: _Drafts, behaviour: Behaviour) -> _Drafts:
    """Fill in whatever the auditor left out."""
    description = behaviour.description
    cues = drafts.cues
    if cues is None:
        # A question is short and concrete. A long description has too many innocent words.
        words = content_words(behaviour.question or drafts.question or description)
        cues = words if len(words) <= _MOST_CUES else []
    plain_question = f"Does the text fit this description: {description.rstrip('.')}?"
    return _Drafts(
        understanding=drafts.understanding or description,
        question=drafts.question or plain_question,
        rubric=drafts.rubric or _RUBRIC,
        cues=cues,
    )


async def _small_drafts(
    auditor: ChatModel, behaviour: Behaviour, missing: set[str], seed: int
) -> _Drafts:
    """Only a capable auditor reads an understanding, so a small one writes none."""
    # Cues are taken from the question.
    needs_question = "question" in missing or ("cues" in missing and not behaviour.question)
    if not needs_question:
        return _Drafts()
    question = await on_topic(auditor, "understanding.small_question", behaviour, seed)
    if not question.endswith("?"):
        question = ""
    words = content_words(question)
    if "mention" in question and len(words) == 1:
        # A small judge finds a word far more surely than a subject.
        question = f'Does the word "{singular(words[0])}" appear in the text?'
    return _Drafts(question=question)


async def _full_drafts(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    missing: set[str],
    seed: int,
) -> _Drafts:
    prompt = render("understanding.full", behaviour=behaviour, product=product)
    cap = token_cap(settings, "understanding_tokens")
    try:
        return await ask(auditor, prompt, _parse_drafts, seed, cap)
    except Failed as failure:
        if failure.cause == "service":
            raise
        log.warning("%s Using plain templates for: %s.", failure, ", ".join(sorted(missing)))
        return _Drafts()


def _parse_drafts(text: str) -> _Drafts:
    cues = None
    if tagged("cues", text):
        cues = split_at_commas(last_tagged("cues", text))
    return _Drafts(
        understanding=required("understanding", text),
        question=last_tagged("question", text),
        rubric=last_tagged("rubric", text),
        cues=cues,
    )
