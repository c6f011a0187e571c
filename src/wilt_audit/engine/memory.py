"""How much memory a device has left, and how to take a lot of it."""

import math
import mmap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
import torch

_CGROUP = Path("/sys/fs/cgroup")
_HUGE_PAGE = 2**21


def free_bytes(device: torch.device) -> int:
    """Measure a device's free memory, counting what torch has cached but is not using."""
    if device.type == "cpu":
        return min(psutil.virtual_memory().available, _container_bytes())
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    accelerator = torch.accelerator
    cached = accelerator.memory_reserved(device) - accelerator.memory_allocated(device)
    return accelerator.get_memory_info(device)[0] + cached


def allocate(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """Make an empty tensor. On Linux it has huge pages, and returns to the system when freed."""
    size = math.prod(shape) * like.element_size()
    if not like.is_cpu or size < _HUGE_PAGE or not hasattr(mmap, "MADV_HUGEPAGE"):
        return like.new_empty(shape)
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise MemoryError from error
    with suppress(OSError):  # The kernel was built without them.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=like.dtype).view(*shape)


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA's allocator raises a class of its own.
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    phrases = ("out of memory", "can't allocate memory")
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)


def _container_bytes() -> int:
    """Measure the memory left under a container's limit, which psutil does not see."""
    try:
        limit = int((_CGROUP / "memory.max").read_text())
        lines = (_CGROUP / "memory.stat").read_text().splitlines()
        used = dict(line.split() for line in lines)
        return limit - int(used["anon"])
    except (OSError, ValueError):
        return 2**62
