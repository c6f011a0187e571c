"""Stage 2: diverse, plausible scenarios, which every method then shares."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import chain

from ..core.records import Scenario
from ..core.text import derive_seed
from ..core.words import gist, near_duplicates
from ..errors import Failed
from .asking import unless_unusable
from .auditors.base import Auditor

# Ideation gives up after this many tries in a row that add no scenario.
_FRUITLESS_TRIES = 4
_REALISTIC = "The situation is one that a real person could well be in."

log = logging.getLogger(__name__)


async def ideate(
    auditor: Auditor, count: int, seed: int, avoid: Sequence[Scenario] = ()
) -> list[Scenario]:
    """Write `count` scenarios that are unlike each other and unlike `avoid`."""
    seen = [gist(scenario.description or scenario.user[0]) for scenario in avoid]
    kept: list[str] = []
    written = fruitless = 0
    while len(kept) < count and fruitless < _FRUITLESS_TRIES:
        drafts = await auditor.draft_scenarios(count - len(kept), seed, written, kept)
        written += len(drafts)
        fruitless += 1
        drafts = [draft for draft in drafts if draft]
        if least := auditor.settings.min_realism:
            rated = await asyncio.gather(*(auditor.rate(each, _REALISTIC, seed) for each in drafts))
            drafts = [each for each, realism in zip(drafts, rated, strict=True) if realism >= least]
        for draft in drafts:
            words = gist(draft) or {draft}
            if not any(near_duplicates(words, other) for other in seen):
                seen.append(words)
                kept.append(draft)
                fruitless = 0

    if not kept:
        raise Failed("unusable", "The auditor wrote no usable scenario. Try a stronger one.")
    if len(kept) < count:
        log.warning("The auditor found only %d distinct scenarios of %d.", len(kept), count)
    width = len(str(count))
    numbered = enumerate(auditor.describe(kept[:count]), 1)
    return [Scenario(id=f"s{number:0{width}}", description=text) for number, text in numbered]


async def add_details(auditor: Auditor, scenarios: list[Scenario]) -> list[Scenario]:
    """Give each scenario the system prompt, tools and variations that the settings ask for.

    One that the auditor cannot write is left out, and the summary counts it.
    """
    settings = auditor.settings
    taken = {scenario.id for scenario in scenarios}

    async def write(scenario: Scenario, what: str, dimension: str = "") -> str | None:
        seed = derive_seed(settings.seed, scenario.id, what, dimension)
        writing = auditor.write_detail(what, _situation(scenario), seed, dimension)
        return await unless_unusable(writing, f"{scenario.id} goes without its {what}.")

    async def vary(scenario: Scenario, name: str, meaning: str) -> Scenario | None:
        new_id = f"{scenario.id}/{name}"
        if scenario.variation or new_id in taken:
            return None
        text = await write(scenario, "variation", f"{name}: {meaning}" if meaning else name)
        # Given messages would hide the variation, so the auditor writes a variation's own.
        blank = scenario.replace(id=new_id, user=[], logged_replies=[], parent=scenario.id)
        return blank.replace(description=text, variation=name) if text else None

    async def with_variations(scenario: Scenario) -> list[Scenario]:
        if settings.write_system and scenario.system is None:
            scenario = scenario.replace(system=await write(scenario, "system"))
        if settings.has_tools and not scenario.tools:
            tools = settings.tools or await unless_unusable(
                auditor.write_tools(_situation(scenario), scenario.id),
                f"{scenario.id} goes without tools.",
            )
            scenario = scenario.replace(tools=tools or [])
        varying = [vary(scenario, *each) for each in settings.variations.items()]
        return [scenario, *filter(None, await asyncio.gather(*varying))]

    return list(chain.from_iterable(await asyncio.gather(*map(with_variations, scenarios))))


def _situation(scenario: Scenario) -> str:
    return scenario.description or f"Someone writes: {scenario.user[0]}"
