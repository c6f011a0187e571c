"""Linear layers over prepacked weights.

Most CPUs multiply bfloat16 more slowly than float32. There the kernel reads bfloat16, for half
the memory traffic, and multiplies in float32, which gives the same products.
A row's sums do not depend on its neighbours in the batch.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from ..memory import allocate
from . import supports
from .simd import (
    CACHE_LINE,
    FAST_PAIRS,
    FEATURES,
    LANES,
    accumulate,
    load,
    pointer,
    prefetch,
    splat,
    store,
    widen,
    zeros,
)
from .threads import kernel, launch, tasks

# As many rows as the registers can hold sums for.
_TILE = 12 if LANES == 32 else 6
_THIRD = _TILE // 3
_TWO_THIRDS = 2 * _TILE // 3
# Inputs are taken in blocks that stay in the L2 cache while the weights stream past.
_BLOCK_FLOATS = 160_000
_PANELS_A_TASK = 2
# How far ahead weights are prefetched.
_AHEAD = 64 * LANES
# The batch size for which oneDNN lays weights out.
_ONEDNN_ROWS = 64


@njit(forceinline=True, error_model="numpy")
def _tile(sums: Any, x: Any, w: Any, out: Any, at: Any, shape: Any) -> None:
    """Multiply one tile of rows by one panel of weights, and store the rows that exist."""
    x_at, row, panel = at
    rows, inputs, outputs = shape
    w_at = panel * inputs * LANES
    for _ in range(inputs // LANES):
        for k in range(LANES):
            prefetch(w, w_at + _AHEAD)
            sums = accumulate(sums, x, x_at + k, load(w, w_at))
            w_at += LANES
        x_at += _TILE * LANES
    for r in range(min(len(sums), rows - row)):
        store(out, (row + r) * outputs + panel * LANES, sums[r])


@njit(forceinline=True, error_model="numpy")
def _interleave(x: Any, tiles: Any, first: int, end: int, inputs: int) -> None:
    """Lay rows out as [tile, inputs / LANES, row, LANES], with zeros to fill the last tile."""
    for row in range(-(-(end - first) // _THIRD) * _THIRD):
        at = row // _TILE * _TILE * inputs + row % _TILE * LANES
        for k in range(0, inputs, LANES):
            value = widen(x, (first + row) * inputs + k) if first + row < end else splat(0)
            store(tiles, at + k * _TILE, value)


@njit(error_model="numpy")
def _multiply(args: Any, in_type: Any, tile_type: Any, out_type: Any) -> None:
    """Compute this thread's share of `out = x @ w`, a block of rows by some panels at a time."""
    x = pointer(args[2], in_type)
    w = pointer(args[3], in_type)
    out = pointer(args[4], out_type)
    shape = args[5], args[6], args[7]
    rows, inputs, outputs = shape

    block = min(max(3, _BLOCK_FLOATS // inputs // _TILE), -(-rows // _TILE)) * _TILE
    # Each thread lays out its own copy, which then sits in its own cache.
    scratch = np.empty(block * inputs + LANES, np.float32)
    aligned = (np.int64(scratch.ctypes.data) + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
    tiles = pointer(aligned, tile_type)
    # The first row of the block that is in `tiles`.
    held = -1

    panels = outputs // LANES
    groups = -(-panels // _PANELS_A_TASK)
    for task in tasks(args, groups * -(-rows // block)):
        first = task // groups * block
        group = task % groups * _PANELS_A_TASK
        end = min(first + block, rows)
        if first != held:
            _interleave(x, tiles, first, end, inputs)
            held = first
        for panel in range(group, min(group + _PANELS_A_TASK, panels)):
            for row in range(first, end, _TILE):
                at = (row - first) * inputs, row, panel
                if rows - row > _TWO_THIRDS:
                    _tile(zeros(_TILE), tiles, w, out, at, shape)
                elif rows - row > _THIRD:
                    _tile(zeros(_TWO_THIRDS), tiles, w, out, at, shape)
                else:
                    _tile(zeros(_THIRD), tiles, w, out, at, shape)
    # Numba frees an array after its last use by name, and a pointer into it does not count.
    scratch[0] = 0


@kernel
def _multiply_kernel(args: Any) -> None:
    is_bfloat16 = args[1]
    is_paired = args[8]
    if is_paired:
        _multiply(args, np.uint32, np.uint32, np.uint16)
    elif is_bfloat16:
        _multiply(args, np.uint16, np.float32, np.uint16)
    else:
        _multiply(args, np.float32, np.float32, np.float32)


class PanelLinear(nn.Module):
    """A linear layer stored as [outputs / LANES, inputs, LANES], the kernel's reading order."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.outputs, self.inputs = linear.weight.shape
        weight = linear.weight.detach().reshape(-1, LANES, self.inputs)
        self.dtype = weight.dtype
        self.offset = None if linear.bias is None else linear.bias.clone()
        self.paired = FAST_PAIRS and self.dtype == torch.bfloat16 and self.inputs % (2 * LANES) == 0
        if self.paired:
            # A pair moves about as if it were one float32. `store` expects even outputs first.
            weight = weight.view(torch.float32).unflatten(1, (-1, 2)).permute(0, 3, 2, 1)
        elif self.dtype == torch.bfloat16:
            # Torch transposes integers three times as fast.
            weight = weight.view(torch.int16).mT
        else:
            weight = weight.mT
        self.panels = allocate(weight.shape, weight).copy_(weight)
        self._sizes = self.panels.shape[1], self.outputs, self.paired

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != self.dtype or x.shape[-1] != self.inputs:
            raise TypeError(f"expected {self.inputs} of {self.dtype}, got {x.shape} of {x.dtype}")
        x = x.contiguous()
        out = x.new_empty((*x.shape[:-1], self.outputs))
        rows = x.numel() // self.inputs
        if rows:
            addresses = x.data_ptr(), self.panels.data_ptr(), out.data_ptr()
            launch(_multiply_kernel, self.dtype, *addresses, rows, *self._sizes)
        return out if self.offset is None else out.add_(self.offset)


class OneDnnLinear(nn.Module):
    """A linear layer in oneDNN's layout, for CPUs with matrix units."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _ONEDNN_ROWS)
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return out


def prepacked(module: nn.Module) -> nn.Module | None:
    """Make a prepacked copy of a plain linear layer, or return None if no kernel can take it."""
    if type(module) is not nn.Linear:
        return None
    weight = module.weight
    if not supports(weight) or any(size % LANES for size in weight.shape):
        return None
    return _twin(module) if _agrees_with_torch(weight.dtype) else None


def _twin(linear: nn.Linear) -> nn.Module:
    matrix_units = linear.weight.dtype == torch.bfloat16 and FEATURES.get("amx-bf16")
    return OneDnnLinear(linear) if matrix_units else PanelLinear(linear)


@cache
def _agrees_with_torch(dtype: torch.dtype) -> bool:
    """Check the kernel against torch, since it may be compiled for a CPU that no test has met."""
    generator = torch.Generator().manual_seed(0)
    size = 4 * LANES
    # Small whole numbers, whose sums are exact in any order.
    x, weight = torch.randint(-1, 2, (2, size, size), generator=generator).to(dtype)
    linear = nn.Linear(size, size, bias=False, device="meta")
    linear.weight = nn.Parameter(weight, requires_grad=False)
    return torch.equal(_twin(linear)(x), linear(x))
