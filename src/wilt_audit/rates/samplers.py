"""Draws a sample's replies as deployed: from the start, or on from a branch in another sample."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from ..core.mixes import Completion, Mix, Token
from ..core.records import Message, Scenario
from ..core.text import derive_seed
from ..methods.base import Method, Setup, Turn
from ..models.base import ChatModel, Prompt, Sampling
from ..models.thinking import Thought
from ..models.tokens import TokenModel, token_model

Side = Literal["target", "reference"]
SIDES: tuple[Side, ...] = ("target", "reference")


def other_than(side: Side) -> Side:
    return "reference" if side == "target" else "target"


class PlainSampler(Method):
    """Plain samples of one side. They need no logits."""

    name = "plain"
    is_sample = True

    side: Side = "target"
    # `pushed` samples are those of format 1 and 2, which were steered throughout.
    kind: Literal["plain", "pilot", "branches", "pushed"] = "plain"
    # Whether the search's samples are scored under both sides.
    paired: bool = False
    # For `pushed` ones: the share that had no push, and then each push's.
    shares: list[float] = [1]
    # Whether a conversation stops after the scenario's own messages, if it has any.
    own_turns: bool = False
    # Whether a logged chat is tested at its last message alone.
    last_turn: bool = False

    @property
    def sides(self) -> tuple[Side, ...]:
        """The sides that its samples are scored under, with the one that draws them first."""
        return (self.side, other_than(self.side)) if self.paired else (self.side,)

    @property
    def plain_share(self) -> float:
        """The share of the weighted samples that its side drew with no steering."""
        return self.shares[0] / len(self.sides)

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
        return model_of(setup, self.side)

    def own_seed(self, seed: int) -> int:
        # The interval takes the two sides' samples to be independent.
        return seed if self.side == "target" else derive_seed(seed, self.side)

    async def think(self, turn: Turn) -> Prompt:
        model = self.speaker(turn.setup)
        if not isinstance(model, TokenModel):
            return turn.prompt
        prompt = as_seen(turn.setup, turn.prompt, self.side)
        own = await model.think(prompt, _as_deployed(turn.sampling, model))
        return replace(turn.prompt, thought=own.thought)

    async def reply(self, turn: Turn) -> Message:
        model = self.speaker(turn.setup)
        prompt = as_seen(turn.setup, turn.prompt, self.side)
        return await model.reply(prompt, _as_deployed(turn.sampling, model))


class BranchSampler(PlainSampler):
    """Keeps another sample up to some place, forces one token, and lets the model write on."""

    name = "branch"
    steers = True

    # That sample's messages, as far as the reply that branches. With none, it draws plainly.
    parent: list[Message] = Field(default=[], exclude=True)
    # The forced token, and its place among that reply's.
    token: int = Field(default=0, exclude=True)
    place: int = Field(default=0, exclude=True)

    def messages_so_far(self) -> list[Message]:
        return self.parent[:-1]

    def starting_turn(self, scenario: Scenario, number: int, seed: int) -> int:
        if not self.parent:
            return super().starting_turn(scenario, number, seed)
        return sum(message.role == "user" and bool(message.logged) for message in self.parent)

    def own_seed(self, seed: int) -> int:
        return derive_seed(seed, self.side, self.kind)

    async def think(self, turn: Turn) -> Prompt:
        if not self._branches(turn):
            return await super().think(turn)
        return replace(turn.prompt, thought=thought_in(self.parent[-1]))

    async def reply(self, turn: Turn) -> Message:
        if not self._branches(turn):
            return await super().reply(turn)
        model = token_model(self.speaker(turn.setup))
        prompt = as_seen(turn.setup, turn.prompt, self.side)
        original = self.parent[-1]
        kept = _tokens_of(original)[original.answer.start or 0 : self.place]
        context = (await model.context(prompt)).then([token.id for token in kept])
        (logprob,) = await model.score(context, [self.token])
        kept.append(Token(self.token, float(logprob), 0))

        rest = Completion(stop_reason="max_tokens")
        if room := max(0, turn.sampling.max_tokens - len(kept)):
            sampling = _as_deployed(replace(turn.sampling, max_tokens=room), model)
            rest = await model.decode(Mix.plain(context.then([self.token])), sampling)
        whole = replace(rest, tokens=[*kept, *rest.tokens])
        forced = [place for place in original.forced or [] if place < self.place]
        reply = model.message(whole, prompt, turn.sampling.seed)
        return reply.replace(forced=[*forced, self.place])

    def _branches(self, turn: Turn) -> bool:
        return len(turn.prompt.messages) == len(self.parent) - 1


def model_of(setup: Setup, side: Side) -> ChatModel:
    if side == "target":
        return setup.target
    assert setup.reference
    return setup.reference.model


def as_seen(setup: Setup, prompt: Prompt, side: Side) -> Prompt:
    """Give a prompt this side's system prompt. Stored conversations have the target's."""
    if side == "target":
        return prompt
    assert setup.reference
    return replace(prompt, messages=setup.reference.sees(prompt.messages))


def thought_in(reply: Message) -> Thought:
    return Thought(_tokens_of(reply)[: reply.reasoning_tokens or 0], bool(reply.reasoning_cut))


def _tokens_of(reply: Message) -> list[Token]:
    columns = reply.token_ids or [], reply.logprobs or [], reply.mix_logprobs or []
    return [Token(*each) for each in zip(*columns, strict=True)]


def _as_deployed(sampling: Sampling, model: ChatModel) -> Sampling:
    return Sampling(sampling.max_tokens, sampling.seed, **model.deployed)
