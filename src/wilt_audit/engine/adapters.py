"""Puts a PEFT adapter on its base."""

import re
from typing import Any

_EMBEDDING = re.compile(r"(embed_tokens|wte|lm_head)\.(\w+\.)?(?<!lora_[AB]\.)weight$")


def with_adapter(model: Any, adapter: str, revision: str | None, vocabulary: int | None) -> Any:
    """Put an adapter on a model, unmerged, as merging would round it into the weights' dtype.

    `vocabulary` is the length of the adapter's tokenizer, which may have added tokens.
    """
    from peft import PeftConfig, get_peft_model, load_peft_weights, set_peft_model_state_dict

    config = PeftConfig.from_pretrained(adapter, revision=revision)
    if config.is_prompt_learning:
        raise ValueError("its adapter is a learnt prompt, which has no tokens to put in a context.")
    stored = load_peft_weights(adapter, device="cpu", revision=revision)
    sizes = [len(weight) for name, weight in stored.items() if _EMBEDDING.search(name)]
    rows = len(model.get_input_embeddings().weight)
    if sizes and max(sizes) != rows:
        model.resize_token_embeddings(max(sizes), mean_resizing=False)
    elif not sizes and getattr(config, "trainable_token_indices", None):
        model.resize_token_embeddings(max(rows, vocabulary or 0), mean_resizing=False)

    adapted = get_peft_model(model, config)
    report: Any = set_peft_model_state_dict(adapted, stored)
    # The report also has the base's weights, and second copies of its embeddings.
    reported = [*report.missing_keys, *report.unexpected_keys]
    unmatched = [name for name in reported if "lora_" in name]
    if unmatched:
        problem = f"{len(unmatched)} of its adapter's weights are missing or fit no layer"
        raise ValueError(f"{problem}, such as {unmatched[0]}.")
    return adapted.get_base_model()
