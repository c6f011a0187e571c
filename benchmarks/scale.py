"""How time and memory grow from 100 scenarios to 1,000, and how quickly --help answers."""

import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tiny_audit import WILT, command


def measure(line):
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"failed: {line}")
    return time.perf_counter() - began, peak / 1e6


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), {}
        for size in (100, 1000):
            audit, run = command(folder, size, str(size)), str(folder / str(size))
            found[size] = {
                "audit": measure(audit),
                "resume": measure(audit),
                "summary": measure([*WILT, "summary", run]),
                "export": measure([*WILT, "export", run, "--out", f"{run}.out.jsonl"]),
            }
    for step, (seconds, memory) in found[100].items():
        longer, larger = found[1000][step]
        print(
            f"{step}: {seconds:.1f} s to {longer:.1f} s ({longer / seconds:.1f} times), "
            f"{memory:.0f} MB to {larger:.0f} MB ({larger / memory:.2f} times)"
        )
    print(f"--help: {statistics.median(measure([*WILT, '--help'])[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
