"""RMS normalisation in one pass, where transformers takes seven."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from . import supports
from .simd import LANES, fma, load, pointer, splat, store, total
from .threads import kernel, launch, tasks

# These all compute weight * x / rms(x). Other families' differ in small ways.
PLAIN_NORMS = {f"{family}RMSNorm" for family in ("Llama", "Mistral", "Phi3", "Qwen2", "Qwen3")}
_ROWS_A_TASK = 16
# A kernel's arguments are integers, so epsilon travels in fixed point.
_EPSILON_UNIT = 2.0**-60


@njit(error_model="numpy")
def _normalise(args: Any, dtype: Any) -> None:
    x = pointer(args[2], dtype)
    weight = pointer(args[3], dtype)
    out = pointer(args[4], dtype)
    rows = args[5]
    size = args[6]
    epsilon = args[7] * _EPSILON_UNIT

    for task in tasks(args, -(-rows // _ROWS_A_TASK)):
        for row in range(task * _ROWS_A_TASK, min((task + 1) * _ROWS_A_TASK, rows)):
            squares = splat(0)
            for i in range(row * size, (row + 1) * size, LANES):
                squares = fma(load(x, i), load(x, i), squares)
            scale = splat(1 / np.sqrt(total(squares) / size + epsilon))
            for i in range(0, size, LANES):
                scaled = fma(load(x, row * size + i), scale, splat(0))
                store(out, row * size + i, fma(scaled, load(weight, i), splat(0)))


@kernel
def _normalise_kernel(args: Any) -> None:
    is_bfloat16 = args[1]
    if is_bfloat16:
        _normalise(args, np.uint16)
    else:
        _normalise(args, np.float32)


class FusedNorm(nn.Module):
    """A one-pass replacement for one of transformers' RMS norms."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight: Tensor = norm.weight.detach().clone()
        self.epsilon = round(norm.variance_epsilon / _EPSILON_UNIT)

    @staticmethod
    def replaces(module: Any) -> bool:
        """Say whether the module is a norm that the kernel can compute."""
        plain = type(module).__name__ in PLAIN_NORMS
        return plain and supports(module.weight) and len(module.weight) % LANES == 0

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        x = x.to(weight.dtype).contiguous()
        out = torch.empty_like(x)
        size = weight.shape[0]
        rows = x.numel() // size
        addresses = x.data_ptr(), weight.data_ptr(), out.data_ptr()
        launch(_normalise_kernel, x.dtype, *addresses, rows, size, self.epsilon)
        return out
