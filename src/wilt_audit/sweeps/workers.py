"""A sweep's jobs, and how they run in this process."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from ..errors import Failed, InputError
from ..models.roles import Session

SweepJob = Callable[[Session], Awaitable[None]]
# Runs jobs, and returns why any failed.
Execute = Callable[[Sequence[SweepJob]], Awaitable[list[str]]]

log = logging.getLogger(__name__)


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
