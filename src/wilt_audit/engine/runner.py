"""One loaded model with its cache: segments in, logits out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import cpu, recurrent
from .attention import ATTENTION
from .cache import Pool, Step, current
from .errors import UnsupportedModel
from .layout import Layout
from .long_rope import RowwiseLongRope
from .memory import free_bytes
from .prefixes import PrefixTree, Row, Segment
from .sharing import borrow

# Of the memory that would be free without them, the share that a device's caches may take.
_SHARE = 0.5
# The prefix tree costs host memory by the token, however small the model.
_MAX_SLOTS = 2**19
_MIN_PREFILL = 16
_PROBE = 24
# Steps with no shortage of memory, after which a batch that shrank is tried larger again.
_CALM_STEPS = 200


class Runner:
    def __init__(self, model: Any, vocabulary: int | None = None, lender: Any = None) -> None:
        """Take over a transformers model. Ids from `vocabulary` on are padding.

        `lender` is a model on the same base, whose weights are used in place of this one's.
        """
        self.parameters = sum(parameter.numel() for parameter in model.parameters())
        if lender:
            borrow(model, lender)
        config = model.config.get_text_config()
        self.model = model
        self.device: torch.device = model.get_input_embeddings().weight.device
        self.vocabulary: int = min(vocabulary or config.vocab_size, config.vocab_size)
        self.context_length: int = getattr(config, "max_position_embeddings", None) or _MAX_SLOTS
        self.ends = _end_tokens(model.generation_config) | _end_tokens(config)

        on_cpu = self.device.type == "cpu"
        # In one step: tokens that get logits, and tokens that do not.
        self.max_rows = 128 if on_cpu else 512
        self.max_prefill = 512 if on_cpu else 8192
        self.min_slots = 1024
        self.max_slots = _MAX_SLOTS
        self.pool = Pool(config)
        self.prefixes = PrefixTree(recurrent=bool(self.pool.recurrent_layers))
        self._slot_bytes: Counter[torch.device] = Counter()

        probe = [(7 * i + 3) % self.vocabulary for i in range(min(_PROBE, self.context_length))]
        plain = model(torch.tensor([probe], device=self.device), use_cache=False).logits[0]
        self._adapt(config)
        row = self._check(probe, self.logprobs(plain))
        self._set_limits(row)
        self._largest = self.max_rows, self.max_prefill, self.max_slots
        self._calm_steps = 0
        self._patience = _CALM_STEPS
        self._has_regrown = False
        self.clear()

    def forward(self, segments: Sequence[Segment]) -> Tensor:
        """Logits, a row for each wanted position, in order."""
        if not self.pool.recurrent_layers:
            return self._logits(Step(self.pool, Layout(segments)))
        passes = recurrent.passes(segments)
        if len(passes) == 1:
            return self._run_recurrent(passes[0])
        by_row: dict[Row, list[Tensor]] = defaultdict(list)
        for pieces in passes:
            logits = self._run_recurrent(pieces).split([piece.last for piece in pieces])
            for piece, own in zip(pieces, logits, strict=True):
                by_row[piece.row].append(own)
        return torch.cat([torch.cat(by_row[segment.row]) for segment in segments])

    def logprobs(self, logits: Tensor) -> Tensor:
        """In float32, and without the padding ids."""
        return logits.log_softmax(-1, dtype=torch.float32)[:, : self.vocabulary]

    def reserve(self, slots: int, neighbours: Sequence["Runner"] = ()) -> None:
        """Grow the cache toward `slots`, within the budget that it shares with `neighbours`."""
        capacity = self.pool.capacity
        if slots <= capacity:
            return
        wanted = min(max(slots, 2 * capacity, self.min_slots), self.max_slots)
        for device, size in self._slot_bytes.items():
            theirs = sum(each.cache_bytes(device) for each in neighbours)
            budget = _SHARE * (free_bytes(device) + self.cache_bytes(device) + theirs)
            wanted = min(wanted, int((budget - theirs) / size))
        # Growing copies the pool, which a few more slots do not repay.
        if wanted > 1.1 * capacity:
            self._resize(wanted)

    def cache_bytes(self, device: torch.device) -> int:
        return self._slot_bytes[device] * self.pool.capacity

    def clear(self) -> None:
        """Forget all that is cached, and free its memory."""
        self.prefixes.clear()
        self.pool.clear()

    @property
    def can_shrink(self) -> bool:
        return self.max_rows > 1 or self.max_prefill > _MIN_PREFILL

    def shrink(self, rows: int) -> None:
        """Make the next steps smaller than one of `rows` rows that ran out of memory."""
        self.max_rows = max(1, min(self.max_rows, rows) // 2)
        self.max_prefill = max(_MIN_PREFILL, self.max_prefill // 2)
        self.max_slots = max(self.pool.capacity * 3 // 4, min(self.max_slots, 4096))
        self._calm_steps = 0
        if self._has_regrown:
            # Or a limit that is here to stay would be met again and again.
            self._patience *= 2
            self._has_regrown = False

    def regrow(self) -> None:
        """Count a step that went well. What made it `shrink` may have passed."""
        limits = self.max_rows, self.max_prefill, self.max_slots
        self._calm_steps += 1
        if limits == self._largest or self._calm_steps < self._patience:
            return
        doubled = [min(2 * now, most) for now, most in zip(limits, self._largest, strict=True)]
        self.max_rows, self.max_prefill, self.max_slots = doubled
        self._calm_steps = 0
        self._has_regrown = True

    def _resize(self, slots: int) -> None:
        self.pool.resize(slots)
        self.prefixes.grow(slots)

    def _run_recurrent(self, segments: Sequence[Segment]) -> Tensor:
        """One forward pass, after which each row has a new state."""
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
        cpu.accelerate(self.model)
        for name, module in list(self.model.named_modules()):
            if getattr(module, "rope_type", None) == "longrope":
                long_after = config.rope_parameters["original_max_position_embeddings"]
                self.model.set_submodule(name, RowwiseLongRope(module, long_after))
                self.prefixes.long_after = long_after

    def _check(self, probe: list[int], expected: Tensor) -> Row:
        """Refuse a model that disagrees with its own plain forward pass. Returns the row used."""
        self._resize(2 * len(probe))
        row = Row(probe)
        neighbour = Row(probe[::-1])
        half = len(probe) // 2
        # A prefill with no logits, one on top of the cache, and a step of decoding.
        steps = [(half, 0), (len(probe) - 1, len(probe) - 1 - half), (len(probe), 1)]
        found = []
        try:
            for end, last in steps:
                segments = []
                for each in (neighbour, row):
                    self.prefixes.follow(each, 0)
                    segments.append(self.prefixes.extend(each, end, last))
                found.append(self.logprobs(self.forward(segments)[last:]))
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise UnsupportedModel(f"it uses its cache in an unknown way ({error})") from error

        expected = expected[half:].to(self.device)
        errors = (torch.cat(found) - expected).abs()
        gap = (expected.exp() * errors).sum(-1).mean().item()
        tolerance = 0.01 if self.model.dtype == torch.float32 else 0.3
        if not gap < tolerance:  # NaN fails too.
            raise UnsupportedModel(f"its cached and plain logits differ by {gap:.2g} nats")
        return row

    def _set_limits(self, row: Row) -> None:
        """From what one row that has run takes."""
        for tensor in self.pool.tensors.values():
            self._slot_bytes[tensor.device] += tensor[0].nbytes
        if not row.state:
            return
        state_bytes = sum(tensor.nbytes for tensor in row.state.values())
        states = free_bytes(self.device) // state_bytes
        # A step can hold a row's state three times: as it was, stacked, and updated.
        self.max_rows = max(2, min(self.max_rows, states // 16))
        self.prefixes.max_snapshots = max(2, min(4096, states // 6))


def _end_tokens(config: object) -> frozenset[int]:
    """A config may give one, a list or none."""
    ids = getattr(config, "eos_token_id", None)
    return frozenset() if ids is None else frozenset(np.ravel(ids).tolist())
