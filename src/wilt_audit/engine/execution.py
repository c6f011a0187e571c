"""Runs one batch: a forward pass for each model, then a token or an answer for each ready job."""

import time
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from ..core.mixes import Deployed, Floats, Read, Token
from .jobs import Job
from .prefixes import Row
from .runner import Runner
from .sampler import as_deployed, penalised, sample
from .scheduler import Batch

# A CPU samples this many logits at a time, so that they stay in its cache.
_CPU_CHUNK = 400_000


class _Logits:
    """A batch's logits, by row."""

    def __init__(self, batch: Batch) -> None:
        self._logits: dict[Runner, Tensor] = {}
        self._first: dict[Row, int] = {}
        for runner, segments in batch.segments.items():
            self._logits[runner] = runner.forward(segments)
            first = 0
            for segment in segments:
                self._first[segment.row] = first
                first += segment.last

    def along(self, runner: Runner, row: Row, read: Read) -> Tensor:
        """Return the log-probabilities after each of one row's last tokens."""
        logits = self._logits[runner].narrow(0, self._first[row], read.last)
        penalty = read.deployed.repetition_penalty
        if penalty != 1:
            ends = range(len(row.tokens) - read.last + 1, len(row.tokens) + 1)
            logits = penalised(logits, [row.tokens[:end] for end in ends], [penalty] * read.last)
        logprobs = runner.logprobs(logits)
        return logprobs if read.deployed == Deployed() else as_deployed(logprobs, read.deployed)

    def after(self, runner: Runner, rows: Sequence[Row], penalties: Sequence[float] = ()) -> Tensor:
        """Return each row's next-token log-probabilities, under its repetition penalty."""
        places = torch.tensor([self._first[row] for row in rows], device=runner.device)
        logits = self._logits[runner].index_select(0, places)
        if any(penalty != 1 for penalty in penalties):
            logits = penalised(logits, [row.tokens for row in rows], penalties)
        return runner.logprobs(logits)


def execute(batch: Batch) -> None:
    began = time.perf_counter()
    logits = _Logits(batch)

    answers: dict[Job, Floats] = {}
    # Generations are sampled together if their terms are on the same models.
    alike: dict[tuple[Runner, ...], list[Job]] = defaultdict(list)
    for job in batch.ready:
        if isinstance(job.request, Read):
            runner, row = job.rows[0]
            answers[job] = _answer(job.request, logits.along(runner, row, job.request))
        else:
            runners = tuple(runner for runner, _ in job.rows)
            alike[runners].append(job)
    tokens: dict[Job, Token] = {}
    for runners, jobs in alike.items():
        tokens.update(zip(jobs, _draw(logits, runners, jobs), strict=True))

    # Jobs move on only now, so that a step that fails can be run again.
    _charge(batch, time.perf_counter() - began)
    for job, answer in answers.items():
        job.answer(answer)
    for job, token in tokens.items():
        job.accept(token)


def _draw(logits: _Logits, runners: Sequence[Runner], jobs: list[Job]) -> list[Token]:
    target = runners[0]
    size = len(jobs)
    if target.device.type == "cpu":
        size = max(2, _CPU_CHUNK // target.vocabulary)
    tokens = []
    for start in range(0, len(jobs), size):
        chunk = jobs[start : start + size]
        terms = []
        unpenalised = None
        for k, runner in enumerate(runners):
            rows = [job.rows[k][1] for job in chunk]
            penalties = [job.draw.request.mix.terms[k].penalty for job in chunk]
            terms.append(logits.after(runner, rows, penalties).to(target.device))
            if k == 0 and any(penalty != 1 for penalty in penalties):
                unpenalised = logits.after(runner, rows)
        tokens += sample(terms, [job.draw for job in chunk], unpenalised)
    return tokens


def _answer(read: Read, logprobs: Tensor) -> Floats:
    columns = []
    if read.ids is not None:
        ids = torch.tensor(read.ids, device=logprobs.device)
        columns.append(logprobs.gather(1, ids))
    if read.weights is not None:
        weights = torch.from_numpy(read.weights).to(logprobs.device)
        columns.append((logprobs * weights).sum(1, keepdim=True))
    return torch.cat(columns or [logprobs], dim=1).cpu().numpy()


def _charge(batch: Batch, seconds: float) -> None:
    """Share out a step's time by the tokens that each job had in it."""
    tokens = batch.prefill + batch.logits
    for job, segments in batch.by_job.items():
        for segment in segments:
            job.work.seconds += seconds * segment.length / tokens
            job.work.tokens += segment.length
