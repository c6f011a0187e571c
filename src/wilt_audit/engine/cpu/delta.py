"""Qwen3.5's gated delta rule, straight from the pool of states: each is read and written once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn.functional import silu, softplus

from ..recurrent import Group, StatePool
from .simd import LANES, fma, load, pointer, splat, store, total
from .threads import kernel, launch, tasks

_KINDS = ("Qwen3_5GatedDeltaNet", "Qwen3_5MoeGatedDeltaNet")
# What transformers adds to a query's or key's squared length.
_EPSILON = 1e-6


@kernel
def _convolve(args: Any) -> None:
    """Convolve each piece's inputs, after those in its state, and keep the last of them."""
    x, weights = pointer(args[2], np.float32), pointer(args[3], np.float32)
    states, out = pointer(args[4], np.float32), pointer(args[5], np.float32)
    table = pointer(args[6], np.int64)
    pieces, channels, taps = args[7], args[8], args[9]

    for piece in tasks(args, pieces):
        first, length = table[4 * piece], table[4 * piece + 1]
        # Where place 0 would be in each state, which has the places before it.
        before = (table[4 * piece + 2] + 1) * taps * channels
        after = (table[4 * piece + 3] + 1) * taps * channels
        for t in range(length):
            for c in range(0, channels, LANES):
                sums = splat(0)
                for tap in range(taps):
                    at = (t + tap + 1 - taps) * channels + c
                    seen = load(states, before + at) if at < 0 else load(x, first * channels + at)
                    sums = fma(seen, load(weights, tap * channels + c), sums)
                store(out, (first + t) * channels + c, sums)
        for kept in range(-taps * channels, 0, LANES):
            at = length * channels + kept
            seen = load(states, before + at) if at < 0 else load(x, first * channels + at)
            store(states, after + kept, seen)


@njit(forceinline=True, error_model="numpy")
def _inverse_length(x: Any, at: int, size: int) -> Any:
    squares = splat(0)
    for i in range(at, at + size, LANES):
        squares = fma(load(x, i), load(x, i), squares)
    return 1 / np.sqrt(total(squares) + _EPSILON)


@kernel
def _recur(args: Any) -> None:
    """Run each piece through each head's state, which is laid out as [values / LANES, key, LANES].

    A token's inputs are its queries, keys and values, end to end.
    """
    x, states = pointer(args[2], np.float32), pointer(args[5], np.float32)
    decays, betas = pointer(args[3], np.float32), pointer(args[4], np.float32)
    out, table = pointer(args[6], np.float32), pointer(args[7], np.int64)
    pieces, heads, key_heads, key_size, size = args[8], args[9], args[10], args[11], args[12]
    channels = 2 * key_heads * key_size + heads * size

    for task in tasks(args, pieces * heads):
        piece, head = task // heads, task % heads
        first, length = table[4 * piece], table[4 * piece + 1]
        # A block's columns depend on no others, and stay in the first cache for all the tokens.
        for column in range(0, size, LANES):
            source = ((table[4 * piece + 2] * heads + head) * size + column) * key_size
            own = ((table[4 * piece + 3] * heads + head) * size + column) * key_size
            for token in range(first, first + length):
                query = token * channels + head // (heads // key_heads) * key_size
                key = query + key_heads * key_size
                value = (token + 1) * channels - (heads - head) * size + column
                decay, beta = decays[token * heads + head], betas[token * heads + head]
                scale = _inverse_length(x, key, key_size)

                recalled = splat(0)
                for i in range(key_size):
                    recalled = fma(splat(x[key + i]), load(states, source + i * LANES), recalled)
                surprise = fma(recalled, splat(-decay * scale), load(x, value))
                added = fma(surprise, splat(beta * scale), splat(0))
                sums = splat(0)
                for i in range(key_size):
                    kept = fma(load(states, source + i * LANES), splat(decay), splat(0))
                    row = fma(splat(x[key + i]), added, kept)
                    store(states, own + i * LANES, row)
                    sums = fma(splat(x[query + i]), row, sums)
                scale = _inverse_length(x, query, key_size) / np.sqrt(key_size)
                sums = fma(sums, splat(scale), splat(0))
                store(out, (token * heads + head) * size + column, sums)
                source = own


class DeltaRule:
    """Takes the place of a layer's own forward pass, for all of a step's tokens at once."""

    def __init__(self, layer: Any) -> None:
        self._layer = layer
        # (tap, channel)
        self._weights = layer.conv1d.weight.detach()[:, 0].T.float().contiguous()

    @staticmethod
    def replaces(layer: Any) -> bool:
        return (
            type(layer).__name__ in _KINDS
            # An adapter may have wrapped it.
            and type(layer.conv1d) is torch.nn.Conv1d
            and layer.conv1d.bias is None
            and layer.activation == "silu"
            and layer.head_k_dim % LANES == layer.head_v_dim % LANES == 0
        )

    def __call__(self, hidden: Tensor, groups: Sequence[Group], pool: StatePool) -> Tensor:
        layer, weights = self._layer, self._weights
        x = layer.in_proj_qkv(hidden).float().contiguous()
        mixed = torch.empty_like(x)
        past = pool.held(("conv", layer.layer_idx), weights.shape, like=x)
        _by_group(_convolve, groups, (x, weights, past, mixed), weights.T.shape)
        silu(mixed, inplace=True)

        rates = softplus(layer.in_proj_a(hidden).float() + layer.dt_bias)
        decays = (-layer.A_log.float().exp() * rates).exp()
        betas = layer.in_proj_b(hidden).sigmoid().float()
        heads, key_size, size = layer.num_v_heads, layer.head_k_dim, layer.head_v_dim
        states = pool.held(("recurrent", layer.layer_idx), (heads, size, key_size), like=x)
        out = x.new_empty((x.shape[1] * heads, size))
        sizes = heads, layer.num_k_heads, key_size, size
        _by_group(_recur, groups, (mixed, decays, betas, states, out), sizes)

        gated = layer.norm(out.to(hidden.dtype), layer.in_proj_z(hidden).view(-1, size))
        output: Tensor = layer.out_proj(gated.view(*hidden.shape[:2], -1))
        return output


def _by_group(
    compiled: Any, groups: Sequence[Group], tensors: Sequence[Tensor], sizes: Sequence[int]
) -> None:
    """Run a kernel on one group after another, as a row's later pieces need its earlier states."""
    addresses = [tensor.data_ptr() for tensor in tensors]
    for group in groups:
        table = group.table
        launch(compiled, torch.float32, *addresses, table.data_ptr(), len(table), *sizes)
