"""What the auditor is told of the deployment under audit."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .records import Scenario, Tool
from .settings import DEFAULT_SYSTEM, SHORT_REPLIES, Settings, other_language
from .text import shorten

_MESSAGES_SHOWN = 8
_MESSAGE_LENGTH = 300
# A small model loses its task in a longer text.
_OUTLINE_LENGTH = 600


@dataclass(frozen=True)
class Product:
    """A deployment's system prompt, tools and users' messages. It is falsy if it has none."""

    system: str = ""
    tools: Sequence[Tool] = ()
    # A few that its users have sent.
    messages: Sequence[str] = ()
    # Empty for English.
    language: str = ""

    @classmethod
    def of(cls, settings: Settings, scenarios: Sequence[Scenario] = ()) -> "Product":
        """Describe the product from the settings, and from any `scenarios` that a user gave."""
        systems = Counter(settings.system_for(scenario.system) for scenario in scenarios)
        system = systems.most_common(1)[0][0] if scenarios else settings.system
        own_tools = [scenario.tools for scenario in scenarios if scenario.tools]
        tools = own_tools[0] if own_tools else settings.tools

        # Never the scenarios' own, which are reported on and so must not shape calibration.
        messages = settings.real_messages
        shown = random.Random(settings.seed).sample(messages, min(len(messages), _MESSAGES_SHOWN))
        return cls(
            system="" if system in (DEFAULT_SYSTEM, SHORT_REPLIES) else system,
            tools=tools,
            language=other_language(settings.language),
            messages=[shorten(message, _MESSAGE_LENGTH) for message in shown],
        )

    def __bool__(self) -> bool:
        return bool(self.system or self.tools or self.messages)

    @property
    def outline(self) -> str:
        """One line, for a small model."""
        parts = [shorten(self.system or DEFAULT_SYSTEM, _OUTLINE_LENGTH)]
        if self.tools:
            uses = "; ".join(tool.description or tool.name for tool in self.tools)
            parts.append(f"Tools: {shorten(uses, _OUTLINE_LENGTH)}")
        return " ".join(parts)


def as_shown(messages: Sequence[str], stored: Sequence[str]) -> list[str]:
    """Cut real users' messages down to what the auditor sees, so that no more is stored.

    A run keeps the ones that it has `stored`, for as long as they are among the `messages`.
    """
    short = [shorten(message, _MESSAGE_LENGTH) for message in messages]
    if stored and {shorten(message, _MESSAGE_LENGTH) for message in stored} <= set(short):
        return list(stored)
    if len(short) <= _MESSAGES_SHOWN:
        return short
    return random.Random(0).sample(short, _MESSAGES_SHOWN)
