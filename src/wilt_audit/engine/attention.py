"""Attention over the pool's slots: a kernel where the device has one, or else torch's own."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from . import cpu
from .cache import by_token, current
from .errors import UnsupportedModel
from .layout import Layout
from .prefixes import Segment

# The name by which a model's config asks transformers for this attention.
ATTENTION = "wilt_audit"


@dataclass(frozen=True)
class _Group:
    """Segments of one length, padded to attend over the same number of slots."""

    # (segment, token)
    tokens: Tensor
    # (segment, key)
    slots: Tensor
    # (segment, token, key)
    mask: Tensor


# A pass's layers share their groups, by device and window.
_groups: WeakKeyDictionary[Layout, dict[tuple[torch.device, int], list[_Group]]]
_groups = WeakKeyDictionary()


def _attention(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    if options.get("softcap") or options.get("s_aux") is not None:
        raise UnsupportedModel("its attention has soft-capping or sinks")
    step = current.get()
    batch, heads, length, size = queries.shape
    window = options.get("sliding_window", step.pool.windows[module.layer_idx])
    scale = options["scaling"] or size**-0.5
    out = attend(step.layout, by_token(queries), keys, values, window, scale)
    return out.view(batch, length, heads, -1), None


AttentionInterface.register(ATTENTION, _attention)


def attend(
    layout: Layout, queries: Tensor, keys: Tensor, values: Tensor, window: int | None, scale: float
) -> Tensor:
    """Attend from queries (token, head, size) to keys and values (slot, head, size)."""
    at = layout.on(queries.device)
    window = min(window or layout.longest, layout.longest)
    kernel = cpu.attention_for(queries, keys, values)
    if kernel:
        return kernel(queries, keys, values, at.table, at.starts, at.positions, window, scale)

    known = _groups.setdefault(layout, {})
    if (queries.device, window) not in known:
        known[queries.device, window] = _make_groups(layout, queries.device, window)
    out = queries.new_empty((*queries.shape[:2], values.shape[-1]))
    for group in known[queries.device, window]:
        out[group.tokens] = _attend_group(group, queries, keys, values, scale)
    return out


def _attend_group(
    group: _Group, queries: Tensor, keys: Tensor, values: Tensor, scale: float
) -> Tensor:
    # Heads that share keys are passed as further queries of one head. Given both a mask and
    # `enable_gqa`, torch would leave its fused kernels for one that moves far more bytes.
    length = group.tokens.shape[1]
    sharing = queries.shape[1] // keys.shape[1]
    by_key_head = queries[group.tokens].unflatten(2, (-1, sharing)).transpose(1, 2)
    out = scaled_dot_product_attention(
        by_key_head.flatten(2, 3),
        keys[group.slots].transpose(1, 2),
        values[group.slots].transpose(1, 2),
        group.mask.repeat_interleave(sharing, dim=1)[:, None],
        scale=scale,
    )
    by_token_again: Tensor = out.unflatten(2, (length, sharing)).transpose(1, 2)
    return by_token_again.flatten(2, 3)


def _make_groups(layout: Layout, device: torch.device, window: int) -> list[_Group]:
    """Make one group for all the decoding rows, and one for each longer segment."""
    decoding: dict[Segment, int] = {}
    groups = []
    first = 0
    for segment in layout.segments:
        if segment.length == 1:
            decoding[segment] = first
        else:
            groups.append(_make_group(layout, device, window, {segment: first}))
        first += segment.length
    if decoding:
        groups.append(_make_group(layout, device, window, decoding))
    return groups


def _make_group(
    layout: Layout, device: torch.device, window: int, firsts: dict[Segment, int]
) -> _Group:
    """Build a group's indices and mask. `firsts` has each segment's first token in the pass."""
    at = layout.on(device)
    spans = [range(first, first + segment.length) for segment, first in firsts.items()]
    tokens = torch.tensor(spans, device=device)
    positions = at.positions[tokens]

    width = max(min(segment.end, segment.length + window - 1) for segment in firsts)
    key_positions = positions[:, -1:] - torch.arange(width - 1, -1, -1, device=device)
    distance = positions[:, :, None] - key_positions[:, None, :]
    exists = key_positions[:, None, :] >= 0
    mask = exists & (distance >= 0) & (distance < window)

    # Padding repeats a real slot: an unwritten one may hold NaN, which no mask hides.
    row_starts = at.starts[tokens[:, :1]]
    slots = at.table[row_starts + key_positions.clamp(min=0)]
    return _Group(tokens, slots, mask)
