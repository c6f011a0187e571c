"""A sentence embedding model, whose vector for a text is the mean of its tokens' states."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from transformers import AutoModel

from ..core.mixes import Floats
from .classifier import load_encoder
from .loading import Weights

_BATCH = 64
_REMEMBERED = 100_000


class EmbeddingModel:
    def __init__(self, weights: Weights, device: str) -> None:
        self.tokenizer, self.model = load_encoder(AutoModel, weights, device)
        self.parameters: int = self.model.num_parameters(exclude_embeddings=True)
        self._known: dict[str, Floats] = {}

    def embed(self, texts: Sequence[str]) -> tuple[Floats, int]:
        """Return each text's vector, of length 1, and the count of tokens that were read."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        # Texts of a like length need the least padding.
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        tokens = 0
        for start in range(0, len(new), _BATCH):
            chunk = new[start : start + _BATCH]
            batch = self.tokenizer(
                chunk,
                padding=True,
                truncation=True,
                max_length=128,
                split_special_tokens=True,
                return_tensors="pt",
            ).to(self.model.device)
            mask = batch["attention_mask"]
            sums = (self.model(**batch).last_hidden_state.float() * mask[..., None]).sum(1)
            vectors = torch.nn.functional.normalize(sums).cpu().numpy()
            self._known.update(zip(chunk, vectors, strict=True))
            tokens += int(mask.sum())
        rows = np.array([self._known[text] for text in texts], np.float32)
        return rows.reshape(len(texts), self.model.config.hidden_size), tokens


@lru_cache(maxsize=1)
def embedding_model(weights: Weights, device: str) -> EmbeddingModel:
    """Load an embedding model, or reuse the last. Call this on the device's engine thread."""
    return EmbeddingModel(weights, device)
