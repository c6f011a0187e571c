"""Runs a sweep's jobs, in this process or on a Ray cluster."""

import asyncio
import logging
import os
import re
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import Failed, InputError
from ..formats.sweeps import Cluster
from ..models.roles import Session

SweepJob = Callable[[Session], Awaitable[object]]
# Runs jobs, and returns why any failed.
Execute = Callable[[Sequence[SweepJob]], Awaitable[list[str]]]

log = logging.getLogger(__name__)
_MOST_DEATHS = 3
# What providers and the Hub read from the environment.
_PASSED_ON = re.compile(
    r"\w*(API_KEY|AUTH_TOKEN|BASE_URL)|HF_TOKEN|AWS_\w*(KEY|KEY_ID|TOKEN|REGION)"
)


class Worker:
    """Keeps a model loaded from one job to the next."""

    def __init__(self) -> None:
        self.session = Session()

    async def run(self, job: SweepJob) -> list[str]:
        """Run a job, and return why it failed, if it did."""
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


class _RemoteWorker(Worker):
    async def ready(self, keys: Mapping[str, str], marker: Path) -> bool:
        """Take the keys, and say whether this worker can see the driver's file."""
        for name, value in keys.items():
            os.environ.setdefault(name, value)
        return marker.exists()


@dataclass
class _Queued:
    job: SweepJob
    failures: asyncio.Future[list[str]] = field(default_factory=asyncio.Future)
    deaths: int = 0


@asynccontextmanager
async def on_ray(address: str, cluster: Cluster, out: Path) -> AsyncIterator[Execute]:
    """Run jobs on Ray actors, which hold their GPUs for as long as they hold a model."""
    # Under `uv run`, Ray would upload the working folder and install everything again from it.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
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

    # A name of its own, so that a worker's own folder of the same path does not pass for ours.
    marker = out / f".driver-{uuid.uuid4().hex}"
    try:
        marker.touch()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cluster = _fitted(cluster, nodes)
        for _ in range(cluster.workers or 0):
            servers.append(asyncio.create_task(_serve(queue, cluster, marker)))
        yield execute
    finally:
        for server in servers:
            server.cancel()
        await asyncio.gather(*servers, return_exceptions=True)
        marker.unlink(missing_ok=True)
        if not was_connected:
            ray.shutdown()


def _fitted(cluster: Cluster, nodes: list[dict[str, float]]) -> Cluster:
    """Fill in a cluster's GPUs and workers, from each node's resources."""
    most_gpus = max((node.get("GPU", 0) for node in nodes), default=0)
    gpus = min(1, most_gpus) if cluster.gpus is None else cluster.gpus
    if cluster.gpus is None and cluster.workers and not gpus:
        log.warning(
            "Cells will run on CPUs. If the cluster can add GPUs, set 'gpus' in the sweep file."
        )
    room = 0.0
    for node in nodes:
        by_gpus = node.get("GPU", 0) // gpus if gpus else float("inf")
        room += min(by_gpus, node.get("CPU", 0) // cluster.cpus)

    # A cluster that scales on demand may have no GPU yet, but its nodes will not grow.
    may_scale = cluster.workers and not 0 < most_gpus < gpus
    if not (room or may_scale):
        raise InputError(
            f"No node of the Ray cluster has room for a cell with {gpus:g} GPUs and {cluster.cpus} "
            "CPUs. If it scales on demand from none, set 'workers' in the sweep file."
        )
    return Cluster(gpus, cluster.cpus, cluster.workers or int(room))


async def _serve(queue: asyncio.Queue[_Queued], cluster: Cluster, marker: Path) -> None:
    """Feed one actor from the queue, and replace it whenever it dies."""
    import ray
    from dotenv import load_dotenv

    load_dotenv(".env")
    keys = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    actor_class: Any = ray.remote(num_cpus=cluster.cpus, num_gpus=cluster.gpus or 0)(_RemoteWorker)
    while True:
        actor = actor_class.remote()
        try:
            # A replacement may wait long for its resources, so it takes no job until it is up.
            # Keys go as an argument, since Ray stores and shows a runtime environment.
            if not await actor.ready.remote(keys, marker):
                raise InputError(
                    f"A Ray worker cannot see {marker.parent}. Put --out on a shared file system."
                )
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
