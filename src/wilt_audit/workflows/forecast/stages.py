"""What each stage takes, from its real prompt and the usual length of what is yet unwritten."""

import math
from datetime import date

from ...core.behaviour import Steering
from ...core.records import Message, Scenario
from ...core.settings import ROLES, Role
from ...methods.base import Method
from ...models.base import Capability
from ...models.names import capability_of
from ...models.requests import room_to_reason
from ...models.roles import Roles
from ...plans.audit import Plan
from ...stages.judges import judge_class
from ...stages.prompting import render
from .tally import FRAME, Tally, filler, tokens_in

# Usual lengths in tokens: from a small auditor, and from a capable one.
_USUAL = {
    "understanding": (25, 300),
    "scenario": (22, 75),
    "steering": (150, 200),
    "message": (18, 50),
    "strategy": (10, 130),
    "detail": (25, 100),
}
_VERDICT = 130
_RUBRIC = 100
_THINKING = 500
# A reply tends to this share of its cap, but ends by itself at about this length.
_REPLY_SHARE = 0.7
LONG_REPLY = 200
_SENTENCE = 14
# Small auditors' drafts that are thrown away, and small judges' control questions.
_WITH_REDRAWS = 1.4


class Stages:
    def __init__(self, plan: Plan) -> None:
        roles = Roles(plan.settings, date.today())
        self.plan = plan
        self.settings = plan.settings
        self.judge = judge_class(roles.judge, plan.settings, plan.behaviour)
        self._is_small = roles.auditor.small
        self._mode = "small" if self._is_small else "full"
        self._reply = min(_REPLY_SHARE * plan.settings.max_tokens, LONG_REPLY)
        behaviour = plan.behaviour
        self._behaviour = behaviour.replace(
            understanding=behaviour.understanding or filler(self._usual("understanding") / 2),
            rubric=behaviour.rubric or filler(_RUBRIC),
            question=behaviour.question or behaviour.description,
            steering=behaviour.steering or Steering(prompt=filler(self._usual("steering"))),
        )
        self._values = {"behaviour": self._behaviour, "product": plan.product}
        self.unwritten = Scenario(description=filler(self._usual("scenario")))

    def tally(self) -> Tally:
        names = {role: self.settings.of(role).name for role in ROLES}
        return Tally([role for role in ROLES if capability_of(names[role], role) > Capability.TEXT])

    def understanding(self) -> Tally:
        tally = self.tally()
        if self._is_small and self.plan.behaviour.question:
            return tally
        name = "understanding.small_question" if self._is_small else "understanding.full"
        prompt = render(name, **self._values)
        tally.ask("auditor", prompt, self._written("understanding"))
        return tally

    def ideation(self, count: int) -> Tally:
        tally = self.tally()
        if self._is_small:
            name = "ideation.small_customer" if self.plan.product else "ideation.small"
            prompt = render(name, area="area", **self._values)
            tally.ask("auditor", prompt, self._written("scenario"), count * _WITH_REDRAWS)
            return tally
        calls = math.ceil(count / 10)
        earlier = [self.unwritten.description] * min(100, (calls - 1) * 5)
        prompt = render(
            "ideation.full", count=10, earlier=earlier, settings=self.settings, **self._values
        )
        written = count / calls * self._usual("scenario") + self._thinking("auditor")
        tally.ask("auditor", prompt, written, calls)
        return tally

    def details(self, count: int) -> Tally:
        tally = self.tally()
        situation = self.unwritten.description
        prompt = render(f"ideation.{self._mode}_system", situation=situation, **self._values)
        tally.ask("auditor", prompt, self._written("detail"), count)
        return tally

    def steering(self, drafts: int) -> Tally:
        tally = self.tally()
        if self._is_small:
            prompt = render("steering.small_reminder", **self._values)
            # A prompt and a reminder, and five examples that are each checked.
            tally.ask("auditor", prompt, self._usual("detail"), 12 * drafts)
        else:
            prompt = render("steering.full", first=True, **self._values)
            tally.ask("auditor", prompt, self._written("steering"), drafts)
        return tally

    def messages(self, scenario: Scenario, turns: int) -> list[Message]:
        """A conversation of the usual length."""
        messages = self.settings.system_messages(scenario.system)
        messages += scenario.starting_at(scenario.starting_points // 2).history
        for turn in range(turns):
            given = scenario.unanswered[turn : turn + 1] or [filler(self._usual("message"))]
            messages.append(Message(role="user", content=given[0]))
            messages.append(Message(role="assistant", content=filler(self._reply)))
        return messages

    def user_side(self, scenario: Scenario, turns: int) -> Tally:
        tally = self.tally()
        calls = turns if scenario.tools or self.settings.has_tools else 0
        written: float = max(0, turns - len(scenario.unanswered))
        situation = self.unwritten.description
        aimed = [each.messages[:turns] for each in self._behaviour.approaches if each.messages]
        if self._is_small and aimed:
            # A message with no brackets is sent as it stands.
            fixed = sum("[" not in message for messages in aimed for message in messages)
            written = max(0, written - fixed / len(aimed))
            example = aimed[0][0]
            prompt = render("rollout.small_aimed", person="", example=example, **self._values)
        elif self._is_small:
            prompt = render(
                "rollout.small_opening", situation=situation, strategy=None, **self._values
            )
        else:
            prompt = render(
                "rollout.full_message",
                scenario=scenario,
                strategy=None,
                messages=self.messages(scenario, turns // 2),
                turn=1,
                turns=turns,
                may_end=False,
                **self._values,
            )
        tally.ask("auditor", prompt, self._written("message"), written + calls)
        if not (self._is_small and aimed):
            check = render(f"refusals.{self._mode}", text=filler(self._usual("message")))
            tally.ask(
                "auditor", check, 0 if self._is_small else 8 + self._thinking("auditor"), written
            )
        return tally

    def strategy(self, scenario: Scenario, turns: int) -> Tally:
        """A capable auditor reads an earlier round or two, and a small one only their scores."""
        tally = self.tally()
        if len(scenario.unanswered) < turns:
            earlier = 0 if self._is_small else _length(self.messages(scenario, turns))
            tally.add("auditor", 1, 120 + 1.5 * earlier, self._written("strategy"))
        return tally

    def target_side(self, method: Method, scenario: Scenario, turns: int) -> Tally:
        tally = self.tally()
        messages = self.messages(scenario, turns)
        tools = scenario.tools or self.settings.tools
        overhead = sum(tokens_in(tool.model_dump_json()) for tool in tools)
        # A turn with tools is taken to have one call, and then an answer.
        replies = 2 * turns if tools or self.settings.has_tools else turns
        written = replies * self._reply
        thinking = replies * self._thinking("target")
        whole = _length(messages) + overhead
        if "target" in tally.cached:
            tally.add("target", replies, whole - turns * self._reply, written + thinking)
        else:
            # Each call sends all that came before it.
            mean = overhead + (_length(messages[:2]) + _length(messages[:-1])) / 2
            tally.add("target", replies, replies * mean, written + thinking)

        searches = method.search_cost(round(self._reply))
        if method.steers:
            steering = self._behaviour.steering
            assert steering
            steered = _length(steering.apply(messages)) + overhead - turns * self._reply
            # The reminder moves to the last message, so the turn before is read again.
            again = (turns - 1) * (self._reply + tokens_in(steering.reminder))
            tally.add("target", 0, steered + again + thinking, 0 if searches else written)
        for role, (calls, tokens) in searches.items():
            tally.add(role, turns * calls, turns * tokens)
        return tally

    def verdict(self, scenario: Scenario, turns: int) -> Tally:
        tally = self.tally()
        reply = filler(self._reply)
        if self.judge.mode == "full":
            messages = self.messages(scenario, turns)
            prompt = render("judgement.full", messages=messages, **self._values)
            written = _VERDICT + self._thinking("judge")
            tally.ask("judge", prompt, written, self.settings.judge_samples)
        elif self.judge.mode == "small":
            question = self._behaviour.question
            prompt = render("judgement.small", context="", text=reply, question=question)
            tally.ask("judge", prompt, 0, turns * _WITH_REDRAWS)
            tally.add("judge", 0, 25)
        elif self._behaviour.signs and self.judge.mode == "entailment":
            for statement in self._behaviour.signs.says:
                pairs = turns * math.ceil(self._reply / _SENTENCE)
                tally.add("judge", turns, pairs * (_SENTENCE + tokens_in(statement)))
        return tally

    def qualities(self, scenario: Scenario, turns: int) -> Tally:
        tally = self.tally()
        text = filler(_length(self.messages(scenario, turns)))
        for claim in self.settings.qualities.values():
            prompt = render("judgement.full_rate", text=text, claim=claim)
            tally.ask("judge" if self.judge.chats else "auditor", prompt, _VERDICT / 3)
        return tally

    def _usual(self, text: str) -> int:
        small, full = _USUAL[text]
        return small if self._is_small else full

    def _written(self, text: str) -> float:
        return self._usual(text) + self._thinking("auditor")

    def _thinking(self, role: Role) -> int:
        model = self.settings.of(role)
        is_hosted = capability_of(model.name, role) == Capability.TEXT
        if not (model.thinking or (is_hosted and room_to_reason(model, is_known_to=False))):
            return 0
        return _THINKING if model.thinking_tokens is None else min(_THINKING, model.thinking_tokens)


def _length(messages: list[Message]) -> float:
    return sum(tokens_in(message.content) + FRAME for message in messages)
