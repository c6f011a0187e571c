"""Lets a base model and its LoRA adapters hold one copy of the base's weights."""

from dataclasses import replace
from typing import Any

from .loading import Weights

# The other ways to initialise a LoRA adapter also change its base.
_INITS_THAT_KEEP_THE_BASE = (True, False, "gaussian")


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


def can_lend(model: Any) -> bool:
    is_on_one_device = len({parameter.device for parameter in model.parameters()}) == 1
    return is_on_one_device and not getattr(model, "hf_quantizer", None)


def borrow(model: Any, lender: Any) -> None:
    """Put the lender's layers in place of the model's own, and move the rest to their device."""
    # One of the two may have been loaded with its vision tower, which moves the text layers.
    own_start, their_start = _decoder_name(model), _decoder_name(lender)
    lent = dict(lender.named_modules(remove_duplicate=False))
    for name, module in list(model.named_modules()):
        path = name.removesuffix(".base_layer")
        if path.startswith(own_start):
            path = their_start + path.removeprefix(own_start)
        is_leaf_with_weights = not list(module.children()) and list(module.parameters())
        if is_leaf_with_weights and "lora_" not in name and path in lent:
            model.set_submodule(name, getattr(lent[path], "base_layer", lent[path]))
    model.to(lender.get_input_embeddings().weight.device)


def _decoder_name(model: Any) -> str:
    decoder = model.get_decoder()
    return next((f"{name}." for name, each in model.named_modules() if each is decoder), ".")
