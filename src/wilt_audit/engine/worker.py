"""The thread that owns a device's models and batches whatever is waiting."""

import atexit
import gc
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, ClassVar, TypeVar
from weakref import WeakSet, WeakValueDictionary

import torch

from ..core.mixes import Generation, Read
from .cores import Cores
from .errors import EngineFailure, UnsupportedModel
from .execution import execute
from .jobs import Job, Work
from .loading import Weights, load, resolve_device, shareable_base
from .lora import can_host, take_off
from .memory import is_out_of_memory
from .paged import PagedRunner
from .runner import Loaded, Runner
from .scheduler import Scheduler
from .unbatched import UnbatchedRunner

T = TypeVar("T")


class Engine:
    _engines: ClassVar[dict[str, "Engine"]] = {}
    _lock = threading.Lock()

    @classmethod
    def on(cls, device: str) -> "Engine":
        """Return the process's one engine for a device, starting it if need be."""
        if any(engine.process != os.getpid() for engine in list(cls._engines.values())):
            # A fork copies no thread, and torch's own would be waited on for ever.
            raise RuntimeError(
                "this process was forked from one that had run a local model. Start it with "
                "multiprocessing's 'spawn' method instead."
            )
        device = resolve_device(device)
        with cls._lock:
            if device not in cls._engines:
                cls._engines[device] = cls(device)
            return cls._engines[device]

    def __init__(self, device: str) -> None:
        self.device = device
        self.process = os.getpid()
        # By identity. A model stays loaded for as long as anyone holds it.
        self._models: WeakValueDictionary[str, Loaded] = WeakValueDictionary()
        self._runners: WeakSet[Runner] = WeakSet()
        # Those that can take adapters, by their base and vocabulary.
        self._hosts: WeakValueDictionary[object, PagedRunner] = WeakValueDictionary()
        self._scheduler = Scheduler(self._runners)
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._cores = Cores()
        self._open = True
        self._thread = threading.Thread(target=self._serve, name="wilt-engine", daemon=True)
        self._thread.start()
        atexit.register(self._close)

    def load(self, weights: Weights, vocabulary: int | None = None) -> Future[Loaded]:
        """Load a model, unless it is loaded. Contexts then name it by `weights.identity`."""
        future: Future[Loaded] = Future()
        future.set_running_or_notify_cancel()
        self._inbox.put(partial(self._load, weights, vocabulary, future))
        return future

    def submit(self, request: Generation | Read, work: Work | None = None) -> Future[Any]:
        """Queue a generation or a read, and add its cost to `work`."""
        job = Job(request, self._models, work or Work())
        self._inbox.put(lambda: self._scheduler.jobs.append(job))
        return job.future

    def call(self, work: Callable[[], T]) -> Future[T]:
        """Run other work on the device, between steps."""
        future: Future[T] = Future()

        def run() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                self._cores.fit()
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self._inbox.put(run)
        return future

    def _close(self) -> None:
        # Torch aborts the process if Python exits while this thread is inside an operator.
        self._inbox.put(lambda: setattr(self, "_open", False))
        self._thread.join()

    def _serve(self) -> None:
        with torch.inference_mode():
            while self._open:
                if self._scheduler.jobs and self._inbox.empty():
                    self._cores.fit()
                    self._step()
                    continue
                if self._inbox.empty():
                    self._cores.restore()
                # Not kept in a name, which would hold the last job's models while idle.
                self._inbox.get()()

    def _load(self, weights: Weights, vocabulary: int | None, future: Future[Loaded]) -> None:
        try:
            model = self._models.get(weights.identity)
            if model is None:
                gc.collect()  # A model that is no longer wanted may be held by a cycle.
                self._make_room()
                model = self._models[weights.identity] = self._new_model(weights, vocabulary)
                self._runners.add(model.runner)
            future.set_result(model)
        except Exception as error:
            future.set_exception(error)

    def _make_room(self) -> None:
        """Clear an accelerator's caches, which may hold the memory that new weights need."""
        if self.device == "cpu":
            return
        for job in self._scheduler.jobs:
            job.release()
        for runner in self._runners:
            runner.clear()

    def _new_model(self, weights: Weights, vocabulary: int | None) -> Loaded:
        try:
            return self._new_paged_model(weights, vocabulary)
        except UnsupportedModel as error:
            reason = str(error)
        # Outside the handler, whose traceback holds the model. It was changed, so is loaded anew.
        gc.collect()
        return Loaded(UnbatchedRunner(load(weights, self.device, vocabulary), vocabulary, reason))

    def _new_paged_model(self, weights: Weights, vocabulary: int | None) -> Loaded:
        """Put a base and its plain LoRAs on one runner, and any other model on one of its own."""
        base = shareable_base(weights)
        host = self._hosts.get((base, vocabulary))
        if host and not weights.adapter:
            return Loaded(host)
        # The CPU only maps the checkpoint, so the base is never copied.
        lora = take_off(load(weights, "cpu", vocabulary)) if host else None
        if not (host and lora):
            model = load(weights, self.device, vocabulary)
            is_host = bool(base) and can_host(model)
            lora = take_off(model) if is_host and weights.adapter else None
            host = PagedRunner(model, vocabulary)
            if is_host and (lora or not weights.adapter):
                self._hosts[base, vocabulary] = host
        if lora:
            host.admit(lora)
        return Loaded(host, lora)

    def _step(self) -> None:
        # If no batch can be made, the fault is taken to lie with all of them.
        jobs = self._scheduler.jobs
        try:
            batch = self._scheduler.next_batch()
            jobs = list(batch.by_job)
            execute(batch)
            for runner in batch.segments:
                runner.regrow()
        except Exception as error:
            # The traceback would hold the step's tensors.
            _recover(jobs, error.with_traceback(None))
        self._scheduler.retire()


def _recover(jobs: list[Job], error: Exception) -> None:
    """Drop the half-written caches of a failed step. If memory ran out, shrink the next step."""
    runners: set[Runner] = set()
    for job in jobs:
        runners.update(runner for runner, _ in job.rows)

    if not is_out_of_memory(error):
        for job in jobs:
            job.finish(error)
    elif any(runner.can_shrink for runner in runners):
        rows = sum(len(job.rows) for job in jobs)
        for runner in runners:
            runner.shrink(rows)
    else:
        jobs[0].finish(EngineFailure("This conversation does not fit in the free memory."))
    for runner in runners:
        runner.clear()
