"""Which cache slot holds which token. Rows share slots for as long as their token ids agree."""

from array import array
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .lora import Lora

# A row sets aside this many slots at a time, since attention reads neighbours far faster.
_RUN = 32


@dataclass(eq=False)
class Row:
    """One context on its way through a model."""

    tokens: list[int]
    # Lengths at which a recurrent model should take a snapshot.
    stops: set[int] = field(default_factory=set)
    slots: "array[int]" = field(default_factory=lambda: array("q"))
    # Set aside for its next tokens.
    spare: list[int] = field(default_factory=list)
    # A recurrent model's, after the last of `slots`.
    state: Any = None
    # LongRoPE encodes every position differently in a long sequence.
    long: bool = False
    lora: Lora | None = None

    @property
    def adapter(self) -> int:
        return self.lora.number if self.lora else 0

    @property
    def tip(self) -> int:
        """The last slot, or else a root that only rows which are computed alike have."""
        return self.slots[-1] if self.slots else -1 - 2 * self.adapter - self.long


@dataclass(frozen=True)
class Segment:
    """A row's tokens from `start` to `end`, with logits wanted for the `last` of them."""

    row: Row
    start: int
    end: int
    last: int

    @property
    def length(self) -> int:
        return self.end - self.start


class PrefixTree:
    """Hands out the pool's slots, and remembers what they hold for as long as there is room."""

    def __init__(self, recurrent: bool = False, long_after: float = float("inf")) -> None:
        self.recurrent = recurrent
        self.long_after = long_after
        self.max_snapshots = 64
        self.capacity = 0
        # By the slot before, and the token.
        self._slots: dict[tuple[int, int], int] = {}
        self._free: list[int] = []
        self._used_at = np.zeros(0, np.int64)
        self._clock = 0
        self._rows: set[Row] = set()
        self._snapshots: OrderedDict[int, Any] = OrderedDict()

    @property
    def taken(self) -> int:
        """How many slots hold a token, or are set aside for one."""
        return self.capacity - len(self._free)

    def grow(self, capacity: int) -> None:
        self._free[:0] = range(capacity - 1, self.capacity - 1, -1)
        self._used_at = np.pad(self._used_at, (0, capacity - self.capacity))
        self.capacity = capacity

    def follow(self, row: Row, end: int) -> None:
        """Skip as much of the row's first `end` tokens as is cached."""
        long = len(row.tokens) > self.long_after
        if long != row.long:
            self.release(row)
            row.long = long
        self._rows.add(row)
        slots = row.slots
        start = len(slots)
        while len(slots) < end:
            slot = self._slots.get((row.tip, row.tokens[len(slots)]))
            if slot is None:
                break
            slots.append(slot)
        if self.recurrent and len(slots) > start:
            # Recurrent state cannot be trimmed: go back to a snapshot, and leave one at the fork.
            row.stops.add(len(slots))
            while len(slots) > start and slots[-1] not in self._snapshots:
                slots.pop()
            if len(slots) > start:
                self._snapshots.move_to_end(slots[-1])
                row.state = self._snapshots[slots[-1]]

    def extend(self, row: Row, end: int, last: int) -> Segment:
        """Give slots to the row's tokens up to `end`. The caller must compute them this step."""
        start = len(row.slots)
        for token in row.tokens[start:end]:
            key = row.tip, token
            if key not in self._slots:
                self._slots[key] = self._new_slot(row)
            row.slots.append(self._slots[key])
        return Segment(row, start, end, last)

    def snapshot(self, slot: int, state: Any) -> None:
        """Keep a recurrent state as it was after `slot`, in place of the least recently used."""
        self._snapshots[slot] = state
        self._snapshots.move_to_end(slot)
        if len(self._snapshots) > self.max_snapshots:
            self._snapshots.popitem(last=False)

    def release(self, row: Row) -> None:
        """Detach a row. Its tokens stay cached until their slots are needed."""
        if row.slots:
            self._clock += 1
            self._used_at[np.array(row.slots)] = self._clock
            if row.state is not None:
                self.snapshot(row.tip, row.state)
        self._rows.discard(row)
        self._take_back(row)
        row.slots = array("q")
        row.state = None

    def clear(self) -> None:
        for row in list(self._rows):
            self.release(row)
        self._slots = {}
        self._free = []
        self.capacity = 0
        self._used_at = np.zeros(0, np.int64)
        self._snapshots.clear()

    def _new_slot(self, row: Row) -> int:
        if not (row.spare or self._free):
            for each in self._rows:
                self._take_back(each)
            if not self._free:
                self._evict()
        if not row.spare:
            # Fewer as the pool fills, or rows would keep taking them from each other.
            count = max(1, min(_RUN, len(self._free) // len(self._rows)))
            row.spare = self._free[-count:]
            del self._free[-count:]
        return row.spare.pop()

    def _take_back(self, row: Row) -> None:
        self._free += row.spare
        row.spare = []

    def _evict(self) -> None:
        """Free the older quarter of the idle slots. A parent is never older than its child."""
        idle = np.ones(self.capacity, bool)
        for row in self._rows:
            idle[np.array(row.slots, np.int64)] = False
        cutoff = np.quantile(self._used_at[idle], 0.25)
        stale = idle & (self._used_at <= cutoff)
        self._free = np.flatnonzero(stale).tolist()
        freed = set(self._free)
        self._slots = {key: slot for key, slot in self._slots.items() if slot not in freed}
        for slot in freed.intersection(self._snapshots):
            del self._snapshots[slot]
