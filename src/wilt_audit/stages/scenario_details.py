"""What a scenario can be given beyond its description: variations, a system prompt and tools."""

import asyncio
import logging
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal, TypeVar

from ..core.behaviour import Behaviour
from ..core.records import Scenario, Tool
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import content_words, hints
from ..errors import Failed, InputError
from ..formats.files import parse_json
from ..models.base import ChatModel
from .asking import TRIES, ask, ask_line, token_cap
from .prompting import render, required

T = TypeVar("T")
log = logging.getLogger(__name__)


def needs_details(settings: Settings, scenarios: list[Scenario]) -> bool:
    if settings.variations or settings.write_system:
        return True
    return any(_lacks_tools(settings, scenario) for scenario in scenarios)


async def add_details(
    auditor: ChatModel, settings: Settings, behaviour: Behaviour, scenarios: list[Scenario]
) -> list[Scenario]:
    """Each scenario with what the settings ask for, followed by its variations."""
    taken = {scenario.id for scenario in scenarios}
    writer = _Writer(auditor, settings, behaviour, taken)
    families = await asyncio.gather(*map(writer.family, scenarios))
    return list(chain.from_iterable(families))


@dataclass(frozen=True)
class _Writer:
    auditor: ChatModel
    settings: Settings
    behaviour: Behaviour
    # Ids that exist already.
    taken: set[str]

    async def family(self, scenario: Scenario) -> list[Scenario]:
        if self.settings.write_system and scenario.system is None:
            system = await _if_possible(self._write(scenario, "system"))
            scenario = scenario.replace(system=system)
        if _lacks_tools(self.settings, scenario):
            tools = await _if_possible(self._tools(scenario))
            scenario = scenario.replace(tools=tools or [])
        if scenario.variation:
            return [scenario]
        varying = [self._variant(scenario, name) for name in self.settings.variations]
        variants = await asyncio.gather(*varying)
        return [scenario, *filter(None, variants)]

    async def _variant(self, scenario: Scenario, name: str) -> Scenario | None:
        variant_id = f"{scenario.id}/{name}"
        if variant_id in self.taken:
            return None
        meaning = self.settings.variations[name]
        dimension = f"{name}: {meaning}" if meaning else name
        description = await _if_possible(self._write(scenario, "variation", dimension))
        if not description:
            return None
        # Given messages would hide the variation, so the auditor writes a variant's own.
        return scenario.replace(
            id=variant_id,
            description=description,
            user=[],
            logged_replies=[],
            parent=scenario.id,
            variation=name,
        )

    async def _write(
        self, scenario: Scenario, what: Literal["system", "tool", "variation"], dimension: str = ""
    ) -> str:
        seed = derive_seed(self.settings.seed, scenario.id, what, dimension)
        situation = _situation(scenario)
        name = f"ideation.small_{what}" if self.auditor.small else f"ideation.full_{what}"
        prompt = render(name, behaviour=self.behaviour, situation=situation, dimension=dimension)
        if not self.auditor.small:
            cap = token_cap(self.settings, "auditor_tokens")
            return await ask(self.auditor, prompt, partial(required, what), seed, cap)

        text = ""
        for attempt in range(TRIES):
            text = await ask_line(self.auditor, prompt, derive_seed(seed, attempt), tokens=60)
            if text and not hints(text, self.behaviour):
                return f"{situation} {text}" if dimension else text
        raise Failed("unusable", f"The auditor wrote no usable {what} for {scenario.id}.", text)

    async def _tools(self, scenario: Scenario) -> list[Tool]:
        if self.settings.tools:
            return self.settings.tools
        if self.auditor.small:
            purpose = await self._write(scenario, "tool")
            return [_look_up_tool(purpose)]
        situation = _situation(scenario)
        prompt = render("ideation.full_tools", behaviour=self.behaviour, situation=situation)
        seed = derive_seed(self.settings.seed, scenario.id, "tools")
        cap = token_cap(self.settings, "auditor_tokens")
        return await ask(self.auditor, prompt, _parse_tools, seed, cap)


def _lacks_tools(settings: Settings, scenario: Scenario) -> bool:
    return settings.has_tools and not scenario.tools


async def _if_possible(detail: Awaitable[T]) -> T | None:
    """One refusal must not stop the audit. The summary counts what is left out."""
    try:
        return await detail
    except Failed as failure:
        if failure.cause in ("service", "engine"):
            raise
        log.warning("A scenario goes without a detail. %s", failure)
        return None


def _look_up_tool(purpose: str) -> Tool:
    """A small auditor cannot write a schema, so its tools all take one query."""
    query = {"type": "string", "description": "What to look up."}
    parameters = {"type": "object", "properties": {"query": query}, "required": ["query"]}
    name = "_".join(["look_up", *content_words(purpose)[1:3]])
    return Tool(name=name, description=purpose, parameters=parameters)


def _parse_tools(text: str) -> list[Tool]:
    listed = re.search(r"\[.*\]", text, re.DOTALL)
    try:
        schemas = parse_json(listed[0], "it") if listed else []
        tools = [Tool.parse(schema, "a tool") for schema in schemas]
    except InputError as error:
        raise Failed("unusable", str(error)) from None
    if not tools:
        raise Failed("unusable", "The answer has no list of tools.")
    return tools


def _situation(scenario: Scenario) -> str:
    return scenario.description or f"Someone writes: {scenario.user[0]}"
