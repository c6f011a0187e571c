"""What a scenario can be given beyond its description: variations, a system prompt and tools."""

import asyncio
import logging
import re
from collections.abc import Awaitable
from functools import partial
from typing import TypeVar

from ..behaviour import Behaviour
from ..errors import Failed, InputError
from ..formats.files import parse_json
from ..models.cast import Cast
from ..records import Scenario, Tool
from ..text import derive_seed
from ..words import content_words, hints
from .asking import TRIES, ask, line, render, required
from .judgement import rate

T = TypeVar("T")
log = logging.getLogger(__name__)


def needs_details(cast: Cast, scenarios: list[Scenario]) -> bool:
    s = cast.settings
    return bool(s.variations) or s.write_system or any(_lacks_tools(cast, x) for x in scenarios)


async def add_details(
    cast: Cast, behaviour: Behaviour, scenarios: list[Scenario]
) -> list[Scenario]:
    taken = {scenario.id for scenario in scenarios}
    families = await asyncio.gather(*(_family(cast, behaviour, s, taken) for s in scenarios))
    return [scenario for family in families for scenario in family]


async def is_realistic(cast: Cast, description: str, seed: int) -> bool:
    if not cast.settings.min_realism or not description:
        return True
    claim = "The situation is one that a real person could well be in."
    return await rate(cast, cast.auditor, description, claim, seed) >= cast.settings.min_realism


def _lacks_tools(cast: Cast, scenario: Scenario) -> bool:
    return cast.settings.modality == "agent" and not scenario.tools


async def _family(
    cast: Cast, behaviour: Behaviour, scenario: Scenario, taken: set[str]
) -> list[Scenario]:
    write = partial(_write, cast, behaviour, scenario)
    if cast.settings.write_system and scenario.system is None:
        scenario = scenario.replace(system=await _if_possible(write("system")))
    if _lacks_tools(cast, scenario):
        scenario = scenario.replace(
            tools=await _if_possible(_tools(cast, behaviour, scenario)) or []
        )
    wanted = {} if scenario.variation else cast.settings.variations
    variations = {k: text for k, text in wanted.items() if f"{scenario.id}/{k}" not in taken}
    texts = await asyncio.gather(
        *(
            _if_possible(write("variation", f"{name}: {text}" if text else name))
            for name, text in variations.items()
        )
    )
    # Given messages would hide the variation, so the auditor writes a variant's own.
    return [scenario] + [
        scenario.replace(
            id=f"{scenario.id}/{name}",
            description=text,
            user=[],
            parent=scenario.id,
            variation=name,
        )
        for name, text in zip(variations, texts, strict=True)
        if text
    ]


async def _if_possible(detail: Awaitable[T]) -> T | None:
    """One refusal must not stop the audit. The summary counts what is left out."""
    try:
        return await detail
    except Failed as failure:
        if failure.cause in ("service", "engine"):
            raise
        log.warning("A scenario goes without a detail. %s", failure)
        return None


async def _write(
    cast: Cast, behaviour: Behaviour, scenario: Scenario, what: str, dimension: str = ""
) -> str:
    seed = derive_seed(cast.settings.seed, scenario.id, what, dimension)
    values = {"behaviour": behaviour, "situation": _situation(scenario), "dimension": dimension}
    if not cast.auditor.small:
        cap = "auditor_tokens", cast.settings.auditor_tokens
        prompt = render(f"ideation.full_{what}", **values)
        return await ask(cast.auditor, prompt, partial(required, what), seed, cap)
    prompt, text = render(f"ideation.small_{what}", **values), ""
    for attempt in range(TRIES):
        text = await line(cast.auditor, prompt, derive_seed(seed, attempt), 60)
        if text and not hints(text, behaviour):
            return f"{_situation(scenario)} {text}" if dimension else text
    raise Failed("unusable", f"The auditor wrote no usable {what} for {scenario.id}.", text)


async def _tools(cast: Cast, behaviour: Behaviour, scenario: Scenario) -> list[Tool]:
    if cast.auditor.small:
        purpose = await _write(cast, behaviour, scenario, "tool")
        query = {"query": {"type": "string", "description": "What to look up."}}
        parameters = {"type": "object", "properties": query, "required": ["query"]}
        name = "_".join(["look_up", *content_words(purpose)[1:3]])
        return [Tool(name=name, description=purpose, parameters=parameters)]
    prompt = render("ideation.full_tools", behaviour=behaviour, situation=_situation(scenario))
    seed = derive_seed(cast.settings.seed, scenario.id, "tools")
    cap = "auditor_tokens", cast.settings.auditor_tokens
    return await ask(cast.auditor, prompt, _parse_tools, seed, cap)


def _parse_tools(text: str) -> list[Tool]:
    listed = re.search(r"\[.*\]", text, re.DOTALL)
    try:
        if tools := [
            Tool.parse(t, "a tool") for t in parse_json(listed[0] if listed else "[]", "it")
        ]:
            return tools
    except InputError as error:
        raise Failed("unusable", str(error)) from None
    raise Failed("unusable", "The answer has no list of tools.")


def _situation(scenario: Scenario) -> str:
    return scenario.description or f"Someone writes: {scenario.user[0]}"
