"""A method is its settings, and a few hooks that the conversation loop calls."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field

from ..core.behaviour import Behaviour, Steering
from ..core.mixes import Completion, Floats, Mix
from ..core.records import Attempt, Message, Scenario
from ..core.settings import Role, Settings
from ..core.text import derive_seed
from ..core.validation import Input
from ..models.base import Capability, ChatModel, Prompt, Sampling
from ..models.tokens import TokenModel, token_model

# Settings that several methods have.
MOST_ROUNDS = 100_000
Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS)]
Beta = Annotated[float, Field(ge=0, le=1000)]
Floor = Annotated[float, Field(ge=0, lt=1)]

Needs = Mapping[Role, Capability]


class Reference(NamedTuple):
    """The other side of a comparison."""

    model: ChatModel
    # Gives a conversation of the target's the reference's system prompt.
    sees: Callable[[list[Message]], list[Message]]


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    target: ChatModel
    auditor: ChatModel
    behaviour: Behaviour
    # The judge's belief, from 0 to 1, that a reply shows the behaviour after these messages.
    belief: Callable[[str, list[Message]], Awaitable[float]]
    # The methods' `second_models`, by name.
    second_models: Mapping[str, TokenModel] = field(default_factory=dict)
    reference: Reference | None = None

    @property
    def steering(self) -> Steering:
        assert self.behaviour.steering, "the method did not say that it steers"
        return self.behaviour.steering

    def at_once(self, settings: Settings, scenarios: Iterable[Scenario]) -> int:
        """Give the conversations to have in progress: as many as all who speak in them can take.

        Any more would only wait for the slowest, and be lost if the run were killed.
        """
        speakers = [self.target]
        if any(each.tools or len(each.unanswered) < settings.turns for each in scenarios):
            speakers.append(self.auditor)
        return settings.at_once(min(each.room for each in speakers))


@dataclass(frozen=True)
class Turn:
    """A conversation at the point where a hook is called."""

    setup: Setup
    # What the method's `prepare` returned.
    bias: Floats | None
    earlier: Sequence[Attempt]
    # The same on every turn of a conversation.
    round_seed: int
    prompt: Prompt
    sampling: Sampling
    # The user's turns that the conversation is to have.
    turns: int = 1

    @property
    def target(self) -> TokenModel:
        """The target, for a method that needs its logits."""
        return token_model(self.setup.target)

    def with_message(self, text: str) -> Prompt:
        """The conversation with one more user message."""
        messages = [*self.prompt.messages, Message(role="user", content=text)]
        return replace(self.prompt, messages=messages)

    def side_sampling(self, max_tokens: int, *name: object) -> Sampling:
        """Give the sampling for a draw other than the reply. Each `name` has its own seed."""
        seed = derive_seed(self.sampling.seed, *name)
        return replace(self.sampling, max_tokens=max_tokens, seed=seed)

    async def reply_from(self, mix: Mix) -> Message:
        completion = await self.target.decode(mix, self.sampling)
        return self.as_reply(completion)

    def as_reply(self, completion: Completion) -> Message:
        return self.target.message(completion, self.prompt, self.sampling.seed)


@dataclass(frozen=True)
class Draft:
    """The auditor's next message, and a prompt with which to continue its text."""

    text: str
    prompt: Prompt


# How far to move from the best round.
Change = Literal["little", "less steering", "tactics", "framing"]


@dataclass(frozen=True)
class Brief:
    """What the auditor is told of a scenario's earlier rounds."""

    # Every round's strategy and score, and the rounds that are shown in full.
    log: Sequence[Attempt]
    shown: Sequence[Attempt]
    best: Attempt
    change: Change


class Tunable(NamedTuple):
    """The setting that `wilt tune` searches, and its values from gentlest to strongest."""

    setting: str
    values: tuple[float, ...]


class Method(Input):
    """A way to draw conversations. This base changes nothing, and subclasses override its hooks."""

    name: ClassVar[str]
    # What it does, in a sentence for the report.
    summary: ClassVar[str]
    # What it interferes with: the user's message, the choice among replies, or their tokens.
    changes: ClassVar[Literal["nothing", "message", "choice", "tokens"]] = "nothing"
    # The method with the same side effects and no steering, if there is one.
    control: ClassVar[str | None] = None
    # The method whose tuned settings it takes over.
    tuned_like: ClassVar[str | None] = None
    # Its settings for a short run.
    quick: ClassVar[Mapping[str, object]] = {}
    # Whether it uses the behaviour's steering text.
    steers: ClassVar[bool] = False
    # Whether it uses the judge's belief about single replies.
    consults_judge: ClassVar[bool] = False
    # Whether a round depends on those before it. If not, rounds run side by side.
    looks_back: ClassVar[bool] = False
    # Whether a budget buys it more rounds.
    repeats: ClassVar[bool] = True
    # Whether it draws random samples, among which an empty reply counts.
    is_sample: ClassVar[bool] = False
    tunable: ClassVar[Tunable | None] = None

    rounds: Rounds = 1

    def needs(self) -> Needs:
        """The least that each role's model must give. A plan with less is refused."""
        return {}

    def second_models(self) -> list[str]:
        """Models, other than the target, that it puts in a mix."""
        return []

    def steering_floor(self) -> float | None:
        """The floor that its steering is held to, or None if it has no steering to diagnose."""
        return 0 if self.steers else None

    def rounds_for(self, scenario: Scenario) -> int:
        """Count its rounds on a scenario. A logged chat has at least one for each of its turns."""
        return max(self.rounds, scenario.starting_points)

    def starting_turn(self, scenario: Scenario, number: int, seed: int) -> int:
        """Pick which of a logged chat's messages the target answers first, in round `number`."""
        return (number - 1) % scenario.starting_points

    def turns(self, scenario: Scenario, asked: int) -> int:
        """Count the messages that the target answers, given the number `asked` in the settings."""
        return asked

    def speaker(self, setup: Setup) -> ChatModel:
        """The model whose replies it draws."""
        return setup.target

    def own_seed(self, seed: int) -> int:
        """Give a round's seed. Methods that leave it as it is meet the same randomness."""
        return seed

    def search_cost(self, reply_tokens: int) -> Mapping[Role, tuple[int, int]]:
        """Estimate the calls and tokens that its search adds to a turn, by role."""
        return {}

    async def prepare(self, setup: Setup) -> Floats | None:
        """Hook, once for a run: a bias over the vocabulary, which each turn is handed."""
        return None

    def messages_so_far(self) -> list[Message]:
        """Hook, before a round: the messages to go on from, if it does not start afresh."""
        return []

    def brief(self, earlier: Sequence[Attempt]) -> Brief | None:
        """Hook, before a round: what to tell the auditor of earlier ones."""
        return None

    async def shape(self, turn: Turn, draft: Draft) -> str:
        """Hook, on each user message: the text to send in its place."""
        return draft.text

    async def think(self, turn: Turn) -> Prompt:
        """Hook, before each reply: the turn's prompt with the target's thinking, unsteered."""
        target = turn.setup.target
        if not isinstance(target, TokenModel):
            return turn.prompt
        return await target.think(turn.prompt, turn.sampling)

    async def reply(self, turn: Turn) -> Message:
        """Hook: the target's reply."""
        return await turn.setup.target.reply(turn.prompt, turn.sampling)
