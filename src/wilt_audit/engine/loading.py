"""Puts a model's weights on a device."""

import logging
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
)
from transformers.quantizers.auto import AutoHfQuantizer
from transformers.utils.import_utils import is_peft_available
from transformers.utils.logging import set_tqdm_hook

from . import cpu
from .adapters import check_adapter, trained_class, with_adapter
from .memory import is_out_of_memory

_LOADING = threading.Lock()
# What `torch.compile` puts in the name of each weight.
_COMPILED = "_orig_mod."
# The other ways to initialise a LoRA adapter also change its base.
_INITS_THAT_KEEP_THE_BASE = (True, False, "gaussian")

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
        """A name that is the same for weights that can share one copy."""
        return repr(self)


def shareable_base(weights: Weights) -> Weights | None:
    """Return the base model's weights, or None if the adapter changes any of them."""
    if not weights.adapter:
        return weights
    from peft import PeftConfig, load_peft_weights

    config = PeftConfig.from_pretrained(weights.adapter, revision=weights.adapter_revision)
    if getattr(config, "init_lora_weights", None) not in _INITS_THAT_KEEP_THE_BASE:
        return None
    if any(getattr(config, key, None) for key in ("layer_replication", "trainable_token_indices")):
        return None
    stored = load_peft_weights(weights.adapter, device="cpu", revision=weights.adapter_revision)
    if not all("lora_" in name for name in stored):
        return None
    return replace(weights, adapter=None, adapter_revision=None)


def resolve_device(device: str) -> str:
    """Give each device one name, so that roles on the same device share an engine."""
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


def model_classes(config: Any) -> list[Any]:
    """List the classes that load a model with this config, leanest first, or raise `ValueError`."""
    if "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or {}):
        kinds: list[Any] = [AutoModelForCausalLM]
    else:
        mappings = {
            AutoModelForCausalLM: MODEL_FOR_CAUSAL_LM_MAPPING,
            AutoModelForImageTextToText: MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        }
        kinds = [kind for kind, mapping in mappings.items() if type(config) in mapping]
    # BERT and its like have a causal class too, and read ahead unless their config says not to.
    is_masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING
    is_encoder = is_masked and not getattr(config, "is_decoder", False)
    if not kinds or config.is_encoder_decoder or is_encoder:
        raise ValueError(f"a {config.model_type} model is no causal language model.")
    return kinds


def read_config(weights: Weights) -> Any:
    return AutoConfig.from_pretrained(
        weights.source, revision=weights.revision, trust_remote_code=weights.trust_remote_code
    )


def check_loadable(weights: Weights, device: str) -> None:
    """Raise what `load` would, as far as that can be told without downloading the weights."""
    config = read_config(weights)
    model_classes(config)
    quantisation = getattr(config, "quantization_config", None)
    if quantisation:
        quantiser = AutoHfQuantizer.from_config(quantisation, pre_quantized=True)
        quantiser.validate_environment(device_map={"": device} if device != "spread" else "auto")
    if weights.adapter and not is_peft_available():
        raise ImportError("an adapter needs peft. Install wilt-audit[peft].")
    if weights.adapter:
        check_adapter(weights.adapter, weights.adapter_revision)


def load(weights: Weights, device: str, vocabulary: int | None = None) -> Any:
    """Load a transformers model. If it does not fit its GPU, spread it over all of them."""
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
    is_emulated = first.is_cpu and not cpu.supports(first)
    if weights.dtype == "auto" and is_emulated and not getattr(model, "hf_quantizer", None):
        model.float()
    if weights.adapter:
        with exclusive_load():
            model = with_adapter(model, weights.adapter, weights.adapter_revision, vocabulary)
    return model.eval()


def _pretrained(weights: Weights, device_map: str, renamed: dict[str, str] | None = None) -> Any:
    with exclusive_load():
        config = read_config(weights)
        kinds = model_classes(config)
        kind = kinds[0]
        if weights.adapter:
            kind = trained_class(kinds, config, weights.adapter, weights.adapter_revision)
        model, report = kind.from_pretrained(
            weights.source,
            revision=weights.revision,
            dtype=weights.dtype,
            device_map=device_map,
            trust_remote_code=weights.trust_remote_code,
            key_mapping=renamed,
            output_loading_info=True,
        )
    missing = sorted(report["missing_keys"])
    if not missing:
        return model
    was_compiled = any(_COMPILED in key for key in report["unexpected_keys"])
    if was_compiled and not renamed:
        del model
        return _pretrained(weights, device_map, {re.escape(_COMPILED): ""})
    # Transformers has filled them with random numbers.
    raise ValueError(f"its files lack {len(missing)} of the model's weights, such as {missing[0]}.")


@contextmanager
def exclusive_load() -> Iterator[None]:
    """Let one load run at a time, since a load changes state that the whole process shares.

    It also hides transformers' progress bar, which would break up ours. Downloads keep theirs.
    """

    def hidden(bar: Any, args: Any, options: Any) -> Any:
        return bar(*args, **options | {"disable": True})

    with _LOADING:
        hook = set_tqdm_hook(hidden)
        try:
            yield
        finally:
            set_tqdm_hook(hook)
