"""The slow path, for any model that transformers runs: a row at a time, on its own cache."""

import inspect
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from .errors import UnsupportedModel
from .prefixes import PrefixTree, Row, Segment
from .runner import Runner, active_parameters

# A step takes as long as its rows do, so a small one lets results come sooner.
_ROWS = 16
# Each piece of a prompt is computed from the start, so there should be only one.
_PREFILL = 2**20


class _NoSharing(PrefixTree):
    """A tree that shares nothing: a row's `state` is its cache, and its slots only count tokens."""

    def follow(self, row: Row, end: int) -> None:
        self._rows.add(row)

    def extend(self, row: Row, end: int, last: int) -> Segment:
        start = len(row.slots)
        row.slots.extend(repeat(0, end - start))
        return Segment(row, start, end, last)

    def release(self, row: Row) -> None:
        row.state = None
        super().release(row)


class UnbatchedRunner(Runner):
    def __init__(self, model: Any, vocabulary: int | None, slow_because: str) -> None:
        if getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
            # The default attention leaves the cap out.
            model.set_attn_implementation("eager")
        super().__init__(model, vocabulary, _NoSharing(), active_parameters(model))
        self.slow_because = slow_because
        self.max_rows = _ROWS
        self.max_prefill = _PREFILL
        self._largest = self._limits
        self._keeps_some_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._uses_cache = True
        try:
            self._check_against_plain_pass()
        except UnsupportedModel:
            self._uses_cache = False
        self.clear()

    def forward(self, segments: Sequence[Segment]) -> Tensor:
        return torch.cat([self._run(segment) for segment in segments])

    def _run(self, segment: Segment) -> Tensor:
        row = segment.row
        # Recurrent layers go on from a cache one token at a time. Anything longer starts afresh.
        goes_on = row.state is not None and segment.length == 1
        tokens = row.tokens[segment.start if goes_on else 0 : segment.end]
        options: dict[str, Any] = {"use_cache": self._uses_cache}
        if goes_on:
            options["cache"] = row.state
        if self._keeps_some_logits:
            options["logits_to_keep"] = max(1, segment.last)
        output = self.model(input_ids=torch.tensor([tokens], device=self.device), **options)
        row.state = getattr(output, "cache", None) if self._uses_cache else None
        logits: Tensor = output.logits[0]
        return logits[len(logits) - segment.last :].to(self.device)
