"""Kernels for x86 Linux, compiled by Numba on first use. Elsewhere torch's own are used."""

import ctypes
import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

parallel: Any = None
if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
    parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def supports(tensor: Tensor) -> bool:
    return bool(parallel) and tensor.is_cpu and tensor.dtype in (torch.float32, torch.bfloat16)


def attention_for(queries: Tensor, keys: Tensor, values: Tensor) -> Callable[..., Tensor] | None:
    if not supports(queries):
        return None
    from .attention import attend, can_attend

    return attend if can_attend(queries, keys, values) else None


def accelerate(model: nn.Module) -> None:
    """Swap in a faster twin for each layer that has one."""
    if not all(supports(parameter) for parameter in model.parameters()):
        return
    from .linear import prepacked
    from .norm import FusedNorm

    # Names only, so that each original's memory is freed as soon as it is replaced.
    # PEFT reads its adapters' weights directly, so those stay.
    names = [name for name, _ in model.named_modules() if "lora_" not in name]
    for name in names:
        module = model.get_submodule(name)
        twin = FusedNorm(module) if FusedNorm.replaces(module) else prepacked(module)
        if twin:
            model.set_submodule(name, twin)
    # What is left would keep the whole checkpoint mapped.
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
