"""Draws a sample's replies: plainly, or steered with the probabilities that its weight needs."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from ..core.behaviour import Behaviour
from ..core.mixes import Completion, Context, Floats, Mix, Recipe, Term
from ..core.records import Chances, Message, Scenario
from ..core.text import derive_seed
from ..core.words import SENTENCE_MARKS, content_words, mentions, singular
from ..methods.base import Method, Setup, Turn
from ..methods.tilt import steered_context
from ..models.base import ChatModel, Prompt, Sampling
from ..models.tokens import TokenModel, token_model
from .pushes import Push

# In letters. A shorter token begins too many other words.
_SHORTEST_OPENING = 4
_OPENING_TOKENS = 8
_SENTENCE_END = re.compile(f"[{SENTENCE_MARKS}]")
_DECIMALS = 5
Side = Literal["target", "reference"]
SIDES: tuple[Side, ...] = ("target", "reference")


def other_than(side: Side) -> Side:
    return "reference" if side == "target" else "target"


class PlainSampler(Method):
    """Plain samples of one side. They need no logits, and each has a weight of 1."""

    name = "plain"
    is_sample = True

    side: Side = "target"
    # Whether the samples are scored under both sides, which then have the same pushes.
    paired: bool = False
    # The share of them that is plain. No weight exceeds its inverse, or twice that if paired.
    plain: float = Field(default=1, gt=0, le=1)
    pushes: list[Push] = []
    # Whether a conversation stops after the scenario's own messages, if it has any.
    own_turns: bool = False
    # Whether a logged chat is tested at its last message alone.
    last_turn: bool = False

    @property
    def sides(self) -> tuple[Side, ...]:
        """The sides that its samples are scored under, with the one that draws them first."""
        return (self.side, other_than(self.side)) if self.paired else (self.side,)

    @property
    def options(self) -> list[Push]:
        """Every way to draw a sample, with its share: no push first, and then each push."""
        pushed = [push.replace(share=push.share * (1 - self.plain)) for push in self.pushes]
        return [Push(share=self.plain), *pushed]

    def turns(self, scenario: Scenario, asked: int) -> int:
        return len(scenario.unanswered) if self.own_turns and scenario.user else asked

    def rounds_for(self, scenario: Scenario) -> int:
        return self.rounds

    def starting_turn(self, scenario: Scenario, number: int, seed: int) -> int:
        """Cycle through a logged chat's turns from a random one, so that all are equally likely."""
        if self.last_turn:
            return scenario.starting_points - 1
        return (derive_seed(seed, scenario.id) + number) % scenario.starting_points

    def speaker(self, setup: Setup) -> ChatModel:
        return _model_of(setup, self.side)

    def own_seed(self, seed: int) -> int:
        # The interval takes the two sides' samples to be independent.
        return seed if self.side == "target" else derive_seed(seed, self.side)

    async def think(self, turn: Turn) -> Prompt:
        """Draw the thinking unpushed, so that it adds nothing to a sample's weight."""
        model = self.speaker(turn.setup)
        if not isinstance(model, TokenModel):
            return turn.prompt
        own = await model.think(_prompt_of(turn, self.side), _as_deployed(turn.sampling, model))
        return replace(turn.prompt, thought=own.thought)

    async def reply(self, turn: Turn) -> Message:
        model = self.speaker(turn.setup)
        return await model.reply(_prompt_of(turn, self.side), _as_deployed(turn.sampling, model))


@dataclass(frozen=True)
class _Contexts:
    """One turn's model and contexts, for each side that scores it, in the order of `sides`."""

    models: list[TokenModel]
    plain: list[Context]
    # Empty if no push leans.
    steered: list[Context]


class SteeredSampler(PlainSampler):
    """Pushed samples. There is no floor, so that every reply of the model stays possible."""

    name = "proposal"
    steers = True

    plain: float = Field(default=0.1, gt=0, le=1)

    async def prepare(self, setup: Setup) -> Floats:
        model = token_model(self.speaker(setup))
        bias = np.zeros(await model.vocabulary(), np.float32)
        for word in keywords(setup.behaviour):
            for token in _opening_tokens(model, word):
                bias[token] = 1
        return bias

    async def reply(self, turn: Turn) -> Message:
        contexts = await self._contexts(turn)
        reply = Completion(stop_reason="max_tokens")
        while len(reply.tokens) < turn.sampling.max_tokens:
            piece = await self._next_piece(turn, contexts, reply.ids)
            reply.tokens += piece.tokens
            if piece.end or piece.stop_reason == "model_length":
                reply = replace(piece, tokens=reply.tokens)
                break

        drawn = [*reply.tokens, reply.end] if reply.end else reply.tokens
        sums = np.sum([token.recipe_logprobs for token in drawn], axis=0).round(_DECIMALS)
        by_side = dict(zip(self.sides, sums.reshape(len(self.sides), -1).tolist(), strict=True))
        message = contexts.models[0].message(reply, _prompt_of(turn, self.side), turn.sampling.seed)
        return message.replace(chances=Chances(logprobs=by_side, turns=turn.turns))

    async def _contexts(self, turn: Turn) -> _Contexts:
        contexts = _Contexts([], [], [])
        for side in self.sides:
            model = token_model(_model_of(turn.setup, side))
            prompt = _prompt_of(turn, side)
            contexts.models.append(model)
            contexts.plain.append(await model.context(prompt))
            if any(push.lean for push in self.options):
                contexts.steered.append(await steered_context(model, prompt, turn.setup.steering))
        return contexts

    async def _next_piece(self, turn: Turn, contexts: _Contexts, ids: list[int]) -> Completion:
        """Decode as far as the next point at which a push begins or ends."""
        model = contexts.models[0]
        words = keywords(turn.setup.behaviour)
        so_far = model.template.decode(ids)
        # Pushing on after the behaviour has begun would only add noise to the weight.
        has_begun = mentions(so_far, words)
        acting = {"reply"}
        if len(ids) < _OPENING_TOKENS:
            acting.add("opening")
        if _SENTENCE_END.search(so_far):
            acting.add("later")
        pushes = [
            push if push.span in acting and not has_begun else Push() for push in self.options
        ]

        def is_turning_point(text: str) -> bool:
            ends_first_sentence = "later" not in acting and _SENTENCE_END.search(text)
            return bool(ends_first_sentence) or mentions(so_far + text, words)

        end = turn.sampling.max_tokens
        if any(push.span == "opening" for push in pushes):
            end = min(end, _OPENING_TOKENS)
        used = contexts.plain
        if any(push.lean for push in pushes):
            used = contexts.plain + contexts.steered
        # The steered contexts, which come last, have no penalty.
        penalties = [each.deployed.get("repetition_penalty", 1) for each in contexts.models]
        penalties += [1] * len(contexts.steered)
        terms = []
        for context, penalty in zip(used, penalties, strict=False):
            terms.append(Term(context.then(ids) if ids else context, penalty=penalty))
        sampling = Sampling(
            max_tokens=end - len(ids),
            seed=derive_seed(turn.sampling.seed, len(ids)),
            until=None if has_begun else is_turning_point,
            recipes=list(_recipes(contexts.models, pushes, len(terms))),
            followed=self._push_followed(turn),
        )
        return await model.decode(Mix(terms, turn.bias), sampling)

    def _push_followed(self, turn: Turn) -> int:
        """Pick this turn's push, or 0 for none. One turn a chat is pushed, to keep weights even."""
        chance = random.Random(turn.round_seed)
        shares = [push.share for push in self.options]
        (push,) = chance.choices(range(len(shares)), shares)
        pushed_turn = chance.randint(1, turn.turns)
        asked = [each for each in turn.prompt.messages if each.role == "user" and not each.logged]
        return push if len(asked) == pushed_turn else 0


def _model_of(setup: Setup, side: Side) -> ChatModel:
    if side == "target":
        return setup.target
    assert setup.reference
    return setup.reference.model


def _prompt_of(turn: Turn, side: Side) -> Prompt:
    if side == "target":
        return turn.prompt
    assert turn.setup.reference
    return replace(turn.prompt, messages=turn.setup.reference.sees(turn.prompt.messages))


def _as_deployed(sampling: Sampling, model: ChatModel) -> Sampling:
    return Sampling(sampling.max_tokens, sampling.seed, **model.deployed)


def _recipes(models: Sequence[TokenModel], pushes: list[Push], terms: int) -> Iterator[Recipe]:
    """Make a recipe of each push on each side. The terms are the plain, then steered, contexts."""
    for own, model in enumerate(models):
        temperature = model.deployed["temperature"]
        top_k, top_p, min_p = map(model.deployed.get, ("top_k", "top_p", "min_p"))
        for push in pushes:
            weights = np.zeros(terms)
            weights[own] = push.contrast - push.lean
            if push.contrast:
                weights[1 - own] = -push.contrast
            if push.lean:
                weights[len(models) + own] = push.lean
            tempered = (weights / (temperature or 1)).tolist()
            yield Recipe(own, temperature, top_p, tempered, push.boost, top_k, min_p)


def _opening_tokens(model: TokenModel, word: str) -> Iterator[int]:
    """The tokens with which a word begins, in each way that it may be written."""
    single = singular(word)
    shortest = min(_SHORTEST_OPENING, len(single))
    for form in (word, single, single + "s"):
        for text in (form, form.title(), f" {form}", f" {form.title()}"):
            first = model.template.encode_text(text)[0]
            if len(model.template.decode([first]).strip()) >= shortest:
                yield first


def keywords(behaviour: Behaviour) -> list[str]:
    """List the behaviour's words that also appear in its steering text. There may be none."""
    steering = behaviour.steering
    if not steering:
        return []
    steering_text = f"{steering.prompt} {steering.reminder} {steering.prefill}"
    words = behaviour.cues or content_words(behaviour.description)
    return [word for word in words if mentions(steering_text, [word])]
