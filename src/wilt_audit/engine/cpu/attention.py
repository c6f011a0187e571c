"""Attention straight from the cache: each token reads its own context once, with no padding."""

import math
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from .simd import (
    CACHE_LINE,
    LANES,
    exp2,
    fma,
    largest,
    load,
    maximum,
    pointer,
    prefetch,
    splat,
    store,
    store_totals,
    total,
)
from .threads import kernel, launch, tasks

# Slots are scattered, so the hardware cannot guess the next one.
_AHEAD = 16
# A kernel's arguments are integers, so the scale travels in fixed point.
_SCALE_UNIT = 2.0**-48
_MASKED_SCORE = -1e30
# Weights below 2 to this power add nothing, and `exp2` has a limited range.
_LOWEST_POWER = -80


@njit(forceinline=True, error_model="numpy")
def _four(cache: Any, slots: Any, j: int, last: int, width: int) -> Any:
    """Return where the next four slots start. Past the end, the last is repeated."""
    for ahead in range(j + _AHEAD, min(j + _AHEAD + 4, last + 1)):
        for i in range(0, width, LANES):
            prefetch(cache, slots[ahead] * width + i)
    return (
        slots[j] * width,
        slots[min(j + 1, last)] * width,
        slots[min(j + 2, last)] * width,
        slots[min(j + 3, last)] * width,
    )


@njit(forceinline=True, error_model="numpy")
def _softmax(scores: Any, at: int, length: int, padded: int, scale: Any) -> Any:
    """Replace scores by their unnormalised weights, and return the weights' sum."""
    for j in range(length, padded):
        scores[at + j] = _MASKED_SCORE
    top = splat(_MASKED_SCORE)
    for j in range(0, padded, LANES):
        top = maximum(top, load(scores, at + j))
    shift = splat(-largest(top))
    sums = splat(0)
    for j in range(0, padded, LANES):
        power = fma(fma(load(scores, at + j), splat(1), shift), splat(scale), splat(0))
        weights = exp2(maximum(power, splat(_LOWEST_POWER)))
        store(scores, at + j, weights)
        sums = fma(weights, splat(1), sums)
    return total(sums)


@njit(error_model="numpy")
def _attend(args: Any, dtype: Any) -> None:
    """Attend for this thread's share of the tokens. `attend` gives the order of the arguments."""
    queries = pointer(args[2], dtype)
    keys = pointer(args[3], dtype)
    values = pointer(args[4], dtype)
    out = pointer(args[5], dtype)
    starts = pointer(args[7], np.int64)
    positions = pointer(args[8], np.int64)
    tokens, heads, kv_heads, size, window = args[9], args[10], args[11], args[12], args[13]
    scale = np.float32(args[14] * _SCALE_UNIT)

    group = heads // kv_heads
    width = kv_heads * size
    stride = (window // LANES + 1) * LANES
    # One token's queries, sums and scores, as float32.
    scratch = np.empty(heads * (stride + 2 * size) + LANES, np.float32)
    aligned = (np.int64(scratch.ctypes.data) + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
    q = pointer(aligned, np.float32)
    sums = pointer(aligned + 4 * heads * size, np.float32)
    scores = pointer(aligned + 8 * heads * size, np.float32)
    norms = np.empty(heads, np.float32)

    for token in tasks(args, tokens):
        length = min(positions[token] + 1, window)
        first = starts[token] + positions[token] + 1 - length
        slots = pointer(args[6] + 8 * first, np.int64)
        for i in range(0, heads * size, LANES):
            store(q, i, load(queries, token * heads * size + i))
            store(sums, i, splat(0))

        # Score each head's query against four keys at a time.
        for j in range(0, length, 4):
            a, b, c, d = _four(keys, slots, j, length - 1, width)
            for kv in range(kv_heads):
                for head in range(kv * group, (kv + 1) * group):
                    sa = sb = sc = sd = splat(0)
                    for i in range(0, size, LANES):
                        x = load(q, head * size + i)
                        k = kv * size + i
                        sa, sb = fma(x, load(keys, a + k), sa), fma(x, load(keys, b + k), sb)
                        sc, sd = fma(x, load(keys, c + k), sc), fma(x, load(keys, d + k), sd)
                    store_totals(scores, head * stride + j, (sa, sb, sc, sd))

        for head in range(heads):
            padded = -(-length // LANES) * LANES
            norms[head] = _softmax(scores, head * stride, length, padded, scale)

        # Add up the weighted values, again four at a time.
        for j in range(0, length, 4):
            a, b, c, d = _four(values, slots, j, length - 1, width)
            for kv in range(kv_heads):
                for i in range(0, size, LANES):
                    k = kv * size + i
                    va, vb = load(values, a + k), load(values, b + k)
                    vc, vd = load(values, c + k), load(values, d + k)
                    for head in range(kv * group, (kv + 1) * group):
                        at = head * stride + j
                        y = load(sums, head * size + i)
                        y = fma(splat(scores[at + 1]), vb, fma(splat(scores[at]), va, y))
                        y = fma(splat(scores[at + 3]), vd, fma(splat(scores[at + 2]), vc, y))
                        store(sums, head * size + i, y)

        for head in range(heads):
            for i in range(head * size, (head + 1) * size, LANES):
                y = fma(load(sums, i), splat(1 / norms[head]), splat(0))
                store(out, token * heads * size + i, y)
    # Numba frees an array after its last use by name, and the pointers above do not count.
    scratch[0] = 0


@kernel
def _attend_kernel(args: Any) -> None:
    is_bfloat16 = args[1]
    if is_bfloat16:
        _attend(args, np.uint16)
    else:
        _attend(args, np.float32)


def can_attend(queries: Tensor, keys: Tensor, values: Tensor) -> bool:
    """Say whether the kernel can take tensors of these types, shapes and layouts."""
    return (
        queries.dtype == keys.dtype == values.dtype
        and keys.shape == values.shape
        and keys.is_contiguous()
        and values.is_contiguous()
        and queries.shape[-1] == keys.shape[-1]
        and queries.shape[-1] % LANES == 0
    )


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    table: Tensor,
    starts: Tensor,
    positions: Tensor,
    window: int,
    scale: float,
) -> Tensor:
    """Attend from token t to the last `window` of `table[starts[t]:][: positions[t] + 1]`."""
    queries = queries.contiguous()
    out = torch.empty_like(queries)
    tensors = queries, keys, values, out, table, starts, positions
    tokens, heads, size = queries.shape
    # The kernel takes powers of 2, not of e.
    fixed_scale = round(scale * math.log2(math.e) / _SCALE_UNIT)
    sizes = tokens, heads, keys.shape[1], size, window, fixed_scale
    addresses = [tensor.data_ptr() for tensor in tensors]
    launch(_attend_kernel, queries.dtype, *addresses, *sizes)
    return out
