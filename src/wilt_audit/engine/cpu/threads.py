"""Runs kernels on torch's own OpenMP threads.

Numba's `prange` starts a second pool, and two pools that spin while idle starve each other.
"""

import ctypes
from array import array
from collections.abc import Iterator
from typing import Any

import torch
from numba import cfunc, njit, types

from . import parallel
from .simd import claim

parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
parallel.restype = None
_NO_FLAGS = 0

# A kernel takes a task counter, whether its tensors are bfloat16, then its own arguments.
kernel = cfunc(types.void(types.CPointer(types.int64)), cache=True, error_model="numpy")


@njit
def tasks(args: Any, count: int) -> Iterator[int]:
    """Yield this thread's share of `range(count)`."""
    task = claim(args)
    while task < count:
        yield task
        task = claim(args)


def launch(compiled: Any, dtype: torch.dtype, *arguments: int) -> None:
    """Run a kernel on every thread, and wait for all of them."""
    first_task = 0
    is_bfloat16 = dtype == torch.bfloat16
    block = array("q", (first_task, is_bfloat16, *arguments))
    block_address, _ = block.buffer_info()
    parallel(compiled.address, block_address, torch.get_num_threads(), _NO_FLAGS)
