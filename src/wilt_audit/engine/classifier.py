"""A sequence classifier. It has no cache, so transformers' own forward pass serves."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention

from .loading import Weights, exclusive_load

_BATCH = 16
_REMEMBERED = 100_000


def load_encoder(kind: Any, weights: Weights, device: str) -> tuple[Any, Any]:
    """Load a tokenizer, and a model of this `kind` of transformers' auto classes."""
    options: dict[str, Any] = {
        "revision": weights.revision,
        "trust_remote_code": weights.trust_remote_code,
    }
    dtype = weights.dtype
    if dtype == "auto":
        # A CPU without bfloat16 instructions emulates them, several times more slowly.
        has_bfloat16 = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        dtype = "bfloat16" if has_bfloat16 else "float32"
    tokenizer = AutoTokenizer.from_pretrained(weights.source, **options)
    place = "auto" if device == "spread" else device
    with exclusive_load():
        model = kind.from_pretrained(weights.source, dtype=dtype, device_map=place, **options)
    return tokenizer, model.eval()


class Classifier:
    def __init__(self, weights: Weights, device: str) -> None:
        kind = AutoModelForSequenceClassification
        self.tokenizer, self.model = load_encoder(kind, weights, device)
        for module in self.model.modules():
            if isinstance(module, DisentangledSelfAttention) and module.relative_attention:
                module.register_forward_pre_hook(_keep_near_distances, with_kwargs=True)
        # An embedding is looked up, and costs no compute.
        self.parameters: int = self.model.num_parameters(exclude_embeddings=True)
        # Thousands of samples of one model share many of their sentences.
        self._known: dict[tuple[str, str], tuple[list[float], int]] = {}

    def classify(self, pairs: Sequence[tuple[str, str]]) -> tuple[list[list[float]], int]:
        """Return each pair's probability of each label, and the pairs' total count of tokens."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._known]
        # Pairs of a like length need the least padding.
        new.sort(key=lambda pair: len("".join(pair)))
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


def _keep_near_distances(
    attention: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Give a DeBERTa layer the embeddings of only the distances that its input has.

    It would project all 512, which takes longer than reading a sentence. The result is the same.
    """
    embeddings = kwargs["rel_embeddings"]
    middle = len(embeddings) // 2
    span = attention.pos_ebd_size = min(middle, args[0].shape[1])
    return args, kwargs | {"rel_embeddings": embeddings[middle - span : middle + span]}


@lru_cache(maxsize=1)
def classifier(weights: Weights, device: str) -> Classifier:
    """Load a classifier, or reuse the last. Call this on the device's engine thread."""
    return Classifier(weights, device)
