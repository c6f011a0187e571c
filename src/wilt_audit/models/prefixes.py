"""Counts tokens as a perfect cache would, so that the count owes nothing to the real one."""

from bisect import bisect_left
from collections.abc import Sequence
from os.path import commonprefix


class SeenPrefixes:
    """In whatever order sequences are added, their new tokens add up to the same."""

    def __init__(self) -> None:
        # Sorted, so that a sequence shares the most with one of its neighbours.
        self._sequences: list[tuple[int, ...]] = []

    def add(self, tokens: Sequence[int]) -> int:
        """How many of the tokens come after the longest prefix that has been seen."""
        sequence = tuple(tokens)
        place = bisect_left(self._sequences, sequence)
        neighbours = self._sequences[max(0, place - 1) : place + 1]
        shared = [len(commonprefix([sequence, neighbour])) for neighbour in neighbours]
        new = len(sequence) - max(shared, default=0)
        if new:
            self._sequences.insert(place, sequence)
        return new
