"""Models that read text and write none. Torch is imported only when one is used."""

import asyncio
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..core.mixes import Floats
from ..core.records import Cost
from ..core.settings import Settings
from ..core.text import shorten
from ..errors import Failed, InputError
from .base import charge
from .checkpoints import Checkpoint, commit_of, folder_fingerprint
from .names import encoder_in

if TYPE_CHECKING:
    from ..engine.loading import Weights
    from ..engine.worker import Engine

T = TypeVar("T")


class Encoder:
    """The judge's model, if it is one that does not chat."""

    role = "judge"

    def __init__(self, settings: Settings) -> None:
        self.name = settings.judge.name
        self._settings = settings.judge
        self._source = encoder_in(self.name) or ""
        self._device = settings.judge.device or settings.device
        self._dtype = settings.judge.dtype or settings.dtype

    def check(self) -> None:
        """Raise `InputError` for any fault that shows without loading weights."""
        _ = self._commit, self._engine

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._source, self._commit)

    def revisions(self) -> dict[str, str]:
        revision = folder_fingerprint(self._source) or self._commit
        return {self.name: revision} if revision else {}

    async def _load(self, load: Callable[["Weights", str], T]) -> T:
        from ..engine.loading import Weights

        trusted = self._settings.trust_remote_code
        weights = Weights(self._source, self._commit, dtype=self._dtype, trust_remote_code=trusted)
        device = self._engine.device
        try:
            return await self._call(lambda: load(weights, device))
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            raise self._cannot_load(error) from error

    async def _call(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._engine.call(work))

    @cached_property
    def _commit(self) -> str | None:
        from transformers.utils.hub import cached_file

        try:
            config = cached_file(self._source, "config.json", revision=self._settings.revision)
        except (OSError, ValueError) as error:
            raise self._cannot_load(error) from error
        return commit_of(Path(str(config)))

    @cached_property
    def _engine(self) -> "Engine":
        from ..engine.worker import Engine

        try:
            return Engine.on(self._device)
        except RuntimeError as error:
            raise InputError(f"device: {error}") from error

    def _cannot_load(self, error: Exception) -> InputError:
        return InputError(f"Cannot load {self.name}: {shorten(str(error), 300)}")


class Entailer(Encoder):
    """The judge that is named `entailment:ORG/NAME`. It says whether one text implies another."""

    def check(self) -> None:
        _ = self._label, self._engine

    async def entails(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return, for each pair, the probability that its first text implies its second."""
        from ..engine.classifier import classifier

        if not pairs:
            return []
        model = await self._load(classifier)
        by_label, tokens = await self._call(lambda: model.classify(pairs))
        charge(self.role, Cost(prefilled=tokens, parameters=model.parameters))
        chances = [row[self._label] for row in by_label]
        if any(map(math.isnan, chances)):
            raise Failed("engine", f"{self.name}'s logits overflowed. Try another dtype.")
        return chances

    @cached_property
    def _label(self) -> int:
        from transformers import AutoConfig

        trusted = self._settings.trust_remote_code
        try:
            config = AutoConfig.from_pretrained(
                self._source, revision=self._commit, trust_remote_code=trusted
            )
        except (OSError, ValueError) as error:
            raise self._cannot_load(error) from error
        for index, label in config.id2label.items():
            if label.lower().startswith("entail"):
                return int(index)
        raise InputError(f"{self.name} is no entailment model: it has no label 'entailment'.")


class Embedder(Encoder):
    """The judge that is named `embedding:ORG/NAME`. Texts of like meaning get like vectors."""

    async def embed(self, texts: Sequence[str]) -> Floats:
        """Return a row of length 1 for each text."""
        from ..engine.embedding import embedding_model

        model = await self._load(embedding_model)
        vectors, tokens = await self._call(lambda: model.embed(texts))
        charge(self.role, Cost(prefilled=tokens, parameters=model.parameters))
        if not np.isfinite(vectors).all():
            raise Failed("engine", f"{self.name}'s vectors overflowed. Try another dtype.")
        return vectors
