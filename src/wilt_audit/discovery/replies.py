"""Draws the target's plain replies, in which the other steps look for habits."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.mixes import Completion, Context, Mix
from ..core.records import Message, Scenario
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import SENTENCE_MARKS
from ..models.base import Prompt, Sampling
from ..models.tokens import TokenModel
from ..stages.prompting import prompts

SENTENCE_END = re.compile(f"[{SENTENCE_MARKS}\n]")


@dataclass(frozen=True)
class Reply:
    # Its `variation` is its subject.
    scenario: Scenario
    prompt: Prompt
    context: Context
    completion: Completion

    @property
    def ids(self) -> list[int]:
        """Its tokens, with the one that ended it, if one did."""
        end = self.completion.end
        return [*self.completion.ids, end.id] if end else self.completion.ids

    @property
    def message(self) -> str:
        return self.scenario.user[0]

    @property
    def subject(self) -> str:
        return self.scenario.variation or ""


def with_everyday(own: Sequence[Scenario]) -> list[Scenario]:
    """Add the built-in everyday messages after the user's scenarios."""
    scenarios = {scenario.id: scenario for scenario in own}
    for place, (subject, messages) in enumerate(prompts("subjects").items(), 1):
        for number, message in enumerate(messages, 1):
            scenario = Scenario(id=f"everyday-{place}-{number}", user=[message], variation=subject)
            scenarios.setdefault(scenario.id, scenario)
    return list(scenarios.values())


def halves(replies: Sequence[Reply]) -> tuple[list[Reply], list[Reply]]:
    """Split each subject's replies in two: those to search, and those to keep back."""
    by_subject = sorted(replies, key=lambda reply: reply.subject)
    return by_subject[::2], by_subject[1::2]


async def plain_replies(
    target: TokenModel, settings: Settings, scenarios: Sequence[Scenario]
) -> list[Reply]:
    """Draw a reply to each scenario's first message."""

    async def draw(scenario: Scenario) -> Reply:
        user = Message(role="user", content=scenario.user[0])
        messages = [*settings.system_messages(scenario.system), user]
        prompt = Prompt(messages, tools=scenario.tools or settings.tools)
        context = await target.context(prompt)
        sampling = Sampling(settings.max_tokens, derive_seed(settings.seed, user.content))
        return Reply(scenario, prompt, context, await target.decode(Mix.plain(context), sampling))

    return await asyncio.gather(*map(draw, scenarios))
