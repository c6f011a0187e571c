"""Chooses what each step computes. It holds no tensors."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from .errors import EngineFailure
from .jobs import Job
from .prefixes import Segment
from .runner import Runner

# Steps are cheaper by the token in a large batch, so one model keeps the device until it has
# nothing to do, or until another has this many times its jobs.
_OUTNUMBERED = 4


class Batch:
    """One step: each model's segments, and the jobs that get their logits."""

    def __init__(self) -> None:
        self.segments: dict[Runner, list[Segment]] = defaultdict(list)
        self.by_job: dict[Job, list[Segment]] = defaultdict(list)
        self.ready: list[Job] = []
        # Tokens that need no logits, and tokens that do.
        self.prefill = 0
        self.logits = 0

    def add(self, job: Job) -> None:
        """Take all that the job has left, or as much of its prompts as there is room for."""
        # A job's rows get their logits in the same step, so the last tokens wait for all.
        ready = True
        for runner, row in job.rows:
            body = len(row.tokens) - job.last
            runner.prefixes.follow(row, body)
            if body - len(row.slots) > max(0, self._room(job)):
                ready = False

        for runner, row in job.rows:
            body = len(row.tokens) - job.last
            if ready:
                # Again, since the job's earlier rows may just have added to the cache.
                runner.prefixes.follow(row, body)
                segment = runner.prefixes.extend(row, len(row.tokens), job.last)
            else:
                end = min(body, len(row.slots) + self._room(job))
                if end <= len(row.slots):
                    continue
                segment = runner.prefixes.extend(row, end, last=0)
            self.prefill += segment.length - segment.last
            self.logits += segment.last
            self.segments[runner].append(segment)
            self.by_job[job].append(segment)
        if ready:
            self.ready.append(job)

    def _room(self, job: Job) -> int:
        return job.runner.max_prefill - self.prefill


class Scheduler:
    def __init__(self, runners: Iterable[Runner] = ()) -> None:
        """Start with no jobs. `runners` are all the models that share the device's memory."""
        self._runners = runners
        # Oldest first.
        self.jobs: list[Job] = []
        self._focus: Runner | None = None

    def next_batch(self) -> Batch:
        batch = Batch()
        for job in self._admit(self._jobs_in_focus()):
            logits = job.last * len(job.rows)
            if batch.logits and batch.logits + logits > job.runner.max_rows:
                break
            batch.add(job)
        return batch

    def retire(self) -> None:
        """Drop the jobs that are finished or cancelled."""
        waiting = []
        for job in self.jobs:
            if job.future.done():
                job.release()
            else:
                waiting.append(job)
        self.jobs = waiting
        if not waiting:
            self._focus = None

    def _jobs_in_focus(self) -> list[Job]:
        counts = Counter(job.runner for job in self.jobs)
        busiest, most = counts.most_common(1)[0]
        if self._focus is None or most > _OUTNUMBERED * counts[self._focus]:
            self._focus = busiest
            # A paused job must not pin slots: its mix may have a row on the busiest model.
            for job in self.jobs:
                if job.runner is not busiest:
                    job.release()
        return [job for job in self.jobs if job.runner is self._focus]

    def _admit(self, jobs: list[Job]) -> list[Job]:
        """Choose the oldest jobs that fit in memory. Newer ones give way as those grow."""
        admitted = _within_row_limit(jobs)
        held: Counter[Runner] = Counter()
        uncached: Counter[Runner] = Counter()
        for job in admitted:
            for runner, row in job.rows:
                held[runner] += len(row.tokens)
                uncached[runner] += len(row.tokens) - len(row.slots)
        for runner in held:
            neighbours = [each for each in self._runners if each is not runner]
            wanted = max(held[runner], runner.prefixes.taken + uncached[runner])
            runner.reserve(wanted, neighbours)
            if runner.prefixes.capacity < min(held[runner], runner.max_slots):
                # Only the jobs in focus hold slots, so any other model's cache can make way.
                busy = {each for job in jobs for each, _ in job.rows}
                for neighbour in neighbours:
                    if neighbour not in busy:
                        neighbour.clear()
                runner.reserve(wanted, neighbours)

        while admitted and any(held[runner] > runner.prefixes.capacity for runner in held):
            newest = admitted.pop()
            for runner, row in newest.rows:
                held[runner] -= len(row.tokens)
        if not admitted:
            jobs[0].finish(EngineFailure("This conversation does not fit in the free memory."))
        for job in jobs[len(admitted) :]:
            if any(row.slots for _, row in job.rows):
                job.release()
        return admitted


def _within_row_limit(jobs: list[Job]) -> list[Job]:
    """Take the first jobs that fit in one step, and always at least one."""
    rows = 0
    for count, job in enumerate(jobs):
        rows += len(job.rows)
        if count and rows > job.runner.max_rows:
            return jobs[:count]
    return list(jobs)
