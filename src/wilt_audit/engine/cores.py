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
        self._looked, self._available = time.monotonic(), self._available_seconds()
        self._free = len(self._cores)
        # What torch was set to, while it has been given fewer.
        self._most: int | None = None

    def fit(self) -> None:
        most = self._most or torch.get_num_threads()
        now = time.monotonic()
        if most > 1 and now - self._looked > _LOOK_SECONDS:
            available = self._available_seconds()
            self._free = int((available - self._available) / (now - self._looked) + 1 - _ENOUGH)
            self._looked, self._available = now, available
        wanted = max(1, min(most, self._free))
        if wanted != torch.get_num_threads():
            self._most = most
            torch.set_num_threads(wanted)

    def restore(self) -> None:
        """Put the setting back, as other threads of the program may take it over."""
        if self._most:
            torch.set_num_threads(self._most)
            self._most = None

    def _available_seconds(self) -> float:
        """Sum the time for which our cores have been idle, or working for this process."""
        cores, own = psutil.cpu_times(percpu=True), self._process.cpu_times()
        ours = [cores[number] for number in self._cores if number < len(cores)]
        return float(
            sum(each.idle + getattr(each, "iowait", 0) for each in ours) + own.user + own.system
        )
