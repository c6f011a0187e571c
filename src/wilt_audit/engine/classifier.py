"""A sequence classifier. It has no cache, so transformers' own forward pass serves."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from .loading import Weights, exclusive_load

_BATCH = 32
_REMEMBERED = 100_000


class Classifier:
    def __init__(self, weights: Weights, device: str) -> None:
        options: dict[str, Any] = {
            "revision": weights.revision,
            "trust_remote_code": weights.trust_remote_code,
        }
        dtype = weights.dtype
        if dtype == "auto":
            # A CPU without bfloat16 instructions emulates them, several times more slowly.
            has_bfloat16 = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
            dtype = "bfloat16" if has_bfloat16 else "float32"
        self.tokenizer = AutoTokenizer.from_pretrained(weights.source, **options)
        with exclusive_load():
            self.model = AutoModelForSequenceClassification.from_pretrained(
                weights.source, dtype=dtype, device_map=device, **options
            ).eval()
        # An embedding is looked up, and costs no compute.
        self.parameters: int = self.model.num_parameters(exclude_embeddings=True)
        # Thousands of samples of one model share many of their sentences.
        self._known: dict[tuple[str, str], tuple[list[float], int]] = {}

    def classify(self, pairs: Sequence[tuple[str, str]]) -> tuple[list[list[float]], int]:
        """Return each pair's probability of each label, and the pairs' total count of tokens."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._known]
        for start in range(0, len(new), _BATCH):
            chunk = new[start : start + _BATCH]
            firsts, seconds = zip(*chunk, strict=True)
            batch = self.tokenizer(
                list(firsts),
                list(seconds),
                padding=True,
                truncation=True,
                max_length=512,
                split_special_tokens=True,
                return_tensors="pt",
            )
            logits = self.model(**batch.to(self.model.device)).logits
            lengths = batch["attention_mask"].sum(1).tolist()
            read = zip(logits.float().softmax(-1).tolist(), lengths, strict=True)
            self._known.update(zip(chunk, read, strict=True))
        known = [self._known[pair] for pair in pairs]
        return [chances for chances, _ in known], sum(tokens for _, tokens in known)


@lru_cache(maxsize=1)
def classifier(weights: Weights, device: str) -> Classifier:
    """Load a classifier, or reuse the last. Call this on the device's engine thread."""
    return Classifier(weights, "auto" if device == "spread" else device)
