"""The cache, and all that the engine assumes about how transformers' layers use one.

Keys and values live in a pool of one-token slots. A forward pass gets a `Step` as its cache. It
writes the new tokens into their slots, and attention reads each row's own slots back.
"""

from array import array
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, PreTrainedConfig
from transformers.cache_utils import get_layer_types_and_kwargs

from . import cpu
from .memory import allocate
from .prefixes import Segment
from .requests import UnsupportedModel

ATTENTION = "wilt_audit"
_KNOWN_LAYERS = {"full_attention", "sliding_attention", "linear_attention", "dummy"}

# A recurrent row's convolution inputs and state matrices, by layer. Never changed in place.
State = dict[tuple[str, int], Tensor]
current: ContextVar["Step"] = ContextVar("step")


class Pool:
    def __init__(self, config: PreTrainedConfig) -> None:
        kinds, options = get_layer_types_and_kwargs(config)
        if unknown := set(kinds) - _KNOWN_LAYERS:
            raise UnsupportedModel(f"it has {', '.join(sorted(unknown))} layers")
        self.recurrent = "linear_attention" in kinds
        self.windows = [layer.get("sliding_window") for layer in options]
        self.capacity = 0
        self.tensors: dict[tuple[str, int], Tensor] = {}

    def write(self, name: tuple[str, int], slots: Tensor, new: Tensor) -> Tensor:
        if name not in self.tensors:
            self.tensors[name] = allocate((self.capacity, *new.shape[1:]), new)
        return self.tensors[name].index_copy_(0, slots, new)

    def resize(self, capacity: int) -> None:
        kept = min(capacity, self.capacity)
        # One tensor at a time, so that the pool is never held twice.
        for name in list(self.tensors):
            old = self.tensors[name]
            self.tensors[name] = allocate((capacity, *old.shape[1:]), old)
            self.tensors[name][:kept] = old[:kept]
        self.capacity = capacity


class Step:
    """One forward pass over segments laid end to end, or, if recurrent, over one a batch row."""

    def __init__(self, pool: Pool, segments: Sequence[Segment]) -> None:
        self.pool, self.segments = pool, segments
        self.state: State = {}
        table, written, starts, positions = (array("q") for _ in range(4))
        for s in segments:
            starts.extend([len(table)] * (s.end - s.start))
            positions.extend(range(s.start, s.end))
            table.extend(s.row.slots[: s.end])
            written.extend(s.row.slots[s.start : s.end])
        on_cpu = [
            torch.frombuffer(a, dtype=torch.int64) for a in (table, written, starts, positions)
        ]
        self.positions = on_cpu[3]
        self.longest = max(s.end for s in segments)
        self._indices = cache(lambda device: [index.to(device) for index in on_cpu])
        self._groups: dict[tuple[torch.device, int], list[tuple[Tensor, Tensor, Tensor]]] = {}

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> tuple[Tensor, Tensor]:
        written = self._indices(keys.device)[1]
        return (
            self.pool.write(("keys", layer), written, _by_token(keys)),
            self.pool.write(("values", layer), written, _by_token(values)),
        )

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, window: int | None, scale: float
    ) -> Tensor:
        window = min(window or self.longest, self.longest)
        if kernel := cpu.attention_for(queries, keys, values):
            table, _, starts, positions = self._indices(queries.device)
            return kernel(queries, keys, values, table, starts, positions, window, scale)
        out = queries.new_empty((*queries.shape[:2], values.shape[-1]))
        for tokens, slots, mask in self._padded(queries.device, window):
            q, k, v = (x.transpose(1, 2) for x in (queries[tokens], keys[slots], values[slots]))
            heads = scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)
            out[tokens] = heads.transpose(1, 2)
        return out

    def _padded(self, device: torch.device, window: int) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Tokens, slots and mask for all decoding rows together, then for each longer segment."""
        if (device, window) not in self._groups:
            table, _, starts, positions = self._indices(device)
            ends = accumulate(s.end - s.start for s in self.segments)
            spans = [
                (s, list(range(end - s.end + s.start, end)))
                for s, end in zip(self.segments, ends, strict=True)
            ]
            decoding = [span for span in spans if len(span[1]) == 1]
            groups = self._groups[device, window] = []
            for group in filter(None, [decoding, *([span] for span in spans if len(span[1]) > 1)]):
                tokens = torch.tensor([at for _, at in group], device=device)
                at = positions[tokens]
                width = max(min(s.end, s.end - s.start + window - 1) for s, _ in group)
                seen = at[:, -1:] - torch.arange(width - 1, -1, -1, device=device)
                distance = at[:, :, None] - seen[:, None, :]
                mask = (seen >= 0)[:, None] & (distance >= 0) & (distance < window)
                # Padding repeats a real slot: an unwritten one may hold NaN, which no mask hides.
                slots = table[starts[tokens[:, :1]] + seen.clamp(min=0)]
                groups.append((tokens, slots, mask[:, None]))
        return self._groups[device, window]

    def get_recurrent_state(self, layer: int, state_idx: int = 0) -> Tensor | None:
        return self._stacked(("recurrent", layer))

    def update_recurrent_state(self, state: Tensor, layer: int) -> None:
        self.state["recurrent", layer] = state

    def get_conv_state(self, layer: int, state_idx: int = 0) -> None:
        return None

    def update_conv_state(
        self, inputs: Tensor, layer: int, state_idx: int = 0, conv_kernel_size: int = 0
    ) -> Tensor:
        past = self._stacked(("conv", layer))
        whole = pad(inputs, (conv_kernel_size, 0)) if past is None else torch.cat([past, inputs], 2)
        self.state["conv", layer] = whole[..., -conv_kernel_size:]
        return whole

    def is_recording_past(self, *_: Any, **__: Any) -> bool:
        """Steers layers away from their in-place updates."""
        return True

    def get_recurrent_states_to_keep(self, layer: int) -> int:
        return 0

    def state_of(self, index: int) -> State:
        return {name: batch[index].clone() for name, batch in self.state.items()}

    def _stacked(self, name: tuple[str, int]) -> Tensor | None:
        if self.segments[0].row.state is None:
            return None
        return torch.stack([s.row.state[name] for s in self.segments])


def _by_token(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(0, 1)


def _attention(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    if options.get("softcap") or options.get("s_aux") is not None:
        raise UnsupportedModel("its attention has soft-capping or sinks")
    step = current.get()
    batch, heads, length, size = queries.shape
    window = options.get("sliding_window", step.pool.windows[module.layer_idx])
    out = step.attend(_by_token(queries), keys, values, window, options["scaling"] or size**-0.5)
    return out.view(batch, length, heads, -1), None


AttentionInterface.register(ATTENTION, _attention)


class RowwiseLongRope(nn.Module):
    """Picks LongRoPE's frequencies by each row's own length, not by the batch's longest."""

    def __init__(self, rope: nn.Module, long_after: int) -> None:
        super().__init__()
        self.rope, self.long_after = rope, long_after

    def forward(self, x: Tensor, position_ids: Tensor) -> tuple[Tensor, ...]:
        short: tuple[Tensor, ...] = self.rope(x, position_ids.clamp(max=self.long_after - 1))
        flags = [s.row.long for s in current.get().segments for _ in range(s.start, s.end)]
        if not any(flags):
            return short
        long = self.rope(x, pad(position_ids, (0, 1), value=self.long_after))
        is_long = torch.tensor(flags, device=x.device).view(*position_ids.shape, 1)
        return tuple(a[:, :-1].where(is_long, b) for a, b in zip(long, short, strict=True))
