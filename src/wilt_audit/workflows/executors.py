"""Where a sweep's jobs run: in this process, or on a Ray cluster."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from ..errors import Failed, InputError
from ..formats.sweeps import Sweep
from ..models.cast import Session

Job = Callable[[Session], Awaitable[None]]
# Runs jobs, and returns why any failed.
Execute = Callable[[Sequence[Job]], Awaitable[list[str]]]

_DEATHS = 3

log = logging.getLogger(__name__)


class Worker:
    """Keeps a model loaded from one job to the next."""

    def __init__(self) -> None:
        self.session = Session()

    async def run(self, job: Job | None) -> list[str]:
        try:
            if job:
                await job(self.session)
        except (Failed, InputError) as error:
            log.warning("%s", error)
            return [str(error)]
        return []


@asynccontextmanager
async def in_process() -> AsyncIterator[Execute]:
    worker = Worker()

    async def execute(jobs: Sequence[Job]) -> list[str]:
        failures = []
        for number, job in enumerate(jobs, 1):
            log.info("Job %d of %d", number, len(jobs))
            failures += await worker.run(job)
        return failures

    yield execute


@asynccontextmanager
async def on_ray(address: str, sweep: Sweep) -> AsyncIterator[Execute]:
    """Workers are actors, which hold their GPUs for as long as they hold a model."""
    try:
        import ray
    except ImportError:
        raise InputError('Ray is not installed. In the clone, run: pip install ".[ray]"') from None
    connected = ray.is_initialized()
    try:
        ray.init(address, ignore_reinit_error=True, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from None
    queue: asyncio.Queue[tuple[Job, int, asyncio.Future[list[str]]]] = asyncio.Queue()
    actor_class: Any = ray.remote(num_cpus=sweep.cpus, num_gpus=sweep.gpus)(Worker)

    async def serve() -> None:
        while True:
            actor, taken = actor_class.remote(), None
            try:
                # A replacement may wait long for its resources, so it takes no job until it is up.
                await actor.run.remote(None)
                while True:
                    job, _, future = taken = await queue.get()
                    future.set_result(await actor.run.remote(job))
                    taken = None
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                if not taken:
                    raise
                job, deaths, future = taken
                log.warning("A worker died. Its job will resume on another.")
                if deaths + 1 < _DEATHS:
                    queue.put_nowait((job, deaths + 1, future))
                else:
                    future.set_result([f"A job killed {_DEATHS} workers, and was given up."])
            finally:
                ray.kill(actor)

    async def execute(jobs: Sequence[Job]) -> list[str]:
        futures = [asyncio.get_running_loop().create_future() for _ in jobs]
        for job, future in zip(jobs, futures, strict=True):
            queue.put_nowait((job, 0, future))
        finished = asyncio.gather(*futures)
        # A server only ever ends by raising.
        done, _ = await asyncio.wait([finished, *servers], return_when=asyncio.FIRST_COMPLETED)
        return [failure for results in done.pop().result() or [] for failure in results]

    servers: list[asyncio.Future[Any]] = []
    try:
        have = ray.cluster_resources()
        fit = [
            have.get("CPU", 0) // sweep.cpus,
            *([have.get("GPU", 0) // sweep.gpus] if sweep.gpus else []),
        ]
        if not (count := sweep.workers or int(min(fit))):
            raise InputError(
                f"The Ray cluster has no room for a cell with {sweep.gpus:g} GPUs and {sweep.cpus} "
                "CPUs. If it scales on demand, set 'workers' in the sweep file."
            )
        servers += [asyncio.create_task(serve()) for _ in range(count)]
        yield execute
    finally:
        for server in servers:
            server.cancel()
        await asyncio.gather(*servers, return_exceptions=True)
        if not connected:
            ray.shutdown()
