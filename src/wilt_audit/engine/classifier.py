"""A sequence classifier. It has no cache, so transformers' own forward pass serves."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from .loading import Weights, alone_and_quiet

_BATCH = 32
_MAX_TOKENS = 512


class Classifier:
    def __init__(self, weights: Weights, device: str) -> None:
        options: dict[str, Any] = {
            "revision": weights.revision,
            "trust_remote_code": weights.trust_remote_code,
        }
        dtype = _quickest_dtype(device) if weights.dtype == "auto" else weights.dtype
        self.tokenizer = AutoTokenizer.from_pretrained(weights.source, **options)
        with alone_and_quiet():
            self.model = AutoModelForSequenceClassification.from_pretrained(
                weights.source, dtype=dtype, device_map=device, **options
            ).eval()
        # An embedding is looked up, and costs no compute.
        self.parameters: int = self.model.num_parameters(exclude_embeddings=True)

    def classify(self, pairs: Sequence[tuple[str, str]]) -> tuple[list[list[float]], int]:
        """Each pair of texts' probability of each label, and the tokens that were read."""
        probabilities = []
        tokens = 0
        for start in range(0, len(pairs), _BATCH):
            firsts, seconds = zip(*pairs[start : start + _BATCH], strict=True)
            batch = self.tokenizer(
                list(firsts),
                list(seconds),
                padding=True,
                truncation=True,
                max_length=_MAX_TOKENS,
                split_special_tokens=True,
                return_tensors="pt",
            )
            logits = self.model(**batch.to(self.model.device)).logits
            probabilities += logits.float().softmax(-1).tolist()
            tokens += int(batch["attention_mask"].sum())
        return probabilities, tokens


@lru_cache(maxsize=1)
def classifier(weights: Weights, device: str) -> Classifier:
    """Call it on the device's engine thread, where loads take turns."""
    return Classifier(weights, "auto" if device == "spread" else device)


def _quickest_dtype(device: str) -> str:
    """A CPU without bfloat16 instructions emulates them, several times more slowly."""
    has_bfloat16 = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return "bfloat16" if has_bfloat16 else "float32"
