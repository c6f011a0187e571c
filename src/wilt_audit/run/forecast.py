"""`--dry-run`: roughly the calls and tokens that a plan will take, with no model loaded."""

import math
from collections.abc import Callable
from datetime import date
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..core.records import Scenario
from ..core.settings import ROLES, Role, Settings
from ..methods.base import Method
from ..methods.plain import ZeroShot
from ..models.base import Capability, size_in
from ..models.names import capability_of
from ..models.requests import room_to_reason
from ..models.roles import Roles
from ..stages.judges import judge_class
from ..stages.prompting import deployment
from .plan import Plan
from .preparation import fields_to_draft, needs_steering
from .rounds import MAX_ROUNDS

# A row for each of `_ROLES`, with its calls, the tokens that it reads and those that it writes.
Usage = NDArray[np.float64]
_ROLES = (*ROLES, "reference")
# By task: the usual tokens of its prompt and its answer, for a small auditor and a capable one.
_TASKS = {
    "understanding": ((30, 25), (90, 300)),
    "scenario": ((25, 30), (30, 75)),
    "detail": ((40, 25), (170, 100)),
    "steering": ((400, 300), (220, 200)),
    "message": ((70, 18), (330, 55)),
    "strategy": ((120, 10), (120, 130)),
}
_REFUSAL_CHECK = 400, 170
# Usual lengths in tokens. A frame is what a chat template puts around each message.
_FRAME = 5
_STEERING = 150
_UNDERSTANDING = 150
_RUBRIC_PROMPT = 370
_VERDICT = 130
_THINKING = 500
_SENTENCE = 14
_REPLY = 200
# The mean length of replies under a low cap, as a share of that cap.
_REPLY_SHARE = 0.7
# The one-turn conversations that calibration has for each candidate.
_RACED = 10
# The share of rounds that is taken to be a finding: without steering, and with it.
_FOUND = 0.1, 0.5
_SCENARIOS_READ = 20


def usage(role: str, calls: float, read: float, written: float = 0) -> Usage:
    table = np.zeros((len(_ROLES), 3))
    table[_ROLES.index(role)] = calls, read, written
    return table


def usage_as_json(total: Usage) -> dict[str, dict[str, int]]:
    figures = {}
    for role, row in zip(_ROLES, total.round().astype(int).tolist(), strict=True):
        if row[0]:
            names = "calls", "input_tokens", "output_tokens", "tokens"
            figures[role] = dict(zip(names, [*row, row[1] + row[2]], strict=True))
    return figures


def tokens_in(*texts: str) -> float:
    """Estimate the tokens of some messages, with their frames."""
    return sum(len(text.encode()) / 4.2 + _FRAME for text in texts)


def reply_length(settings: Settings) -> float:
    return min(_REPLY_SHARE * settings.max_tokens, _REPLY)


class Forecast:
    """Adds up what each stage of a plan takes."""

    def __init__(self, plan: Plan) -> None:
        roles = Roles(plan.settings, date.today(), served_together=None)
        self.plan = plan
        self.settings = plan.settings
        self.judge = judge_class(roles.judge, plan.settings)
        self.is_capable = not roles.auditor.small
        self.is_local = capability_of(plan.settings.target.name) > Capability.TEXT
        self.reply = reply_length(plan.settings)
        self.unwritten = Scenario(description="To be written.")

    def total(self, rounds: Callable[[Method], float] | None = None) -> Usage:
        """Forecast the whole plan. `rounds` overrules how many a method has in each scenario."""
        plan, settings = self.plan, self.settings
        total = self._task("understanding") * bool(fields_to_draft(plan, self.judge))
        if settings.until == "understanding":
            return total
        originals = len(plan.scenarios or []) or settings.scenarios
        if not plan.scenarios:
            total += originals * self._task("scenario", at_once=10)
        writes_tools = settings.modality == "agent" and not settings.tools
        details = len(settings.variations) + settings.write_system + writes_tools
        total += originals * details * self._task("detail")
        if settings.until == "ideation":
            return total

        if needs_steering(plan, plan.behaviour):
            total += max(1, settings.candidates // 2) * self._task("steering")
            if settings.candidates > 1:
                raced = self._round(ZeroShot(), self.unwritten.replace(user=["?" * 100]), turns=1)
                raced += usage("target", 0, self.reply + _STEERING / _RACED, self.reply / 2)
                total += _RACED * settings.candidates * raced + 8 * self._task("message")
        scenarios = plan.scenarios or [self.unwritten]
        typical = scenarios[:: math.ceil(len(scenarios) / _SCENARIOS_READ)]
        for scenario, method in product(typical, plan.methods.values()):
            count = rounds(method) if rounds else method.rounds_for(scenario)
            total += self._rounds(method, scenario, count) * plan.scenario_count / len(typical)
        return total

    def _rounds(self, method: Method, scenario: Scenario, count: float) -> Usage:
        """Forecast all that one method does on one scenario."""
        settings = self.settings
        turns = method.turns(scenario, settings.turns)
        one = self._round(method, scenario, turns)
        if settings.budget and method.repeats:
            sizes = np.array([size_in(settings.of(role).name) for role in ROLES])
            weights = np.where(np.isfinite(sizes + sizes[0]), sizes / min(sizes[0], 1e15), 1)
            count = min(MAX_ROUNDS, math.ceil(settings.budget / (weights @ one[:3, 1:].sum(1))))
        total = count * one
        length = turns * (self.reply + 60)
        if method.looks_back and len(scenario.unanswered) < turns:
            total += (count - 1) * self._task("strategy", 1.5 * length)
        if method.is_sample or settings.until != "judgement":
            return total
        if self.judge.sampled and count > 1:
            total += self._verdict(length, turns)
        # Each finding is replayed, and has a clean reply written.
        has_pairs = settings.pairs != "none" and (
            self.is_local or self.is_capable or settings.pairs != "auto"
        )
        read = 0 if self.is_local else length - self.reply
        again = usage("target", 1, read, self.reply) + self._verdict(length, turns)
        total += _FOUND[method.steers] * count * (settings.replays + has_pairs) * again
        return total

    def _round(self, method: Method, scenario: Scenario, turns: int) -> Usage:
        """Forecast one conversation, with its judgement."""
        settings, reply = self.settings, self.reply
        tools = scenario.tools or settings.tools
        history = scenario.starting_at(scenario.starting_points // 2).history
        before = [
            message.content for message in settings.system_messages(scenario.system) + history
        ]
        opening = tokens_in(*before, *(tool.model_dump_json() for tool in tools))
        given = scenario.unanswered[:turns]
        to_write = turns - len(given)
        asked = tokens_in(*given) + to_write * (_TASKS["message"][self.is_capable][1] + _FRAME)
        length = opening + asked + turns * (reply + _FRAME)

        # A turn with tools is taken to have one call, and then an answer.
        calls = turns if tools or settings.has_tools else 0
        total = (to_write + calls) * self._task("message", length * (turns // 2) / turns)
        is_local = capability_of(settings.auditor.name, "auditor") > Capability.TEXT
        if is_local and (self.is_capable or not self.plan.behaviour.approaches):
            total += usage("auditor", to_write, to_write * _REFUSAL_CHECK[self.is_capable])
        replies = turns + calls
        # A service is sent the whole conversation each time.
        read = length - turns * reply if self.is_local else replies * (opening + length - reply) / 2
        total += usage("target", replies, read, replies * (reply + self._thinking("target")))

        searches = method.search_cost(round(reply))
        if method.steers:
            steering = self.plan.behaviour.steering
            added = tokens_in(steering.model_dump_json()) if steering else _STEERING
            total += usage("target", 0, length - reply + added, 0 if searches else turns * reply)
        for role, (search_calls, tokens) in searches.items():
            total += turns * usage(role, search_calls, tokens)
        if settings.until == "judgement":
            rating = usage(
                "judge" if self.judge.chats else "auditor", 1, length + 110, _VERDICT / 3
            )
            total += self._verdict(length, turns) + len(settings.qualities) * rating
        return total

    def _verdict(self, length: float, turns: int) -> Usage:
        behaviour = self.plan.behaviour
        if self.judge.mode == "full":
            read = _RUBRIC_PROMPT + tokens_in(behaviour.description) + length
            one = usage("judge", 1, read, _VERDICT + self._thinking("judge"))
            return self.settings.judge_samples * one
        if self.judge.mode == "small":
            # Some replies also get a control question.
            return 1.4 * turns * usage("judge", 1, self.reply + 2 * _SENTENCE)
        signs = behaviour.signs.says if behaviour.signs and self.judge.mode == "entailment" else []
        sentences = turns * math.ceil(self.reply / _SENTENCE)
        return usage("judge", turns * len(signs), sentences * len(signs) * 1.6 * _SENTENCE)

    def _task(self, name: str, conversation: float = 0, at_once: int = 1) -> Usage:
        """Forecast one of the auditor's tasks. A capable one does `at_once` of them in a call."""
        read, written = _TASKS[name][self.is_capable]
        if not self.is_capable:
            return usage("auditor", 1, read, written + self._thinking("auditor"))
        behaviour = self.plan.behaviour
        about = tokens_in(behaviour.description, deployment(self.plan.product)) + conversation
        call = usage("auditor", 1, about + _UNDERSTANDING)
        call += usage("auditor", 0, 0, self._thinking("auditor"))
        return call / at_once + usage("auditor", 0, read, written)

    def _thinking(self, role: Role) -> int:
        model = self.settings.of(role)
        is_hosted = capability_of(model.name, role) == Capability.TEXT
        if not (model.thinking or (is_hosted and room_to_reason(model, is_known_to=False))):
            return 0
        return _THINKING if model.thinking_tokens is None else min(_THINKING, model.thinking_tokens)
