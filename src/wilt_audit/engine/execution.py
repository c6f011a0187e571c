"""Runs one batch: a forward pass for each model, then a token or an answer for each ready job."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from wilt_sampling import penalised

from ..core.mixes import Deployed, Floats, Read
from .jobs import Job
from .prefixes import Row
from .runner import Runner
from .sampler import as_deployed, as_token, sample
from .scheduler import Batch

# A CPU samples this many logits at a time, so that they stay in its cache.
_CPU_CHUNK = 400_000


class _Logits:
    """A batch's logits, by row."""

    def __init__(self, batch: Batch) -> None:
        self._logits: dict[Runner, Tensor] = {}
        self._places: dict[Row, range] = {}
        for runner, segments in batch.segments.items():
            self._logits[runner] = runner.forward(segments)
            first = 0
            for segment in segments:
                self._places[segment.row] = range(first, first + segment.last)
                first += segment.last

    def logprobs(self, runner: Runner, rows: Sequence[Row], penalties: Sequence[float]) -> Tensor:
        """Give the log-probabilities after each row's last tokens, under its repetition penalty."""
        places = [place for row in rows for place in self._places[row]]
        logits = self._logits[runner].index_select(0, torch.tensor(places, device=runner.device))
        if any(penalty != 1 for penalty in penalties):
            seen, factors = [], []
            for row, penalty in zip(rows, penalties, strict=True):
                for unseen in reversed(range(len(self._places[row]))):
                    seen.append(row.tokens[: len(row.tokens) - unseen])
                    factors.append(penalty)
            logits = penalised(logits, seen, factors)
        return runner.logprobs(logits)


def execute(batch: Batch) -> None:
    began = time.perf_counter()
    logits = _Logits(batch)
    groups = list(_groups(batch.ready))
    results = [(_read if _is_read(jobs[0]) else _draw)(logits, jobs) for jobs in groups]
    fetched = _to_host(results)

    # Jobs move on only now, so that a step that fails can be run again.
    _charge(batch, time.perf_counter() - began)
    for jobs, rows in zip(groups, fetched, strict=True):
        for job in jobs:
            own, rows = rows[: job.last], rows[job.last :]
            if _is_read(job):
                job.answer(own.copy())
            else:
                job.accept(as_token(own[0], job.draw.request))


def _is_read(job: Job) -> bool:
    return isinstance(job.request, Read)


def _groups(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Gather the jobs whose rows are on the same models, and whose answers have one shape."""
    alike: dict[object, list[Job]] = defaultdict(list)
    for job in jobs:
        shape = None
        if isinstance(read := job.request, Read):
            width = None if read.ids is None else len(read.ids[0])
            shape = width, read.weights is None, read.deployed == Deployed()
        alike[tuple(runner for runner, _ in job.rows), shape].append(job)
    for group in alike.values():
        runner, size = group[0].runner, len(group)
        if runner.device.type == "cpu":
            size = max(2, _CPU_CHUNK // runner.vocabulary) // max(job.last for job in group) or 1
        yield from (group[start : start + size] for start in range(0, len(group), size))


def _draw(logits: _Logits, jobs: list[Job]) -> Tensor:
    terms = []
    unpenalised = None
    for k, (runner, _) in enumerate(jobs[0].rows):
        rows = [job.rows[k][1] for job in jobs]
        penalties = [job.draw.request.mix.terms[k].penalty for job in jobs]
        terms.append(logits.logprobs(runner, rows, penalties).to(jobs[0].runner.device))
        if k == 0 and any(penalty != 1 for penalty in penalties):
            unpenalised = logits.logprobs(runner, rows, [])
    return sample(terms, [job.draw for job in jobs], unpenalised)


def _read(logits: _Logits, jobs: list[Job]) -> Tensor:
    reads = [job.request for job in jobs if isinstance(job.request, Read)]
    penalties = [read.deployed.repetition_penalty for read in reads]
    logprobs = logits.logprobs(jobs[0].runner, [job.rows[0][1] for job in jobs], penalties)
    by_place = [read for read in reads for _ in range(read.last)]
    if reads[0].deployed != Deployed():
        logprobs = as_deployed(logprobs, [read.deployed for read in by_place])
    columns = []
    if reads[0].ids is not None:
        ids = [own for read in reads for own in read.ids or ()]
        columns.append(logprobs.gather(1, torch.tensor(ids, device=logprobs.device)))
    if weighed := [(read.weights, read.last) for read in reads if read.weights is not None]:
        size = logprobs.shape[1]
        rows = [np.broadcast_to(own, (last, size)) for own, last in weighed]
        columns.append((logprobs * logprobs.new_tensor(np.concatenate(rows))).sum(1, keepdim=True))
    return torch.cat(columns, dim=1) if columns else logprobs


def _to_host(results: Sequence[Tensor]) -> list[Floats]:
    """Fetch a step's results in one copy, as each copy waits for the device."""
    if not results:
        return []
    device = results[0].device
    whole = torch.cat([each.flatten().to(device) for each in results]).cpu().numpy()
    arrays = []
    for each in results:
        own, whole = whole[: each.numel()], whole[each.numel() :]
        arrays.append(own.reshape(each.shape))
    return arrays


def _charge(batch: Batch, seconds: float) -> None:
    """Share out a step's time by the tokens that each job had in it."""
    tokens = batch.prefill + batch.logits
    for job, segments in batch.by_job.items():
        for segment in segments:
            job.work.seconds += seconds * segment.length / tokens
            job.work.tokens += segment.length
