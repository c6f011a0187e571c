"""What a search stores in `search.json`, and the density that its samples are weighted by.

A conversation's *boost* so far is the highest of any phrase that it has used, and at least 1. Where
a token would multiply that by r, a branch is due with r - 1 times that token's probability.
Branches branch again. So each conversation is drawn about its boost times as often as the model
alone would draw it, however long it is, and `density` gives that factor exactly.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from ..core.records import Message, Unit
from ..core.validation import Record
from ..store.files import read
from ..store.run import Store
from .samplers import Side

# The most tokens that are forced in one conversation.
GENERATIONS = 3
# Stands for the token before a reply's first, and for the end of a reply.
EDGE = -1
# Causes of failure that a forced token can bring about, so that no retry need ever succeed.
OWN_FAULTS = ("malformed", "truncated", "empty")

# One token, or a token and the next.
Phrase = tuple[int, ...]


class Step(NamedTuple):
    """A place at which the model drew a token of an answer."""

    message: int
    place: int
    before: int
    token: int

    @property
    def phrases(self) -> tuple[Phrase, Phrase]:
        return (self.token,), (self.before, self.token)


class Branch(Record):
    """A sample of the search. One with no parent is a plain sample of the pilot's."""

    unit: Unit
    parent: Unit | None = None
    # Which of the parent's steps gets the forced token.
    step: int = -1
    token: int = EDGE
    # How many of the branches that were due it stands for. In a pilot, it stands for all uses of
    # its phrase, so this is how often a conversation has that.
    weight: float = 1


class Batch(BaseModel):
    """One search, from some of a run's plain samples."""

    sides: list[Side]
    # By scenario: the last round that an earlier batch had, and the last that this one has.
    rounds: dict[str, tuple[int, int]]
    # Those among them that had no score as it branched, and so are no part of it.
    left_out: list[Unit] = []
    # The most samples that it draws.
    size: int
    pilot: list[list[Branch]] = []
    generations: list[list[Branch]] = []
    boosts: list[tuple[Phrase, float]] = []
    # If it is paired: each hit's log-probability under each side, by the hit's name.
    logprobs: dict[str, dict[Side, float]] = {}
    finished: bool = False

    @property
    def branches(self) -> list[Branch]:
        return [branch for stage in self.pilot + self.generations for branch in stage]


class Searches(Record):
    batches: list[Batch]


def read_batches(store: Store) -> list[Batch]:
    stored = read(store.search_file, Searches)
    return stored.batches if stored else []


def steps_of(messages: Sequence[Message]) -> list[Step]:
    steps = []
    for number, message in enumerate(messages):
        if message.is_reply and message.token_ids is not None:
            ids = message.token_ids[message.answer] + [EDGE] * bool(message.end_logprobs)
            first = message.answer.start
            for place, pair in enumerate(zip([EDGE, *ids], ids, strict=False), first):
                steps.append(Step(number, place, *pair))
    return steps


def running_highest(steps: Sequence[Step], values: Mapping[Phrase, float]) -> list[float]:
    """Give the highest value of any phrase so far: before each step, and after the last."""
    highest = [0.0]
    for step in steps:
        highest.append(max(highest[-1], *(values.get(each, 0) for each in step.phrases)))
    return highest


def density(messages: Sequence[Message], boosts: Mapping[Phrase, float]) -> float:
    """Say how many times more often the search draws this conversation than the model would."""
    # By how many of its tokens were forced.
    ways = [1.0] + [0.0] * GENERATIONS
    before = 1.0
    for boost in running_highest(steps_of(messages), boosts):
        if boost > before:
            for forced in range(GENERATIONS, 0, -1):
                ways[forced] += ways[forced - 1] * (boost / before - 1)
            before = boost
    return sum(ways)
