"""The cache, and all that the engine assumes about how transformers' layers use one.

Keys and values live in a pool of one-token slots. A forward pass gets a `Step` as its cache. It
writes the new tokens into their slots, and attention reads each row's own slots back.
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedConfig
from transformers.cache_utils import get_layer_types_and_kwargs

from .errors import UnsupportedModel
from .layout import Layout
from .lora import Lora
from .memory import allocate
from .recurrent import Name, Plan, StatePool

_KNOWN_LAYERS = {"full_attention", "sliding_attention", "linear_attention", "dummy"}

# For layers that transformers does not hand the cache to.
current: ContextVar["Step"] = ContextVar("step")


class Pool:
    """Each layer's keys and values, by slot."""

    def __init__(self, config: PreTrainedConfig) -> None:
        kinds, options = get_layer_types_and_kwargs(config)
        unknown = set(kinds) - _KNOWN_LAYERS
        if unknown:
            raise UnsupportedModel(f"it has {', '.join(sorted(unknown))} layers")
        self.recurrent_layers = kinds.count("linear_attention")
        self.windows = [layer.get("sliding_window") for layer in options]
        self.capacity = 0
        self.tensors: dict[Name, Tensor] = {}
        self.states = StatePool()

    def write(self, name: Name, slots: Tensor, new: Tensor) -> Tensor:
        if name not in self.tensors:
            self.tensors[name] = allocate((self.capacity, *new.shape[1:]), like=new)
        return self.tensors[name].index_copy_(0, slots, new)

    def resize(self, capacity: int) -> None:
        kept = min(capacity, self.capacity)
        # One tensor at a time, so that the pool is never held twice.
        for name in list(self.tensors):
            old = self.tensors[name]
            self.tensors[name] = allocate((capacity, *old.shape[1:]), like=old)
            self.tensors[name][:kept] = old[:kept]
        self.capacity = capacity

    def clear(self) -> None:
        self.tensors.clear()
        self.states = StatePool()
        self.capacity = 0


class Step:
    """The cache of one forward pass. Transformers calls the methods, and fixes their names."""

    def __init__(self, pool: Pool, layout: Layout, plan: Plan | None = None) -> None:
        self.pool = pool
        self.layout = layout
        self._plan = plan
        self._masks: dict[object, Tensor] = {}

    @property
    def plan(self) -> Plan:
        assert self._plan, "the model has no recurrent layer"
        return self._plan

    def mask(self, lora: Lora, is_head: bool, device: torch.device) -> Tensor:
        """Give 1 for each token in the running layer that is of this adapter, and else 0."""
        group = self._plan and self._plan.running
        key = lora, is_head, group
        if key not in self._masks:
            at = self.layout.on(device)
            mask = (at.adapters == lora.number).float()
            if is_head:
                mask = mask[at.wanted[: max(1, self.layout.wanted)]]
            self._masks[key] = mask[group.tokens] if group else mask
        return self._masks[key]

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> tuple[Tensor, Tensor]:
        """Store the new tokens' keys and values, and return the layer's whole pool."""
        slots = self.layout.on(keys.device).slots
        all_keys = self.pool.write(("keys", layer), slots, by_token(keys))
        all_values = self.pool.write(("values", layer), slots, by_token(values))
        return all_keys, all_values

    def get_recurrent_state(self, layer: int, state_idx: int = 0) -> Tensor | None:
        return self.plan.group.state(layer)

    def update_recurrent_state(self, state: Tensor, layer: int) -> None:
        self.plan.group.set_state(layer, state)

    def get_conv_state(self, layer: int, state_idx: int = 0) -> None:
        return None

    def update_conv_state(
        self, inputs: Tensor, layer: int, state_idx: int = 0, conv_kernel_size: int = 0
    ) -> Tensor:
        return self.plan.group.convolved(layer, inputs, conv_kernel_size)

    def is_recording_past(self, *_: Any, **__: Any) -> bool:
        """Answer yes, which keeps layers from updating their state in place."""
        return True

    def get_recurrent_states_to_keep(self, layer: int) -> int:
        return 0


def by_token(heads: Tensor) -> Tensor:
    """Reshape (batch, head, token, size) to (token, head, size)."""
    return heads.transpose(1, 2).flatten(0, 1)
