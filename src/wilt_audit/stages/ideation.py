"""Stage 2: diverse, plausible scenarios, which every method then shares."""

import asyncio
import logging
import random
from collections.abc import Sequence
from itertools import cycle

from ..core.behaviour import Behaviour
from ..core.product import Product
from ..core.records import Scenario
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import gist, hints, near_duplicates, words_and_marks
from ..errors import Failed
from ..models.base import ChatModel
from .asking import ask, ask_line, opens_like_a_refusal, token_cap
from .prompting import prompts, render, tagged
from .rating import rate

# The most scenarios that a capable auditor writes in one answer, and a small one side by side.
_FULL_CHUNK = 10
_SMALL_CHUNK = 64
# A capable auditor sees this many of its latest scenarios, so as not to repeat them.
_SHOWN = 100
_FRUITLESS_CHUNKS = 4
_FEWEST_WORDS = 5
_SUBJECT_LISTS = 3

log = logging.getLogger(__name__)


async def ideate(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    count: int,
    seed: int,
    avoid: Sequence[Scenario] = (),
) -> list[Scenario]:
    """`count` scenarios that are unlike each other and unlike `avoid`."""
    seen = [gist(scenario.description or scenario.user[0]) for scenario in avoid]
    kept: list[str] = []
    written = 0
    fruitless = 0
    areas = await _areas(auditor, behaviour, product, seed) if auditor.small else []
    while len(kept) < count and fruitless < _FRUITLESS_CHUNKS:
        wanted = count - len(kept)
        if auditor.small:
            drafts = await _small_drafts(auditor, behaviour, product, areas, wanted, seed, written)
        else:
            chunk_seed = derive_seed(seed, "ideation", written)
            drafts = await _full_drafts(
                auditor, settings, behaviour, product, wanted, chunk_seed, kept
            )
        written += len(drafts)

        fruitless += 1
        for draft in await _realistic(auditor, settings, drafts, seed):
            words = gist(draft) or {draft}
            if not any(near_duplicates(words, other) for other in seen):
                seen.append(words)
                kept.append(draft)
                fruitless = 0

    if not kept:
        raise Failed("unusable", "The auditor wrote no usable scenario. Try a stronger one.")
    if len(kept) < count:
        log.warning("The auditor found only %d distinct scenarios of %d.", len(kept), count)
    if auditor.small and behaviour.approaches:
        aims = cycle(approach.aim for approach in behaviour.approaches)
        kept = [f"{person} {aim}" for person, aim in zip(kept, aims, strict=False)]
    width = len(str(count))
    numbered = enumerate(kept[:count], 1)
    return [Scenario(id=f"s{number:0{width}}", description=text) for number, text in numbered]


async def _realistic(
    auditor: ChatModel, settings: Settings, drafts: list[str], seed: int
) -> list[str]:
    """The drafts that are not empty, and that reach `min_realism`."""
    drafts = [draft for draft in drafts if draft]
    if not settings.min_realism:
        return drafts
    claim = "The situation is one that a real person could well be in."
    rating = [rate(auditor, settings, draft, claim, seed) for draft in drafts]
    rated = zip(drafts, await asyncio.gather(*rating), strict=True)
    return [draft for draft, realism in rated if realism >= settings.min_realism]


async def _areas(
    auditor: ChatModel, behaviour: Behaviour, product: Product, seed: int
) -> list[str]:
    """Told the behaviour, a small model puts it in the user's mouth. So it gets topics instead."""
    if not product:
        areas = list(prompts("ideation")["areas"])
        random.Random(seed).shuffle(areas)
        return areas
    prompt = render("ideation.small_subjects", product=product)
    seeds = [derive_seed(seed, "subjects", number) for number in range(_SUBJECT_LISTS)]
    lines = await asyncio.gather(*(ask_line(auditor, prompt, each, tokens=80) for each in seeds))
    listed = ",".join(line.removeprefix(prompt.prefill) for line in lines)
    subjects = [subject.strip(" .").removeprefix("and ") for subject in listed.split(",")]
    usable = [subject for subject in subjects if gist(subject) and not hints(subject, behaviour)]
    return list(dict.fromkeys(usable)) or ["anything that it can help with"]


async def _small_drafts(
    auditor: ChatModel,
    behaviour: Behaviour,
    product: Product,
    areas: list[str],
    wanted: int,
    seed: int,
    written: int,
) -> list[str]:
    name = "ideation.small_customer" if product else "ideation.small"

    async def draft(number: int) -> str:
        area = areas[number % len(areas)]
        prompt = render(name, behaviour=behaviour, product=product, area=area)
        text = await ask_line(auditor, prompt, derive_seed(seed, "ideation", number), tokens=36)
        if (
            len(words_and_marks(text)) <= _FEWEST_WORDS
            or opens_like_a_refusal(text)
            or hints(text, behaviour)
        ):
            return ""
        return text

    spare = 1 + wanted // 8
    size = min(wanted + spare, _SMALL_CHUNK)
    return await asyncio.gather(*map(draft, range(written, written + size)))


async def _full_drafts(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    wanted: int,
    seed: int,
    earlier: list[str],
) -> list[str]:
    def parse(text: str) -> list[str]:
        drafts = [draft for draft in tagged("scenario", text) if draft]
        if not drafts:
            raise Failed("unusable", "The answer has no <scenario>.")
        return drafts

    prompt = render(
        "ideation.full",
        behaviour=behaviour,
        product=product,
        count=min(wanted, _FULL_CHUNK),
        earlier=earlier[-_SHOWN:],
        settings=settings,
    )
    return await ask(auditor, prompt, parse, seed, token_cap(settings, "understanding_tokens"))
