"""Puts a model's weights on a device."""

import logging
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from transformers import AutoModelForCausalLM
from transformers.utils.logging import set_tqdm_hook

from . import cpu
from .memory import is_out_of_memory

_LOADING = threading.Lock()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weights:
    """Which model to load, and how."""

    source: str
    revision: str | None = None
    adapter: str | None = None
    adapter_revision: str | None = None
    dtype: str = "auto"
    trust_remote_code: bool = False

    @property
    def identity(self) -> str:
        """The same for weights that can share one copy."""
        return repr(self)


def resolve_device(device: str) -> str:
    """One name for each device, so that roles on the same one share an engine."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if device == "spread":
        return device
    if device == "auto":
        device = accelerator.type if accelerator else "cpu"
        if not accelerator:
            _warn_of_unused_gpu()
    parsed = torch.device(device)
    if parsed.type == "cpu":
        return "cpu"
    index = parsed.index or 0
    if not accelerator or accelerator.type != parsed.type:
        raise RuntimeError(f"this machine has no {parsed.type} device")
    if index >= torch.accelerator.device_count():
        raise RuntimeError(f"this machine has no {device}")
    return f"{parsed.type}:{index}"


@cache
def _warn_of_unused_gpu() -> None:
    is_hidden_on_purpose = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden_on_purpose or not shutil.which("nvidia-smi"):
        return
    cause = "its driver does not work" if torch.version.cuda else "torch is a CPU build"
    log.warning(
        "Running on the CPU. This machine seems to have a GPU, but %s. "
        "--device cpu hides this notice.",
        cause,
    )


def load(weights: Weights, device: str) -> Any:
    """A transformers model. One that does not fit its GPU is spread over all of them."""
    try:
        model = _pretrained(weights, "auto" if device == "spread" else device)
    except RuntimeError as error:
        if not is_out_of_memory(error) or torch.accelerator.device_count() < 2:
            raise
        model = None
    # Outside the handler, whose traceback holds the half-loaded weights.
    if model is None:
        model = _pretrained(weights, "auto")
    first = next(model.parameters())
    if weights.dtype == "auto" and first.is_cpu and not cpu.supports(first):
        model.float()
    if weights.adapter:
        # Left unmerged: merging would round the adapter into the weights' dtype.
        with alone_and_quiet():
            options = {"revision": weights.adapter_revision}
            model.load_adapter(weights.adapter, adapter_kwargs=options)
    return model.eval()


def _pretrained(weights: Weights, device_map: str) -> Any:
    with alone_and_quiet():
        return AutoModelForCausalLM.from_pretrained(
            weights.source,
            revision=weights.revision,
            dtype=weights.dtype,
            device_map=device_map,
            trust_remote_code=weights.trust_remote_code,
        )


@contextmanager
def alone_and_quiet() -> Iterator[None]:
    """A load changes state that the whole process shares, so those of two devices take turns.

    Transformers' own bar would tear through the caller's. Downloads keep theirs.
    """

    def hidden(bar: Any, args: Any, options: Any) -> Any:
        return bar(*args, **options | {"disable": True})

    with _LOADING:
        hook = set_tqdm_hook(hidden)
        try:
            yield
        finally:
            set_tqdm_hook(hook)
