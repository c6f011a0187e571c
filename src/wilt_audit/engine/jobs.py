"""A request on its way through the engine."""

import math
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.mixes import Completion, Floats, Generation, Read, StopReason, Token
from .errors import EngineFailure
from .prefixes import Row
from .runner import Loaded, Runner
from .sampler import Draw

_OVERFLOW = "The model's logits overflowed. Try another dtype."


@dataclass
class Work:
    """A request's cost: the tokens that were not cached, and their share of the engine's time."""

    tokens: int = 0
    seconds: float = 0.0


class Job:
    """A request in progress. Its rows are admitted, stepped and retired together."""

    def __init__(
        self, request: Generation | Read, models: Mapping[str, Loaded], work: Work
    ) -> None:
        """Make a row for each of the request's contexts. `models` are by identity."""
        self.request = request
        self.work = work
        self.future: Future[Any] = Future()
        self.completion = Completion()
        if isinstance(request, Read):
            contexts = [request.context]
            # How many of each row's last tokens need logits.
            self.last = request.last
        else:
            contexts = [term.context for term in request.mix.terms]
            self.last = 1
            self.draw = Draw.start(request)

        self.rows: list[tuple[Runner, Row]] = []
        for context in contexts:
            model = models[context.model]
            runner = model.runner
            if len(context.tokens) > runner.context_length:
                raise EngineFailure(
                    f"The conversation has {len(context.tokens):,} tokens, but the model's context "
                    f"holds {runner.context_length:,}. Use fewer turns or shorter replies."
                )
            row = Row(list(context.tokens), stops={context.shared}, lora=model.lora)
            self.rows.append((runner, row))
        # The target's, whose limits the job is scheduled by.
        self.runner = self.rows[0][0]

    def accept(self, token: Token) -> None:
        """Add a drawn token to every row, or finish."""
        if math.isnan(token.logprob) or math.isnan(token.mix_logprob):
            self.finish(EngineFailure(_OVERFLOW))
            return
        if token.id in self.draw.request.ends:
            self.completion.end = token
            self.finish(self.completion)
            return
        self.completion.tokens.append(token)
        stop_reason = self._stop_reason()
        if stop_reason:
            self.completion.stop_reason = stop_reason
            self.finish(self.completion)
            return
        for _, row in self.rows:
            row.tokens.append(token.id)

    def answer(self, logprobs: Floats) -> None:
        """Finish a read."""
        self.finish(EngineFailure(_OVERFLOW) if np.isnan(logprobs).any() else logprobs)

    def release(self) -> None:
        """Give up the rows' cache slots. The job can still go on, from what stays cached."""
        for runner, row in self.rows:
            runner.prefixes.release(row)

    def finish(self, result: object) -> None:
        self.release()
        with suppress(InvalidStateError):  # The caller has cancelled.
            if isinstance(result, BaseException):
                self.future.set_exception(result)
            else:
                self.future.set_result(result)

    def _stop_reason(self) -> StopReason | None:
        request = self.draw.request
        if request.until and request.until(self.completion.ids):
            return "stop"
        if len(self.completion.tokens) == request.max_tokens:
            return "max_tokens"
        if any(len(row.tokens) == runner.context_length for runner, row in self.rows):
            return "model_length"
        return None
