"""Puts a PEFT adapter on its base."""

import re
from collections.abc import Sequence
from typing import Any

import torch

_EMBEDDING = re.compile(r"(embed_tokens|wte|lm_head)\.(\w+\.)?(?<!lora_[AB]\.)weight$")
# What peft puts before a layer's own name, and its name for the one adapter.
_PREFIX, _NAME = "base_model.model.", "default"


def trained_class(kinds: Sequence[Any], config: Any, adapter: str, revision: str | None) -> Any:
    """Choose, of the classes that can load a base, the one whose layers the adapter names."""
    from peft import load_peft_weights

    if len(kinds) == 1:
        return kinds[0]
    stored = load_peft_weights(adapter, device="cpu", revision=revision)
    paths = [name.removeprefix(_PREFIX).split(".") for name in stored]

    def steps_matched(kind: Any) -> int:
        with torch.device("meta"):
            layers = dict(kind.from_config(config).named_modules())
        return sum(".".join(path[:end]) in layers for path in paths for end in range(len(path)))

    return max(kinds, key=steps_matched)


def check_adapter(adapter: str, revision: str | None) -> Any:
    """Read an adapter's config. Raise `ValueError` if it is more than a change of weights."""
    from peft import PeftConfig

    config = PeftConfig.from_pretrained(adapter, revision=revision)
    if config.is_prompt_learning:
        raise ValueError("its adapter is a learnt prompt, which has no tokens to put in a context.")
    if getattr(config, "alora_invocation_tokens", None):
        raise ValueError("its adapter is an aLoRA, which acts on only part of a conversation.")
    return config


def with_adapter(model: Any, adapter: str, revision: str | None, vocabulary: int | None) -> Any:
    """Put an adapter on a model, unmerged, as merging would round it into the weights' dtype.

    `vocabulary` is the length of the adapter's tokenizer, which may have added tokens.
    """
    from peft import PeftType, get_peft_model, load_peft_weights, set_peft_model_state_dict

    config = check_adapter(adapter, revision)
    stored = load_peft_weights(adapter, device="cpu", revision=revision)
    sizes = [len(weight) for name, weight in stored.items() if _EMBEDDING.search(name)]
    rows = len(model.get_input_embeddings().weight)
    if sizes and max(sizes) != rows:
        model.resize_token_embeddings(max(sizes), mean_resizing=False)
    elif not sizes and getattr(config, "trainable_token_indices", None):
        model.resize_token_embeddings(max(rows, vocabulary or 0), mean_resizing=False)

    adapted = get_peft_model(model, config).eval()
    try:
        report: Any = set_peft_model_state_dict(adapted, stored)
    except KeyError as error:
        raise ValueError(f"its adapter lacks the weight {error}.") from None
    # The report also has the base's weights, and second copies of its embeddings.
    weights, absent = adapted.state_dict(), set(report.missing_keys)
    # A tied layer is stored once, under either name.
    loaded = {weight.data_ptr() for name, weight in weights.items() if name not in absent}
    missing = [name for name in report.missing_keys if _NAME in name.split(".")]
    missing = [name for name in missing if weights[name].data_ptr() not in loaded]
    unmatched = [*missing, *(name for name in report.unexpected_keys if not _is_copy(name))]
    if unmatched:
        problem = f"{len(unmatched)} of its adapter's weights are missing or fit no layer"
        raise ValueError(f"{problem}, such as {unmatched[0]}.")
    if config.peft_type != PeftType.LORA:
        _check_acts_unwrapped(adapted)
    return adapted.get_base_model()


def _is_copy(name: str) -> bool:
    return bool(re.search(r"\b(embed_tokens|wte|lm_head)\.(?!lora_)", name))


def _check_acts_unwrapped(adapted: Any) -> None:
    """Refuse an adapter that acts through peft's wrapper, since the engine calls the bare model."""
    ids = torch.arange(8, device=adapted.get_input_embeddings().weight.device)[None]
    wrapped, bare = (each(input_ids=ids).logits for each in (adapted, adapted.get_base_model()))
    if not torch.allclose(wrapped, bare, atol=1e-2):
        raise ValueError("its kind of adapter runs only through peft's own forward pass.")
