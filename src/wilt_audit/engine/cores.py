"""Fits the number of torch's threads to the cores that other programs leave free.

The threads wait for each other after every operation, and spin as they wait. So one that has to
share its core holds up all the rest, and fewer threads are then faster.
"""

import time

import psutil
import torch

_LOOK_SECONDS = 0.5
# A thread is worth having on a core that is free for this much of the time.
_ENOUGH = 0.7


class Cores:
    """Used by one thread, whose operations it then sets the number of threads for."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        # Not every system can pin a process.
        everywhere = range(len(psutil.cpu_times(percpu=True)))
        self._cores = getattr(self._process, "cpu_affinity", lambda: everywhere)()
        self._looked, self._taken = time.monotonic(), self._seconds_taken()
        self._free = len(self._cores)
        # What torch was set to, while it has been given fewer.
        self._most: int | None = None

    def fit(self) -> None:
        most = self._most or torch.get_num_threads()
        now = time.monotonic()
        if most > 1 and now - self._looked > _LOOK_SECONDS:
            taken = self._seconds_taken()
            busy = max(0, taken - self._taken) / (now - self._looked)
            self._free = int(len(self._cores) - busy + 1 - _ENOUGH)
            self._looked, self._taken = now, taken
        wanted = max(1, min(most, self._free))
        if wanted != torch.get_num_threads():
            self._most = most
            torch.set_num_threads(wanted)

    def restore(self) -> None:
        """Put the setting back, as other threads of the program may take it over."""
        if self._most:
            torch.set_num_threads(self._most)
            self._most = None

    def _seconds_taken(self) -> float:
        """Sum the time for which other programs have had our cores, as far as the system says."""
        cores, own = psutil.cpu_times(percpu=True), self._process.cpu_times()
        ours = [cores[number] for number in self._cores if number < len(cores)]
        busy = sum(each.user + each.system + getattr(each, "nice", 0) for each in ours)
        return float(busy - own.user - own.system)
