"""Where a sweep's jobs run: in this process, or on a Ray cluster."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ..errors import Failed, InputError
from ..formats.sweeps import Cluster
from ..models.roles import Session

SweepJob = Callable[[Session], Awaitable[None]]
# Runs jobs, and returns why any failed.
Execute = Callable[[Sequence[SweepJob]], Awaitable[list[str]]]

_MOST_DEATHS = 3

log = logging.getLogger(__name__)


class Worker:
    """Keeps a model loaded from one job to the next."""

    def __init__(self) -> None:
        self.session = Session()

    async def ready(self) -> None:
        """On Ray, this returns once the worker has its resources."""

    async def run(self, job: SweepJob) -> list[str]:
        """Why the job failed, if it did."""
        try:
            await job(self.session)
        except (Failed, InputError) as error:
            log.warning("%s", error)
            return [str(error)]
        return []


@asynccontextmanager
async def in_process() -> AsyncIterator[Execute]:
    worker = Worker()

    async def execute(jobs: Sequence[SweepJob]) -> list[str]:
        failures = []
        for number, job in enumerate(jobs, 1):
            log.info("Job %d of %d", number, len(jobs))
            failures += await worker.run(job)
        return failures

    yield execute


@dataclass
class _Queued:
    job: SweepJob
    failures: asyncio.Future[list[str]] = field(default_factory=asyncio.Future)
    deaths: int = 0


@asynccontextmanager
async def on_ray(address: str, cluster: Cluster) -> AsyncIterator[Execute]:
    """Workers are actors, which hold their GPUs for as long as they hold a model."""
    try:
        import ray
    except ImportError:
        raise InputError('Ray is not installed. In the clone, run: pip install ".[ray]"') from None
    was_connected = ray.is_initialized()
    try:
        ray.init(address, ignore_reinit_error=True, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from None
    queue: asyncio.Queue[_Queued] = asyncio.Queue()
    servers: list[asyncio.Future[Any]] = []

    async def execute(jobs: Sequence[SweepJob]) -> list[str]:
        queued = [_Queued(job) for job in jobs]
        for each in queued:
            queue.put_nowait(each)
        finished = asyncio.gather(*(each.failures for each in queued))
        done, _ = await asyncio.wait([finished, *servers], return_when=asyncio.FIRST_COMPLETED)
        # A server only ever ends by raising, and then this raises too.
        failures = done.pop().result()
        return list(chain.from_iterable(failures))

    try:
        for _ in range(_worker_count(cluster, ray.cluster_resources())):
            servers.append(asyncio.create_task(_serve(queue, cluster)))
        yield execute
    finally:
        for server in servers:
            server.cancel()
        await asyncio.gather(*servers, return_exceptions=True)
        if not was_connected:
            ray.shutdown()


def _worker_count(cluster: Cluster, resources: dict[str, float]) -> int:
    if cluster.workers:
        return cluster.workers
    room = resources.get("CPU", 0) // cluster.cpus
    if cluster.gpus:
        room = min(room, resources.get("GPU", 0) // cluster.gpus)
    if not room:
        raise InputError(
            f"The Ray cluster has no room for a cell with {cluster.gpus:g} GPUs and {cluster.cpus} "
            "CPUs. If it scales on demand, set 'workers' in the sweep file."
        )
    return int(room)


async def _serve(queue: asyncio.Queue[_Queued], cluster: Cluster) -> None:
    """Feed one actor from the queue, and replace it whenever it dies."""
    import ray

    actor_class: Any = ray.remote(num_cpus=cluster.cpus, num_gpus=cluster.gpus)(Worker)
    while True:
        actor = actor_class.remote()
        try:
            # A replacement may wait long for its resources, so it takes no job until it is up.
            await actor.ready.remote()
            await _feed_until_it_dies(actor, queue)
        finally:
            ray.kill(actor)


async def _feed_until_it_dies(actor: Any, queue: asyncio.Queue[_Queued]) -> None:
    from ray.exceptions import OutOfMemoryError, RayActorError

    while True:
        queued = await queue.get()
        try:
            queued.failures.set_result(await actor.run.remote(queued.job))
        except (RayActorError, OutOfMemoryError):
            break
    log.warning("A worker died. Its job will resume on another.")
    queued.deaths += 1
    if queued.deaths < _MOST_DEATHS:
        queue.put_nowait(queued)
    else:
        queued.failures.set_result([f"A job killed {_MOST_DEATHS} workers, and was given up."])
