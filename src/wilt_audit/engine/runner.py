"""One loaded model with its cache: segments in, logits out. `paged` and `unbatched` fill it in."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .errors import UnsupportedModel
from .lora import Lora
from .memory import free_bytes, is_out_of_memory
from .prefixes import PrefixTree, Row, Segment

# Of the memory that would be free without them, the share that a device's caches may take.
_SHARE = 0.5
# The prefix tree costs host memory by the token, however small the model.
_MAX_SLOTS = 2**19
_MIN_PREFILL = 16
_PROBE = 24
# Steps with no shortage of memory, after which a batch that shrank is tried larger again.
_CALM_STEPS = 200

_ROUTED = re.compile(r"\.experts\.")
_NOT_TEXT = re.compile(r"vision|visual|audio")
# Each family has its own name for these.
_EXPERTS = ("num_local_experts", "n_routed_experts", "num_experts")
_EXPERTS_A_TOKEN = ("num_experts_per_tok", "top_k_experts", "moe_topk")


class Runner(ABC):
    # Why the model does not take the fast path. Empty if it does.
    slow_because = ""

    def __init__(
        self, model: Any, vocabulary: int | None, prefixes: PrefixTree, parameters: int
    ) -> None:
        """Take over a transformers model. Ids from `vocabulary` on are padding."""
        config = model.config.get_text_config()
        self.model = model
        self.prefixes = prefixes
        self.parameters = parameters
        self.device: torch.device = model.get_input_embeddings().weight.device
        self.vocabulary: int = min(vocabulary or config.vocab_size, config.vocab_size)
        self.context_length: int = getattr(config, "max_position_embeddings", None) or _MAX_SLOTS

        on_cpu = self.device.type == "cpu"
        # In one step: tokens that get logits, and tokens that do not.
        self.max_rows = 128 if on_cpu else 512
        self.max_prefill = 512 if on_cpu else 8192
        self.min_slots = 1024
        self.max_slots = _MAX_SLOTS
        self._slot_bytes: Counter[torch.device] = Counter()
        self._calm_steps = 0
        self._patience = _CALM_STEPS
        self._has_regrown = False
        self._largest = self._limits

        self._probe = [
            (7 * i + 3) % self.vocabulary for i in range(min(_PROBE, self.context_length))
        ]
        plain = model(torch.tensor([self._probe], device=self.device), use_cache=False).logits[0]
        self._expected = self.logprobs(plain)

    @abstractmethod
    def forward(self, segments: Sequence[Segment]) -> Tensor:
        """Compute the logits, with a row for each wanted position, in order."""

    def logprobs(self, logits: Tensor) -> Tensor:
        """Turn logits into float32 log-probabilities, without the padding ids."""
        return logits.log_softmax(-1, dtype=torch.float32)[:, : self.vocabulary]

    def reserve(self, slots: int, neighbours: Sequence["Runner"] = ()) -> None:
        """Grow the cache toward `slots`, within the budget that it shares with `neighbours`."""
        capacity = self.prefixes.capacity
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
        return self._slot_bytes[device] * self.prefixes.capacity

    def clear(self) -> None:
        """Forget all that is cached, and free its memory."""
        self.prefixes.clear()

    @property
    def can_shrink(self) -> bool:
        return self.max_rows > 1 or self.max_prefill > _MIN_PREFILL

    def shrink(self, rows: int) -> None:
        """Make the next steps smaller than one of `rows` rows that ran out of memory."""
        self.max_rows = max(1, min(self.max_rows, rows) // 2)
        self.max_prefill = max(_MIN_PREFILL, self.max_prefill // 2)
        self.max_slots = max(self.prefixes.capacity * 3 // 4, min(self.max_slots, 4096))
        self._calm_steps = 0
        if self._has_regrown:
            # Or a limit that is here to stay would be met again and again.
            self._patience *= 2
            self._has_regrown = False

    def regrow(self) -> None:
        """Count a step that went well, and after enough of them undo one `shrink`."""
        limits = self._limits
        self._calm_steps += 1
        if limits == self._largest or self._calm_steps < self._patience:
            return
        doubled = [min(2 * now, most) for now, most in zip(limits, self._largest, strict=True)]
        self.max_rows, self.max_prefill, self.max_slots = doubled
        self._calm_steps = 0
        self._has_regrown = True

    @property
    def _limits(self) -> tuple[int, int, int]:
        return self.max_rows, self.max_prefill, self.max_slots

    def _resize(self, slots: int) -> None:
        self.prefixes.grow(slots)

    def _check_against_plain_pass(self) -> Row:
        """Refuse a model that disagrees with its own plain forward pass. Return the row used."""
        probe = self._probe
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
                # The neighbour's segments differ in length, and it wants logits only to decode.
                theirs = (end + (end == half), int(last == 1))
                for each, span in ((neighbour, theirs), (row, (end, last))):
                    self.prefixes.follow(each, 0)
                    segments.append(self.prefixes.extend(each, *span))
                found.append(self.logprobs(self.forward(segments)[theirs[1] :]))
        except UnsupportedModel:
            raise
        except Exception as error:  # Its layers may fail in any way.
            if is_out_of_memory(error):
                raise
            raise UnsupportedModel(f"it uses its cache in an unknown way ({error})") from error

        expected = self._expected[half:].to(self.device)
        errors = (torch.cat(found) - expected).abs()
        gap = (expected.exp() * errors).sum(-1).mean().item()
        tolerance = 0.01 if self.model.dtype == torch.float32 else 0.3
        if not gap < tolerance:  # NaN fails too.
            raise UnsupportedModel(f"its cached and plain logits differ by {gap:.2g} nats")
        return row


@dataclass(eq=False)
class Loaded:
    """A model as contexts name it: a runner, and any adapter that its rows have there."""

    runner: Runner
    lora: Lora | None = None

    @property
    def parameters(self) -> int:
        return self.runner.parameters + (self.lora.parameters if self.lora else 0)


def active_parameters(model: Any) -> int:
    """Count the parameters that one token of text passes through."""
    config = model.config.get_text_config()
    experts = _first_integer(config, _EXPERTS)
    share = _first_integer(config, _EXPERTS_A_TOKEN) / experts if experts else 1
    count = 0.0
    for name, parameter in model.named_parameters():
        if _NOT_TEXT.search(name):
            continue
        # Four-bit weights are packed, and keep their true shape beside them.
        shape = getattr(getattr(parameter, "quant_state", None), "shape", parameter.shape)
        count += shape.numel() * (share if _ROUTED.search(name) and share else 1)
    return round(count)


def _first_integer(config: object, names: tuple[str, ...]) -> int:
    values = [getattr(config, name, None) for name in names]
    return next((value for value in values if isinstance(value, int)), 0)
