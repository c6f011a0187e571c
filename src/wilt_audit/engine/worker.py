"""The thread that owns a device's models and batches whatever is waiting."""

import atexit
import gc
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import accumulate
from queue import SimpleQueue
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import torch

from .loading import Weights, load, resolve_device
from .memory import is_out_of_memory
from .prefixes import Row
from .requests import EngineFailure, Generation, Read, Token, Work
from .runner import Runner
from .sampler import sample
from .scheduler import Job, Plan, Scheduler

# A CPU samples this many logits at a time, so that they stay in its cache.
_CPU_CHUNK = 400_000


class Engine:
    _engines: ClassVar[dict[str, "Engine"]] = {}
    _lock = threading.Lock()

    @classmethod
    def on(cls, device: str) -> "Engine":
        device = resolve_device(device)
        with cls._lock:
            if device not in cls._engines:
                cls._engines[device] = cls(device)
            return cls._engines[device]

    def __init__(self, device: str) -> None:
        self.device = device
        # A model stays loaded for as long as anyone holds it.
        self._runners: WeakValueDictionary[Weights, Runner] = WeakValueDictionary()
        self._scheduler = Scheduler()
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._open = True
        self._thread = threading.Thread(target=self._serve, name="wilt-engine", daemon=True)
        self._thread.start()
        atexit.register(self._close)

    def load(self, weights: Weights, vocabulary: int | None = None) -> Future[Runner]:
        future: Future[Runner] = Future()
        future.set_running_or_notify_cancel()
        self._inbox.put(partial(self._load, weights, vocabulary, future))
        return future

    def submit(self, request: Generation | Read, work: Work | None = None) -> Future[Any]:
        """A `Completion` for a generation, an array for a read. The cost is added to `work`."""
        job = Job(request, work or Work())
        self._inbox.put(lambda: self._scheduler.jobs.append(job))
        return job.future

    def _close(self) -> None:
        # Torch aborts the process if Python exits while this thread is inside an operator.
        self._inbox.put(lambda: setattr(self, "_open", False))
        self._thread.join()

    def _serve(self) -> None:
        with torch.inference_mode():
            while self._open:
                if not self._scheduler.jobs or not self._inbox.empty():
                    self._inbox.get()()
                else:
                    self._step()

    def _load(self, weights: Weights, vocabulary: int | None, future: Future[Runner]) -> None:
        try:
            if (runner := self._runners.get(weights)) is None:
                gc.collect()  # A model that is no longer wanted may be held by a cycle.
                runner = self._runners[weights] = Runner(load(weights, self.device), vocabulary)
            future.set_result(runner)
        except Exception as error:
            future.set_exception(error)

    def _step(self) -> None:
        plan = None
        try:
            plan = self._scheduler.plan()
            _execute(plan)
        except Exception as error:
            _recover(plan.jobs if plan else self._scheduler.jobs, error.with_traceback(None))
        self._scheduler.retire()


def _execute(plan: Plan) -> None:
    began = time.perf_counter()
    logits = {}
    first: dict[Row, int] = {}
    for model, pairs in plan.segments.items():
        logits[model] = model.forward([segment for _, segment in pairs])
        starts = accumulate((segment.last for _, segment in pairs), initial=0)
        first |= {segment.row: start for (_, segment), start in zip(pairs, starts, strict=False)}

    answers, alike = {}, defaultdict(list)
    tokens: dict[Job, Token] = {}
    for job in plan.ready:
        if isinstance(job.request, Read):
            wanted = logits[job.model].narrow(0, first[job.rows[0][1]], job.last)
            answers[job] = _reduce(job.model.logprobs(wanted), job.request)
        else:
            alike[tuple(model for model, _ in job.rows)].append(job)
    for models, jobs in alike.items():
        device = models[0].device
        size = max(2, _CPU_CHUNK // models[0].vocabulary) if device.type == "cpu" else len(jobs)
        for chunk in (jobs[i : i + size] for i in range(0, len(jobs), size)):
            terms = [
                model.logprobs(
                    logits[model].index_select(
                        0,
                        torch.tensor([first[job.rows[k][1]] for job in chunk], device=model.device),
                    )
                ).to(device)
                for k, model in enumerate(models)
            ]
            tokens |= dict(zip(chunk, sample(terms, [job.draw for job in chunk]), strict=True))

    _charge(plan, time.perf_counter() - began)
    for job, answer in answers.items():
        job.finish(answer)
    for job, token in tokens.items():
        job.accept(token)


def _reduce(logprobs: torch.Tensor, read: Read) -> Any:
    columns = []
    if read.ids is not None:
        columns.append(logprobs.gather(1, torch.tensor(read.ids, device=logprobs.device)))
    if read.weights is not None:
        columns.append((logprobs * torch.from_numpy(read.weights).to(logprobs.device)).sum(1, True))
    return torch.cat(columns or [logprobs], dim=1).cpu().numpy()


def _charge(plan: Plan, seconds: float) -> None:
    pairs = [pair for pairs in plan.segments.values() for pair in pairs]
    total = sum(segment.end - segment.start for _, segment in pairs)
    for job, segment in pairs:
        length = segment.end - segment.start
        job.work.seconds += seconds * length / total
        if length == 1 and job.completion.tokens:
            job.work.decoded += 1
        else:
            job.work.prefilled += length


def _recover(jobs: list[Job], error: Exception) -> None:
    """After a failed step, drop the half-written caches. Retry smaller if memory ran out."""
    out_of_memory = is_out_of_memory(error)
    models = {model for job in jobs for model, _ in job.rows}
    retry = out_of_memory and any(m.max_rows > 1 or m.max_prefill > 16 for m in models)
    for model in models:
        if retry:
            model.shrink(sum(len(job.rows) for job in jobs))
        model.clear()
    if out_of_memory and not retry:
        jobs[0].finish(EngineFailure("This conversation does not fit in the free memory."))
    elif not out_of_memory:
        for job in jobs:
            job.finish(error)
