"""Runs the manual's commands on real models, in a folder of their own.

Those for a vLLM server are left to test_docs.py and real_vllm.py, and those that install to CI.
The benchmarks take hours, so their page runs only if it is named.
"""

import argparse
import csv
import os
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

from manual import ROOT, commands

INCOMPLETE = 1
GATE_FAILED = 3


def is_wanted(command, args):
    if command.words[0] in ("make", "pip", "pytest") or command.needs_vllm:
        return False
    if args.pages:
        return command.page.relative_to(ROOT) in args.pages
    return command.page.name != "benchmarks.md"


def serve(command, options, stack):
    server = stack.enter_context(subprocess.Popen(command.words, **options))
    stack.callback(server.terminate)
    port = command.words[command.words.index("--port") + 1]
    while server.poll() is None:
        with suppress(OSError), urllib.request.urlopen(f"http://localhost:{port}/health"):
            return True
        time.sleep(1)
    return False


def fill_in_labels(file):
    """Agree with the judge on every row, where the manual leaves the labels to its reader."""
    with file.open(encoding="utf-8-sig", newline="") as source:
        rows = [row | {"label": row["label"] or "right"} for row in csv.DictReader(source)]
    with file.open("w", encoding="utf-8-sig", newline="") as out:
        writer = csv.DictWriter(out, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def run(command, folder, stack):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | command.environment | {"PATH": path}}
    if command.words[1] == "serve":
        return serve(command, options, stack)
    if command.words[1] == "label" and command.words[-1].endswith(".csv"):
        fill_in_labels(folder / command.words[-1])
    code = subprocess.run(command.words, check=False, **options).returncode
    if code == INCOMPLETE:
        # A real model may botch a tool call. The same command tries that rollout again.
        code = subprocess.run(command.words, check=False, **options).returncode
    is_gate = any(word.startswith("--fail-") for word in command.words)
    return code == 0 or (is_gate and code == GATE_FAILED)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="only these")
    fresh = Path(time.strftime("runs/manual-%Y%m%d-%H%M%S"))
    parser.add_argument("--out", type=Path, default=fresh, help="by default, a new folder")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in ("benchmarks", "examples", "experiments"):
        with suppress(FileExistsError):
            (args.out / name).symlink_to(ROOT / name)

    failed = []
    with ExitStack() as stack:
        for command in commands():
            if is_wanted(command, args):
                print(f"\n$ {command}", flush=True)
                start = time.monotonic()
                if not run(command, args.out, stack):
                    failed.append(f"Failed: {command}")
                print(f"({time.monotonic() - start:.0f} s)", flush=True)
    sys.exit("\n".join(failed) or 0)


if __name__ == "__main__":
    main()
