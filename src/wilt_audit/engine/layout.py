"""Where each token of a forward pass belongs, as the index tensors that layers and kernels read."""

from array import array
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import torch
from torch import Tensor

from .prefixes import Segment


class Indices(NamedTuple):
    """The index tensors of one forward pass. All but `table` have an entry for each token."""

    ids: Tensor
    positions: Tensor
    # The slot that the token is written to.
    slots: Tensor
    # Where its row begins in `table`.
    starts: Tensor
    # How many tokens of its segment come before it.
    offsets: Tensor
    # The number of its row's adapter.
    adapters: Tensor
    # The tokens whose logits are wanted.
    wanted: Tensor
    # Every row's slots, in order, one row after another.
    table: Tensor


class Layout:
    """Segments laid end to end. All the indices are one tensor, which takes one copy to a GPU."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = segments
        self.longest = max(segment.end for segment in segments)
        # None stands for the base.
        self.loras = {segment.row.lora for segment in segments}
        columns = [array("q") for _ in Indices._fields]
        ids, positions, slots, starts, offsets, adapters, wanted, table = columns
        for segment in segments:
            row = segment.row
            ids.extend(row.tokens[segment.start : segment.end])
            positions.extend(range(segment.start, segment.end))
            slots.extend(row.slots[segment.start : segment.end])
            starts.extend(repeat(len(table), segment.length))
            offsets.extend(range(segment.length))
            adapters.extend(repeat(row.adapter, segment.length))
            wanted.extend(range(len(ids) - segment.last, len(ids)))
            table.extend(row.slots[: segment.end])

        self.tokens = len(ids)
        self.wanted = len(wanted)
        # Padded to one entry a token, so that each column's place depends only on the token count.
        wanted.extend(repeat(0, len(ids) - len(wanted)))
        self._packed = torch.frombuffer(bytearray().join(columns), dtype=torch.int64)
        self._placed: dict[torch.device, Indices] = {}

    def on(self, device: torch.device) -> Indices:
        if device not in self._placed:
            sizes = [self.tokens] * (len(Indices._fields) - 1)
            sizes.append(len(self._packed) - sum(sizes))
            self._placed[device] = Indices(*self._packed.to(device).split(sizes))
        return self._placed[device]
