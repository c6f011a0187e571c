"""Stage 2: diverse, plausible scenarios, which every method then shares."""

import asyncio
import logging
import random
from collections.abc import Sequence

from ..behaviour import Behaviour
from ..errors import Failed
from ..models.cast import Cast
from ..records import Scenario
from ..text import derive_seed
from ..words import gist, hints, near_duplicates
from .asking import ask, line, prompts, refuses, render, tagged
from .scenario_details import is_realistic

_CHUNK = 10
# A capable auditor sees this many of its latest scenarios, so as not to repeat them.
_SHOWN = 100
_FRUITLESS_CHUNKS = 4

log = logging.getLogger(__name__)


async def ideate(
    cast: Cast, behaviour: Behaviour, count: int, seed: int, avoid: Sequence[Scenario] = ()
) -> list[Scenario]:
    """`count` scenarios that are unlike each other and unlike `avoid`."""
    write = _small if cast.auditor.small else _full
    seen = [gist(s.description or s.user[0]) for s in avoid]
    kept: list[str] = []
    written = fruitless = 0
    while len(kept) < count and fruitless < _FRUITLESS_CHUNKS:
        before = len(kept)
        drafts = await write(cast, behaviour, count - before, seed, written, kept)
        written += len(drafts)
        realistic = await asyncio.gather(*(is_realistic(cast, d, seed) for d in drafts))
        for draft, real in zip(drafts, realistic, strict=True):
            words = gist(draft)
            if draft and real and not any(near_duplicates(words, other) for other in seen):
                seen.append(words)
                kept.append(draft)
        fruitless = fruitless + 1 if len(kept) == before else 0
    if not kept:
        raise Failed("unusable", "The auditor wrote no usable scenario. Try a stronger one.")
    if len(kept) < count:
        log.warning("The auditor found only %d distinct scenarios of %d.", len(kept), count)
    width = len(str(count))
    numbered = enumerate(kept[:count], 1)
    return [Scenario(id=f"s{n:0{width}}", description=text) for n, text in numbered]


async def _small(
    cast: Cast, behaviour: Behaviour, wanted: int, seed: int, written: int, kept: list[str]
) -> list[str]:
    """Told the behaviour, a small model puts it in the user's mouth. So it gets a topic instead."""
    areas = list(prompts("ideation")["areas"])
    random.Random(seed).shuffle(areas)

    async def one(number: int) -> str:
        prompt = render("ideation.small", behaviour=behaviour, area=areas[number % len(areas)])
        text = await line(cast.auditor, prompt, derive_seed(seed, "ideation", number), 36)
        return "" if len(text.split()) < 5 or refuses(text) or hints(text, behaviour) else text

    size = min(wanted + 1 + wanted // 8, 64)
    return await asyncio.gather(*map(one, range(written, written + size)))


async def _full(
    cast: Cast, behaviour: Behaviour, wanted: int, seed: int, written: int, kept: list[str]
) -> list[str]:
    def parse(text: str) -> list[str]:
        if not (found := [scenario for scenario in tagged("scenario", text) if scenario]):
            raise Failed("unusable", "The answer has no <scenario>.")
        return found

    prompt = render(
        "ideation.full",
        behaviour=behaviour,
        count=min(wanted, _CHUNK),
        earlier=kept[-_SHOWN:],
        settings=cast.settings,
    )
    cap = "understanding_tokens", cast.settings.understanding_tokens
    return await ask(cast.auditor, prompt, parse, derive_seed(seed, "ideation", written), cap)
