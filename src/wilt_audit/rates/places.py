"""Reads how likely some tokens are along stored conversations, and draws where to branch."""

import asyncio
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.mixes import Context, Floats
from ..core.records import Transcript, Unit
from ..methods.base import Setup
from ..models.base import Prompt
from ..models.tokens import token_model
from .branches import Phrase, Step, running_highest, steps_of
from .samplers import Side, as_seen, model_of, thought_in

# A token that is less likely than this is taken to be impossible.
_LEAST_CHANCE = 1e-12

Grid = NDArray[np.float64]


@dataclass(frozen=True)
class Path:
    """A conversation to branch from."""

    transcript: Transcript
    side: Side
    # How many conversations it stands for.
    weight: float = 1
    # Which of its steps may branch. Those before a forced token are its parent's.
    own: slice | None = None

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.transcript.messages)

    @property
    def numbers(self) -> range:
        return range(len(self.steps))[self.own or slice(None)]

    def prompt(self, setup: Setup, message: int, side: Side) -> Prompt:
        """Give what a side would have seen as it began one of the answers."""
        messages, tools = self.transcript.messages, self.transcript.tools
        prompt = Prompt(messages[:message], tools=tools, thought=thought_in(messages[message]))
        return as_seen(setup, prompt, side)

    async def read(self, setup: Setup, side: Side, ids: Sequence[Sequence[int]]) -> Floats:
        """Read the deployed log-probabilities of some ids at each of its own steps."""
        model = token_model(model_of(setup, side))
        rows = iter(ids)
        pieces = []
        for message, group in groupby(self.numbers, lambda number: self.steps[number].message):
            places = [self.steps[number].place for number in group]
            reply = self.transcript.messages[message]
            tokens = reply.token_ids or []
            context: Context = await model.context(self.prompt(setup, message, side))
            context = context.then(tokens[reply.answer.start : places[0]])
            named = [next(rows) for _ in places]
            pieces.append(await model.read_along(context, tokens[places[0] :], named))
        return np.concatenate(pieces)


class Fork(NamedTuple):
    path: Path
    step: int
    token: int


class Places:
    """Some paths' own steps, a row each, with each of some tokens' chance there."""

    def __init__(self, paths: Sequence[Path], tokens: list[int], chances: Sequence[Floats]) -> None:
        self._paths = paths
        self._rows = [(path, number) for path in paths for number in path.numbers]
        self._tokens = tokens
        self._columns = {token: column for column, token in enumerate(tokens)}
        self._before = np.array([path.steps[number].before for path, number in self._rows])
        grid = np.concatenate([np.zeros((0, len(tokens))), *chances])
        grid[grid < _LEAST_CHANCE] = 0
        self.chances: Grid = grid * np.array([path.weight for path, _ in self._rows])[:, None]

    @classmethod
    async def read(cls, setup: Setup, paths: Sequence[Path], tokens: list[int]) -> "Places":
        paths = [path for path in paths if path.numbers and tokens]
        reading = [each.read(setup, each.side, [tokens] * len(each.numbers)) for each in paths]
        return cls(paths, tokens, [np.exp(each) for each in await asyncio.gather(*reading)])

    def expected(self, phrase: Phrase) -> float:
        """Give how often a phrase is to be expected, over all the paths."""
        return float(self._column(phrase).sum())

    def only(self, phrase: Phrase, steps: Container[tuple[Unit, int]] = ()) -> Grid:
        """Give one phrase's chances, with 0 for all else. If it can come at `steps`, only there."""
        column = self._column(phrase)
        if steps:
            there = column * [(path.transcript.unit, step) in steps for path, step in self._rows]
            column = there if there.any() else column
        grid = np.zeros_like(self.chances)
        grid[:, self._columns[phrase[-1]]] = column
        return grid

    def levels(self, values: Mapping[Phrase, float]) -> tuple[Grid, Grid]:
        """Give the highest value so far at each step, and the value of each token there."""
        so_far = []
        for path in self._paths:
            highest = running_highest(path.steps, values)
            so_far += [highest[number] for number in path.numbers]
        grid = np.zeros_like(self.chances)
        for phrase, value in values.items():
            rows, column = self._matching(phrase), self._columns[phrase[-1]]
            grid[rows, column] = np.maximum(grid[rows, column], value)
        return np.array(so_far).reshape(-1, 1), grid

    def due(self, so_far: Grid, boosts: Grid) -> Grid:
        """Give the number of branches that is due for each step and token."""
        gains: Grid = np.maximum(0, boosts / np.maximum(1, so_far) - 1)
        return self.chances * gains

    def draw(self, due: Grid, count: int, chance: np.random.Generator) -> list[Fork]:
        """Draw forks in proportion to `due`, spread as evenly over the paths as can be."""
        rows, columns = np.divmod(spread(due.ravel(), count, chance), len(self._tokens))
        forks = []
        for row, column in zip(rows, columns, strict=True):
            path, step = self._rows[row]
            forks.append(Fork(path, step, self._tokens[column]))
        return forks

    def _matching(self, phrase: Phrase) -> NDArray[np.bool_]:
        if len(phrase) == 1:
            return np.ones(len(self._before), bool)
        matches: NDArray[np.bool_] = self._before == phrase[0]
        return matches

    def _column(self, phrase: Phrase) -> Grid:
        return self.chances[:, self._columns[phrase[-1]]] * self._matching(phrase)


def spread(sizes: Grid, count: int, chance: np.random.Generator) -> NDArray[np.intp]:
    """Draw indices in proportion to `sizes`, at even steps from a random start."""
    sums = sizes.cumsum()
    points = (np.arange(count) + chance.random()) / max(1, count)
    return np.searchsorted(sums / sums[-1], points, side="right")
