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


def compile_kernels() -> None:
    """Compile the kernels ahead of their first use. Numba keeps them beside the source."""
    if parallel:
        from . import attention, delta, linear, norm  # noqa: F401


def attention_for(queries: Tensor, keys: Tensor, values: Tensor) -> Callable[..., Tensor] | None:
    if not supports(queries):
        return None
    from .attention import attend, can_attend

    return attend if can_attend(queries, keys, values) else None


def delta_rule_for(layer: nn.Module) -> Callable[..., Tensor] | None:
    if not _can_swap(layer):
        return None
    from .delta import DeltaRule

    return DeltaRule(layer) if DeltaRule.replaces(layer) else None


def prepack(model: nn.Module) -> None:
    """Swap in a faster twin for each plain linear layer."""
    if _can_swap(model):
        from .linear import prepacked

        _swap(model, prepacked)


def fuse_norms(model: nn.Module) -> None:
    if _can_swap(model):
        from .norm import FusedNorm

        _swap(model, lambda module: FusedNorm(module) if FusedNorm.replaces(module) else None)
        # The weights that no twin has copied would keep the whole checkpoint mapped.
        for parameter in model.parameters():
            parameter.data = parameter.data.clone()


def _can_swap(model: nn.Module) -> bool:
    is_quantised = getattr(model, "hf_quantizer", None)
    return not is_quantised and all(supports(parameter) for parameter in model.parameters())


def _swap(model: nn.Module, twin_of: Callable[[nn.Module], nn.Module | None]) -> None:
    # Names only, so that each original's memory is freed as soon as it is replaced.
    # PEFT reads its adapters' weights directly, so those stay.
    names = [name for name, _ in model.named_modules() if "lora_" not in name]
    for name in names:
        twin = twin_of(model.get_submodule(name))
        if twin:
            model.set_submodule(name, twin)
