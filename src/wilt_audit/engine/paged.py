"""The fast path: all rows go through the model in one pass, over one pool of cache slots."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from . import cpu
from .attention import ATTENTION
from .cache import Pool, Step, current
from .errors import UnsupportedModel
from .layout import Layout
from .long_rope import RowwiseLongRope
from .memory import free_bytes
from .prefixes import PrefixTree, Row, Segment
from .runner import Runner, active_parameters
from .sharing import borrow


class PagedRunner(Runner):
    def __init__(self, model: Any, vocabulary: int | None = None, lender: Any = None) -> None:
        """Adapt a model to the pool, or raise `UnsupportedModel`, perhaps after changing it.

        `lender` is a model on the same base, whose weights are used in place of this one's.
        """
        config = model.config.get_text_config()
        self.pool = Pool(config)
        # Now, as a lender's packed weights cannot be counted.
        parameters = active_parameters(model)
        if lender:
            borrow(model, lender)
        prefixes = PrefixTree(recurrent=bool(self.pool.recurrent_layers))
        # Before the plain pass, on which torch's own bfloat16 would spend seconds.
        cpu.prepack(model)
        try:
            super().__init__(model, vocabulary, prefixes, parameters)
        except AttributeError as error:
            raise UnsupportedModel(f"it reaches into its linear layers ({error})") from error
        self._adapt(config)
        self._set_limits(self._check_against_plain_pass())
        self._largest = self._limits
        self.clear()

    def forward(self, segments: Sequence[Segment]) -> Tensor:
        if not self.pool.recurrent_layers:
            return self._logits(Step(self.pool, Layout(segments)))
        passes = _recurrent_passes(segments)
        if len(passes) == 1:
            return self._run_recurrent(passes[0])
        by_row: dict[Row, list[Tensor]] = defaultdict(list)
        for pieces in passes:
            logits = self._run_recurrent(pieces).split([piece.last for piece in pieces])
            for piece, own in zip(pieces, logits, strict=True):
                by_row[piece.row].append(own)
        return torch.cat([torch.cat(by_row[segment.row]) for segment in segments])

    def clear(self) -> None:
        super().clear()
        self.pool.clear()

    def _resize(self, slots: int) -> None:
        self.pool.resize(slots)
        self.prefixes.grow(slots)

    def _run_recurrent(self, segments: Sequence[Segment]) -> Tensor:
        """Run one forward pass, and give each row its new state."""
        step = Step(self.pool, Layout(segments))
        logits = self._logits(step)
        for index, segment in enumerate(segments):
            row = segment.row
            row.state = step.state_after(index)
            if segment.end in row.stops:
                self.prefixes.snapshot(row.slots[segment.end - 1], row.state)
        return logits

    def _logits(self, step: Step) -> Tensor:
        """Call the model, for the logits of the wanted tokens."""
        count = step.layout.wanted
        at = step.layout.on(self.device)
        batch = len(step.segments) if self.pool.recurrent_layers else 1
        # A batch of several rows has one token in each. And a model cannot be asked for none.
        keep = at.offsets[:1] if batch > 1 else at.wanted[: max(1, count)]
        outer = current.set(step)
        try:
            output = self.model(
                input_ids=at.ids.view(batch, -1),
                position_ids=at.positions.view(batch, -1),
                logits_to_keep=keep,
                cache=step,
                use_cache=True,
            )
        finally:
            current.reset(outer)
        logits: Tensor = output.logits.flatten(0, 1)[:count]
        return logits.to(self.device)

    def _adapt(self, config: Any) -> None:
        config._attn_implementation = ATTENTION
        cpu.fuse_norms(self.model)
        for name, module in list(self.model.named_modules()):
            if getattr(module, "rope_type", None) == "longrope":
                long_after = config.rope_parameters["original_max_position_embeddings"]
                self.model.set_submodule(name, RowwiseLongRope(module, long_after))
                self.prefixes.long_after = long_after

    def _set_limits(self, row: Row) -> None:
        """Set the limits on rows and snapshots from the memory that one finished row takes."""
        for tensor in self.pool.tensors.values():
            self._slot_bytes[tensor.device] += tensor[0].nbytes
        if not row.state:
            return
        state_bytes = sum(tensor.nbytes for tensor in row.state.values())
        states = free_bytes(self.device) // state_bytes
        # A step can hold a row's state three times: as it was, stacked, and updated.
        self.max_rows = max(2, min(self.max_rows, states // 16))
        self.prefixes.max_snapshots = max(2, min(4096, states // 6))


def _recurrent_passes(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Split a step into ordered passes, for recurrent layers, whose state cannot be trimmed.

    A segment is cut wherever its row wants a snapshot. The layers cannot keep apart segments that
    are laid end to end, so only decoding is batched.
    """
    decoding = []
    alone = []
    for segment in segments:
        if segment.start and segment.length == segment.last == 1:
            decoding.append(segment)
        else:
            alone += [[piece] for piece in _cut_at_stops(segment)]
    return [decoding, *alone] if decoding else alone


def _cut_at_stops(segment: Segment) -> list[Segment]:
    if segment.length == 1:
        return [segment]
    stops = sorted(stop for stop in segment.row.stops if segment.start < stop < segment.end)
    first_wanted = segment.end - segment.last
    pieces = []
    for start, end in pairwise([segment.start, *stops, segment.end]):
        last = max(0, end - max(start, first_wanted))
        pieces.append(Segment(segment.row, start, end, last))
    return pieces
