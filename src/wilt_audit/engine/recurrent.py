"""Runs recurrent layers over segments that are laid end to end, with their states in a pool.

Such a layer would run on from one segment into the next. So it alone is given the segments as the
rows of a few batches, while the rest of the model takes them all at once.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .memory import allocate
from .prefixes import Row, Segment

# What is kept, and for which layer.
Name = tuple[str, int]
# This slot holds zeros, for a row that has just begun.
_EMPTY = 0
_GROWTH = 1.25


@dataclass(frozen=True, eq=False)
class State:
    """A row's convolution inputs and state matrices. Its slot is freed once nothing holds it."""

    slot: int


class StatePool:
    """Each recurrent layer's states, by slot. A slot is written once, so rows can share it."""

    def __init__(self) -> None:
        self.tensors: dict[Name, Tensor] = {}
        self._free: list[int] = []
        self._size = _EMPTY + 1

    def new(self) -> State:
        if not self._free:
            self._free.append(self._size)
            self._size += 1
        state = State(self._free.pop())
        weakref.finalize(state, self._free.append, state.slot)
        return state

    def read(self, name: Name, slots: Tensor) -> Tensor | None:
        """Give the states in these slots, or None if the layer has yet to write any."""
        held = self.tensors.get(name)
        return None if held is None else held.index_select(0, slots.to(held.device))

    def write(self, name: Name, slots: Tensor, new: Tensor) -> None:
        held = self.held(name, new.shape[1:], like=new)
        held.index_copy_(0, slots.to(held.device), new)

    def held(self, name: Name, shape: Sequence[int], like: Tensor) -> Tensor:
        """Give all of a layer's states, each of this `shape`, with room for every slot in use."""
        held = self.tensors.get(name)
        if held is None or len(held) < self._size:
            kept = like.new_zeros((1, *shape)) if held is None else held
            held = allocate((math.ceil(self._size * _GROWTH), *shape), like=like)
            held[: len(kept)] = kept
            self.tensors[name] = held
        return held


class Piece(NamedTuple):
    """A segment, as far as the next place at which its row wants a snapshot."""

    row: Row
    # Where it ends in its row, and its tokens' places in the pass.
    end: int
    tokens: range
    before: State | None
    after: State


class Group:
    """Pieces that a recurrent layer takes as one batch, padded to the longest."""

    def __init__(self, pieces: Sequence[Piece], pool: StatePool, device: torch.device) -> None:
        self._pool = pool
        longest = max(len(piece.tokens) for piece in pieces)
        table = [
            [
                each.tokens.start,
                len(each.tokens),
                each.before.slot if each.before else _EMPTY,
                each.after.slot,
            ]
            for each in pieces
        ]
        self.table = torch.tensor(table, device=device)
        firsts, self._lengths, self._before, self._after = self.table.T
        places = torch.arange(longest, device=device)
        # (piece, place). Padding repeats a piece's last token.
        self.tokens = firsts[:, None] + places.minimum(self._lengths[:, None] - 1)
        is_even = all(len(piece.tokens) == longest for piece in pieces)
        self.padding = None if is_even else places >= self._lengths[:, None]

    def state(self, layer: int) -> Tensor | None:
        return self._pool.read(("recurrent", layer), self._before)

    def set_state(self, layer: int, state: Tensor) -> None:
        self._pool.write(("recurrent", layer), self._after, state)

    def convolved(self, layer: int, inputs: Tensor, size: int) -> Tensor:
        """Put each row's last `size` inputs before its new ones, and keep the last of those."""
        past = self._pool.read(("conv", layer), self._before)
        whole = pad(inputs, (size, 0)) if past is None else torch.cat([past, inputs], 2)
        last = self._lengths[:, None, None] + torch.arange(size, device=self._lengths.device)
        kept = whole.gather(2, last.to(whole.device).expand(-1, whole.shape[1], -1))
        self._pool.write(("conv", layer), self._after, kept)
        return whole


class Plan:
    """How one pass goes through the recurrent layers."""

    def __init__(
        self, segments: Sequence[Segment], pool: StatePool, device: torch.device, can_pad: bool
    ) -> None:
        self.pieces: list[Piece] = []
        alike: dict[tuple[int, int], list[Piece]] = defaultdict(list)
        first = 0
        for segment in segments:
            row, state = segment.row, segment.row.state
            stops = sorted(stop for stop in row.stops if segment.start < stop < segment.end)
            for turn, (start, end) in enumerate(pairwise([segment.start, *stops, segment.end])):
                length = end - start
                piece = Piece(row, end, range(first, first + length), state, pool.new())
                self.pieces.append(piece)
                # Padding at most doubles a piece.
                alike[turn, (length - 1).bit_length() if can_pad else length].append(piece)
                first, state = first + length, piece.after
        # A row's later pieces need its earlier ones' states.
        members = [alike[key] for key in sorted(alike)]
        self.groups = [Group(pieces, pool, device) for pieces in members]
        # The one that a layer is working on, if any is.
        self.running: Group | None = None

        # Where each token's output is, among those of all the groups.
        places, taken = [0] * first, 0
        for pieces in members:
            longest = max(len(piece.tokens) for piece in pieces)
            for piece in pieces:
                own = piece.tokens
                places[own.start : own.stop] = range(taken, taken + len(own))
                taken += longest
        self._places = torch.tensor(places, device=device)

    @property
    def group(self) -> Group:
        assert self.running, "no recurrent layer is running"
        return self.running

    def run(self, forward: Any, hidden_states: Tensor, *args: Any, **options: Any) -> Tensor:
        """Call a recurrent layer on each group of the pass's tokens, which are (1, token, size)."""
        outputs, device = [], hidden_states.device
        for group in self.groups:
            self.running = group
            own = hidden_states[0][group.tokens.to(device)]
            outputs.append(forward(own, *args, **options).flatten(0, 1))
        self.running = None
        return torch.cat(outputs)[self._places.to(device)][None]

    def without_padding(self, gate: Tensor) -> Tensor:
        """Close a gate on the padding, which then neither adds to a state nor lets it decay."""
        padding = self.group.padding
        return (
            gate
            if padding is None
            else gate.masked_fill(padding[..., None].to(gate.device), -math.inf)
        )
