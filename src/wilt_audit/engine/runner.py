"""One loaded model with its cache: segments in, logits out."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import cpu
from .cache import ATTENTION, Pool, RowwiseLongRope, Step, current
from .memory import free_bytes
from .prefixes import PrefixTree, Row, Segment
from .requests import UnsupportedModel

# Of the memory that would be free without it, the share that a model's cache may take.
_SHARE = 0.5
# The prefix tree costs host memory by the token, however small the model.
_MAX_SLOTS = 2**19
_PROBE = 24


class Runner:
    def __init__(self, model: Any, vocabulary: int | None = None) -> None:
        """Take over a transformers model. Ids from `vocabulary` on are padding."""
        config = model.config.get_text_config()
        self.model = model
        self.device: torch.device = model.get_input_embeddings().weight.device
        self.vocabulary: int = min(vocabulary or config.vocab_size, config.vocab_size)
        self.context_length: int = getattr(config, "max_position_embeddings", None) or _MAX_SLOTS
        self.parameters = sum(parameter.numel() for parameter in model.parameters())
        ends = [getattr(c, "eos_token_id", None) for c in (model.generation_config, config)]
        self.ends = frozenset(i for e in ends if e is not None for i in np.ravel(e).tolist())
        self.max_rows, self.max_prefill = (128, 512) if self.device.type == "cpu" else (512, 8192)
        self.max_slots = _MAX_SLOTS
        self.pool = Pool(config)
        self.prefixes = PrefixTree(self.pool.recurrent)
        self._slot_bytes: Counter[torch.device] = Counter()

        probe = [(7 * i + 3) % self.vocabulary for i in range(min(_PROBE, self.context_length))]
        plain = model(torch.tensor([probe], device=self.device), use_cache=False).logits[0]
        self._adapt(config)
        self._check(probe, self.logprobs(plain))

    def forward(self, segments: Sequence[Segment]) -> Tensor:
        """Logits, a row for each wanted position, in order."""
        return self._recurrent(segments) if self.pool.recurrent else self._run(segments)

    def logprobs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1, dtype=torch.float32)[:, : self.vocabulary]

    def reserve(self, slots: int) -> None:
        """Grow the cache toward `slots`, as far as memory allows."""
        capacity = self.pool.capacity
        if slots <= capacity:
            return
        affordable = [
            int(_SHARE * (free_bytes(device) / size + capacity))
            for device, size in self._slot_bytes.items()
        ]
        wanted = min(max(slots, 2 * capacity, 1024), self.max_slots, *affordable)
        # Growing copies the pool, which a few more slots do not repay.
        if wanted > 1.1 * capacity:
            self.pool.resize(wanted)
            self.prefixes.grow(wanted)

    def clear(self) -> None:
        self.prefixes.clear()
        self.pool.tensors.clear()
        self.pool.capacity = 0

    def shrink(self, rows: int) -> None:
        """Make the next steps smaller than one of `rows` rows that ran out of memory."""
        self.max_rows = max(1, min(self.max_rows, rows) // 2)
        self.max_prefill = max(16, self.max_prefill // 2)
        self.max_slots = max(self.pool.capacity * 3 // 4, min(self.max_slots, 4096))

    def _run(self, segments: Sequence[Segment]) -> Tensor:
        step, batch = Step(self.pool, segments), len(segments) if self.pool.recurrent else 1
        tokens: list[int] = []
        wanted: list[int] = []
        for s in segments:
            tokens += s.row.tokens[s.start : s.end]
            wanted += range(len(tokens) - s.last, len(tokens))
        keep = [0] if batch > 1 else wanted
        token = current.set(step)
        try:
            output = self.model(
                input_ids=torch.tensor(tokens, device=self.device).view(batch, -1),
                position_ids=step.positions.to(self.device).view(batch, -1),
                logits_to_keep=torch.tensor(keep or [0]),
                cache=step,
                use_cache=True,
            )
        finally:
            current.reset(token)
        if self.pool.recurrent:
            for index, s in enumerate(segments):
                s.row.state = step.state_of(index)
                if s.end in s.row.stops:
                    self.prefixes.snapshot(s.row.slots[s.end - 1], s.row.state)
        logits: Tensor = output.logits.flatten(0, 1)[: len(wanted)]
        return logits.to(self.device)

    def _recurrent(self, segments: Sequence[Segment]) -> Tensor:
        """State would leak between segments laid end to end, so only decoding is batched."""
        decoding = [s for s in segments if s.start and s.last == s.end - s.start == 1]
        decoded = dict(zip(decoding, self._run(decoding).split(1), strict=True)) if decoding else {}
        parts = []
        for s in segments:
            if s in decoded:
                parts.append(decoded[s])
                continue
            cuts = sorted({s.start, s.end, *(n for n in s.row.stops if s.start < n < s.end)})
            for start, end in pairwise(cuts):
                last = max(0, end - max(start, s.end - s.last))
                parts.append(self._run([Segment(s.row, start, end, last)]))
        return torch.cat(parts)

    def _adapt(self, config: Any) -> None:
        config._attn_implementation = ATTENTION
        cpu.accelerate(self.model)
        for name, module in list(self.model.named_modules()):
            if getattr(module, "rope_type", None) == "longrope":
                long_after = config.rope_parameters["original_max_position_embeddings"]
                self.model.set_submodule(name, RowwiseLongRope(module, long_after))
                self.prefixes.long_after = long_after

    def _check(self, probe: list[int], expected: Tensor) -> None:
        """Refuse a model that disagrees with its own plain forward pass, and size the cache."""
        self.pool.resize(2 * len(probe))
        self.prefixes.grow(2 * len(probe))
        row, neighbour, half = Row(probe), Row(probe[::-1]), len(probe) // 2
        steps = [(half, 0), (len(probe) - 1, len(probe) - 1 - half), (len(probe), 1)]
        parts = []
        try:
            for end, last in steps:
                for r in (neighbour, row):
                    self.prefixes.follow(r, 0)
                segments = [self.prefixes.extend(r, end, last) for r in (neighbour, row)]
                parts.append(self.logprobs(self.forward(segments)[last:]))
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise UnsupportedModel(f"it uses its cache in an unknown way ({error})") from error
        expected = expected[half:].to(self.device)
        gap = (expected.exp() * (torch.cat(parts) - expected).abs()).sum(-1).mean().item()
        if not gap < (0.01 if self.model.dtype == torch.float32 else 0.3):
            raise UnsupportedModel(f"its cached and plain logits differ by {gap:.2g} nats")

        for tensor in self.pool.tensors.values():
            self._slot_bytes[tensor.device] += tensor[0].nbytes
        if row.state:
            states = free_bytes(self.device) // sum(t.nbytes for t in row.state.values())
            # A step holds a row's state three times: as it was, stacked, and updated.
            self.max_rows = max(2, min(self.max_rows, states // 16))
            self.prefixes.max_snapshots = max(2, min(4096, states // 6))
        self.clear()
