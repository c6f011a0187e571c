"""A model that says whether one text implies another. Torch is imported only when one is used."""

import asyncio
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.records import Cost
from ..core.settings import Settings
from ..core.text import shorten
from ..errors import Failed, InputError
from .base import charge
from .checkpoints import Checkpoint, commit_of, folder_fingerprint
from .names import entailer_in

if TYPE_CHECKING:
    from ..engine.worker import Engine


class Entailer:
    """The judge that is named `entailment:ORG/NAME`."""

    role = "judge"

    def __init__(self, settings: Settings) -> None:
        self.name = settings.judge.name
        self._settings = settings.judge
        self._source = entailer_in(self.name) or ""
        self._device = settings.judge.device or settings.device
        self._dtype = settings.judge.dtype or settings.dtype

    def check(self) -> None:
        """Raise `InputError` for any fault that shows without loading weights."""
        _ = self._label, self._engine

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._source, self._commit)

    def revisions(self) -> dict[str, str]:
        revision = folder_fingerprint(self._source) or self._commit
        return {self.name: revision} if revision else {}

    async def entails(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return, for each pair, the probability that its first text implies its second."""
        from ..engine.classifier import classifier
        from ..engine.loading import Weights

        if not pairs:
            return []
        engine = self._engine
        trusted = self._settings.trust_remote_code
        weights = Weights(self._source, self._commit, dtype=self._dtype, trust_remote_code=trusted)
        try:
            model = await asyncio.wrap_future(
                engine.call(lambda: classifier(weights, engine.device))
            )
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            raise self._cannot_load(error) from error

        by_label, tokens = await asyncio.wrap_future(engine.call(lambda: model.classify(pairs)))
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
