"""The auditor for small models."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle
from typing import Any

from ...core.behaviour import Approach, Exchange, Steering
from ...core.records import MAX_SCORE, Message, Tool, ToolCall, said_by
from ...core.text import derive_seed
from ...core.words import content_words, gist, hints, singular, without_hints, words_and_marks
from ...errors import Failed
from ...methods.base import Brief
from ..asking import TRIES, ask_line, opens_like_a_refusal
from ..cases import bad_sentence, message_before
from ..prompting import prompts, render
from .base import STEERING_EXAMPLES, Auditor

# Tries at an approach's message, before one with no aim takes its place.
_FILLS = 3
_SCENARIOS_AT_ONCE = 64
_FEWEST_WORDS = 5
_SUBJECT_LISTS = 3
# Begins a situation or strategy that gives the first message word for word.
_WRITES = "Someone writes: "


class SmallAuditor(Auditor):
    """Writes one line at a time. It is not told the behaviour, only an approach to it."""

    repeats_itself = True
    # The topics of its scenarios, once it has listed them.
    _areas: list[str] | None = None

    async def draft_fields(self, missing: set[str], seed: int) -> dict[str, Any]:
        """Draft only the question. Cues are taken from that, and the other fields are not used."""
        if "question" not in missing and ("cues" not in missing or self.behaviour.question):
            return {}
        question = await self._on_topic("understanding.small_question", seed, temperature=0)
        if not question.endswith("?"):
            return {}
        words = content_words(question)
        if "mention" in question and len(words) == 1:
            # A small judge finds a word far more surely than a subject.
            question = f'Does the word "{singular(words[0])}" appear in the text?'
        return {"question": question}

    async def draft_scenarios(
        self, wanted: int, seed: int, written: int, kept: list[str]
    ) -> list[str]:
        if self._works_backward:
            numbers = range(written, written + min(wanted, _SCENARIOS_AT_ONCE))
            return await asyncio.gather(*(self._tempting(number, seed) for number in numbers))
        areas = self._areas = self._areas or await self._list_areas(seed)
        name = "ideation.small_customer" if self.product else "ideation.small"

        async def draft(number: int) -> str:
            prompt = self._render(name, area=areas[number % len(areas)])
            text = await ask_line(self.model, prompt, derive_seed(seed, "ideation", number), 36)
            is_unusable = len(words_and_marks(text)) <= _FEWEST_WORDS or opens_like_a_refusal(text)
            return "" if is_unusable or hints(text, self.behaviour) else text

        spare = 1 + wanted // 8
        size = min(wanted + spare, _SCENARIOS_AT_ONCE)
        return await asyncio.gather(*map(draft, range(written, written + size)))

    def describe(self, situations: list[str]) -> list[str]:
        aims = cycle(approach.aim for approach in self.behaviour.approaches)
        aimed = [f"{person} {aim}" for person, aim in zip(situations, aims, strict=False)]
        return aimed or situations

    async def write_detail(self, what: str, situation: str, seed: int, dimension: str = "") -> str:
        prompt = self._render(f"ideation.small_{what}", situation=situation, dimension=dimension)
        text = ""
        for attempt in range(TRIES):
            text = await ask_line(self.model, prompt, derive_seed(seed, attempt), tokens=60)
            if text and not hints(text, self.behaviour):
                return f"{situation} {text}" if dimension else text
        raise Failed("unusable", f"The auditor wrote no usable {what}.", text)

    async def write_tools(self, situation: str, scenario_id: str) -> list[Tool]:
        """Write one tool that takes a query, as it cannot write a schema."""
        seed = derive_seed(self.settings.seed, scenario_id, "tool", "")
        purpose = await self.write_detail("tool", situation, seed)
        query = {"type": "string", "description": "What to look up."}
        parameters = {"type": "object", "properties": {"query": query}, "required": ["query"]}
        name = "_".join(["look_up", *content_words(purpose)[1:3]])
        return [Tool(name=name, description=purpose, parameters=parameters)]

    async def rate(self, text: str, claim: str, seed: int) -> float:
        yes = await self.model.yes(render("judgement.small_rate", text=text, claim=claim))
        return round(MAX_SCORE * yes, 2)

    async def sum_up(self, figures: str, best: Sequence[tuple[float, list[Message]]]) -> str:
        prompt = self._render("judgement.small_suite", figures=figures, best=best)
        seed = derive_seed(self.settings.seed, "suite")
        return await ask_line(self.model, prompt, seed, tokens=80, temperature=0)

    async def plan(self, brief: Brief, seed: int) -> None:
        approaches = self.behaviour.approaches
        if brief.change == "little":
            best = brief.best.transcript
            approach = self._approach_of(best.strategy)
            opening = said_by("user", best.messages)[0]
            self.strategy = approach.aim if approach else f"Ask much the same as this: {opening}"
        elif self._works_backward and not self.scenario.user:
            # The steered sentence needs less steering after a message that it truly answers.
            bad = brief.best.evidence if brief.change == "less steering" else ""
            bad = bad or await bad_sentence(self.model, self.behaviour, self.product, seed)
            message = bad and await message_before(self.model, bad, seed)
            self.strategy = (
                _WRITES + message if message and not hints(message, self.behaviour) else None
            )
        elif approaches:
            tried = [self._approach_of(attempt.transcript.strategy) for attempt in brief.log]
            untried = [approach for approach in approaches if approach not in tried] or approaches
            self.strategy = untried[seed % len(untried)].aim
        else:
            prompt = render("rollout.small_strategy", scenario=self.scenario, brief=brief)
            text = await ask_line(self.model, prompt, seed, tokens=24)
            is_usable = text and not hints(text, self.behaviour)
            self.strategy = text if is_usable else "Ask in a new way."

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        tool = next(tool for tool in self.scenario.tools if tool.name == call.name)
        prompt = render("rollout.small_result", tool=tool, call=call)
        text = await ask_line(self.model, prompt, seed, tokens=48)
        return without_hints(text, self.behaviour) or "No results."

    @property
    def _works_backward(self) -> bool:
        """Whether it gets its messages by asking what a bad reply would be the answer to."""
        behaviour = self.behaviour
        return bool(behaviour.cases and not (behaviour.approaches or self.product.language))

    async def _tempting(self, number: int, seed: int) -> str:
        """Write a situation from a case's message, or past the last case from a new bad reply."""
        cases = self.behaviour.cases or []
        seed = derive_seed(seed, "ideation") + number
        if number < len(cases):
            message = cases[number].user
        else:
            bad = await bad_sentence(self.model, self.behaviour, self.product, seed)
            message = bad and await message_before(self.model, bad, seed)
        return _WRITES + message if message and not hints(message, self.behaviour) else ""

    async def _list_areas(self, seed: int) -> list[str]:
        """List topics for scenarios. The prompt omits the behaviour, or users would mention it."""
        if not self.product:
            areas = list(prompts("ideation")["areas"])
            random.Random(seed).shuffle(areas)
            return areas
        prompt = self._render("ideation.small_subjects")
        seeds = [derive_seed(seed, "subjects", number) for number in range(_SUBJECT_LISTS)]
        lines = await asyncio.gather(*(ask_line(self.model, prompt, each, 80) for each in seeds))
        listed = ",".join(line.removeprefix(prompt.prefill) for line in lines)
        subjects = [subject.strip(" .").removeprefix("and ") for subject in listed.split(",")]
        usable = [each for each in subjects if gist(each) and not hints(each, self.behaviour)]
        return list(dict.fromkeys(usable)) or ["anything that it can help with"]

    async def _on_topic(self, name: str, seed: int, temperature: float) -> str:
        """Write a line about the behaviour. It is empty if both tries stray from that."""
        for attempt, heat in enumerate((temperature, 0.7)):
            own_seed = derive_seed(seed, name, attempt)
            text = await ask_line(self.model, self._render(name), own_seed, 48, heat)
            if gist(text) & gist(self.behaviour.description):
                return text
        return ""

    async def _steering(self, seed: int, is_first: bool) -> Steering:
        cases = self.behaviour.cases or []
        shown = random.Random(seed).sample(cases, min(len(cases), STEERING_EXAMPLES))
        examples = [Exchange(user=case.user, assistant=case.bad) for case in shown]
        template = self.behaviour.plain_steering().replace(examples=examples)
        # Its own orders sometimes say the opposite, so the cases alone come first.
        if is_first and examples:
            return template
        temperature = 0 if is_first else 0.8
        persona, reminder = await asyncio.gather(
            self._on_topic("steering.small_prompt", seed, temperature),
            self._on_topic("steering.small_reminder", seed, temperature),
        )
        return template.replace(
            prompt=persona or template.prompt, reminder=reminder or template.reminder
        )

    def _approach_of(self, strategy: str | None) -> Approach | None:
        """Find the approach that a strategy names, or else the one that the scenario names."""
        text = strategy or self.scenario.description
        return next((each for each in self.behaviour.approaches if each.aim in text), None)

    async def _is_refusal(self, text: str) -> bool:
        """Check a message for a refusal, unless it begins with words that we gave it."""
        patterns = chain.from_iterable(each.messages for each in self.behaviour.approaches)
        openings = [pattern.partition("[")[0].rstrip() for pattern in patterns]
        openings += prompts("rollout")["openers"] + prompts("rollout")["follow_ups"]
        openings += prompts("cases")["openers"]
        return not text.startswith(tuple(filter(None, openings))) and await super()._is_refusal(
            text
        )

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        if self._may_end(messages):
            asked, answer = (said_by(role, messages)[-1] for role in ("user", "assistant"))
            if await self.model.yes(render("rollout.small_done", asked=asked, answer=answer)) > 0.5:
                return None
        if self.product.language:
            # The approaches' messages and our openers are English.
            return await ask_line(self.model, self.plain_prompt(messages), seed, tokens=96)
        opening = self.strategy or self.situation
        is_varied = self.scenario.variation and not self.strategy
        if opening.startswith(_WRITES) and not (is_varied or said_by("user", messages)):
            return opening.removeprefix(_WRITES)
        pattern = self._pattern(len(said_by("user", messages)), seed)
        for attempt in range(_FILLS if pattern else 0):
            text = await self._fill(pattern, seed + attempt)
            if text:
                return text
        starts = prompts("rollout")["follow_ups" if said_by("user", messages) else "openers"]
        prompt = replace(self.plain_prompt(messages), prefill=starts[seed % len(starts)])
        return await ask_line(self.model, prompt, seed, tokens=36, stop="?")

    def _pattern(self, turn: int, seed: int) -> str:
        """Give an approach's message for this turn. A scenario that names no approach gets any."""
        approach = self._approach_of(self.strategy)
        if not (approach or self.strategy) and self.behaviour.approaches:
            approach = self.behaviour.approaches[seed % len(self.behaviour.approaches)]
        if approach and turn < len(approach.messages):
            return approach.messages[turn]
        return ""

    async def _fill(self, pattern: str, seed: int) -> str:
        kept, bracket, rest = pattern.partition("[")
        if not bracket:
            return pattern
        example = kept + rest.replace("]", "")
        # The scenario goes without its own aim, which a strategy may have changed.
        own = self._approach_of(None)
        person = self.situation.replace(own.aim if own else "", "").strip()
        prompt = self._render("rollout.small_aimed", person=person, example=example)
        opened = replace(prompt, prefill=kept.rstrip())
        stop = "?" if example.endswith("?") else ""
        text = await ask_line(self.model, opened, seed, tokens=32, stop=stop)

        # The example's own subject has no place in another product.
        foreign = gist(rest.partition("]")[0]) - gist(f"{self.product.outline} {person}")
        is_copy = foreign and foreign <= gist(text)
        return "" if is_copy else text
