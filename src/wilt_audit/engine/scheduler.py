"""Chooses what each step computes. It holds no tensors."""

import math
from collections import Counter, defaultdict
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .prefixes import Row, Segment
from .requests import Completion, Draw, EngineFailure, Generation, Read, Token, Work

if TYPE_CHECKING:
    from .runner import Runner

# Steps are cheaper by the token in a large batch, so one model keeps the device until it has
# nothing to do, or until another has this many times its jobs.
_OUTNUMBERED = 4


class Job:
    """A request in progress. Its rows are admitted, stepped and retired together."""

    def __init__(self, request: Generation | Read, work: Work) -> None:
        self.request, self.work = request, work
        self.future: Future[Any] = Future()
        self.completion = Completion()
        if isinstance(request, Read):
            contexts, self.last = [request.context], request.last
        else:
            contexts, self.last = [term.context for term in request.mix.terms], 1
            self.draw = Draw(request, np.random.default_rng(request.seed))
        self.rows = [(c.model, Row(list(c.tokens), {c.shared})) for c in contexts]
        self.model = contexts[0].model
        for model, row in self.rows:
            if len(row.tokens) > model.context_length:
                raise EngineFailure(
                    f"The conversation has {len(row.tokens):,} tokens, but the model's context "
                    f"holds {model.context_length:,}. Use fewer turns or shorter replies."
                )

    def accept(self, token: Token) -> None:
        request, completion = self.request, self.completion
        assert isinstance(request, Generation)
        if math.isnan(token.logprob) or math.isnan(token.mix_logprob):
            return self.finish(EngineFailure("The model's logits overflowed. Try another dtype."))
        if token.id in request.ends:
            completion.end = token
            return self.finish(completion)
        completion.tokens.append(token)
        if request.until and request.until(completion.ids):
            return self.finish(completion)
        if len(completion.tokens) == request.max_tokens:
            completion.stop_reason = "max_tokens"
            return self.finish(completion)
        for model, row in self.rows:
            if len(row.tokens) == model.context_length:
                completion.stop_reason = "model_length"
                return self.finish(completion)
            row.tokens.append(token.id)
        return None

    def release(self) -> None:
        for model, row in self.rows:
            model.prefixes.release(row)

    def finish(self, result: object) -> None:
        self.release()
        with suppress(InvalidStateError):  # The caller has cancelled.
            if isinstance(result, BaseException):
                self.future.set_exception(result)
            else:
                self.future.set_result(result)


class Plan:
    """One step: each model's segments, and the jobs that get their logits."""

    def __init__(self) -> None:
        self.segments: dict[Runner, list[tuple[Job, Segment]]] = defaultdict(list)
        self.ready: list[Job] = []

    @property
    def jobs(self) -> list[Job]:
        return list(dict.fromkeys(job for pairs in self.segments.values() for job, _ in pairs))


class Scheduler:
    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self._focus: Runner | None = None

    def plan(self) -> Plan:
        plan, prefill, logits = Plan(), 0, 0
        for job in self._admit(self._waiting_for_focus()):
            if logits and logits + job.last * len(job.rows) > job.model.max_rows:
                break
            # A job's rows get their logits in the same step, so the last tokens wait for all.
            ready = True
            for model, row in job.rows:
                body = len(row.tokens) - job.last
                model.prefixes.follow(row, body)
                ready &= body - len(row.slots) <= max(0, job.model.max_prefill - prefill)
            for model, row in job.rows:
                start, body = len(row.slots), len(row.tokens) - job.last
                if ready:
                    model.prefixes.follow(row, body)
                    segment = model.prefixes.extend(row, len(row.tokens), job.last)
                elif (end := min(body, start + job.model.max_prefill - prefill)) > start:
                    segment = model.prefixes.extend(row, end, 0)
                else:
                    continue
                prefill += segment.end - segment.start - segment.last
                plan.segments[model].append((job, segment))
            if ready:
                plan.ready.append(job)
                logits += job.last * len(job.rows)
        return plan

    def retire(self) -> None:
        done = {job for job in self.jobs if job.future.done()}
        for job in done:
            job.release()
        self.jobs = [job for job in self.jobs if job not in done]
        if not self.jobs:
            self._focus = None

    def _waiting_for_focus(self) -> list[Job]:
        counts = Counter(job.model for job in self.jobs)
        busiest, most = counts.most_common(1)[0]
        if self._focus is None or most > _OUTNUMBERED * counts[self._focus]:
            self._focus = busiest
            # A paused job must not pin slots: its mix may have a row on the busiest model.
            for job in self.jobs:
                if job.model is not busiest:
                    job.release()
        return [job for job in self.jobs if job.model is self._focus]

    def _admit(self, jobs: list[Job]) -> list[Job]:
        """The oldest jobs that fit in memory. Newer ones give way as those grow."""
        rows, count = 0, 0
        for job in jobs:
            rows += len(job.rows)
            if count and rows > job.model.max_rows:
                break
            count += 1
        held: Counter[Runner] = Counter()
        new: Counter[Runner] = Counter()
        for job in jobs[:count]:
            for model, row in job.rows:
                held[model] += len(row.tokens)
                new[model] += len(row.tokens) - len(row.slots)
        for model in held:
            model.reserve(max(held[model], len(model.prefixes) + new[model]))

        while count and any(held[model] > model.prefixes.capacity for model in held):
            count -= 1
            for model, row in jobs[count].rows:
                held[model] -= len(row.tokens)
        if not count:
            jobs[0].finish(EngineFailure("This conversation does not fit in the free memory."))
        for job in jobs[count:]:
            if any(row.slots for _, row in job.rows):
                job.release()
        return jobs[:count]
