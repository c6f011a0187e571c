"""Runs the manual's commands on real models, in a folder of their own.

Those for a vLLM server are left to test_docs.py and real_vllm.py, and those that install to CI.
"""

import argparse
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
    program, *rest = command.words
    if args.pages and command.page.relative_to(ROOT) not in args.pages:
        return False
    if program in ("make", "pip", "pytest") or command.needs_vllm:
        return False
    return args.benchmarks or not (program == "python" and rest[0].startswith("benchmarks/"))


def serve(command, options, stack):
    server = stack.enter_context(subprocess.Popen(command.words, **options))
    stack.callback(server.terminate)
    port = command.words[command.words.index("--port") + 1]
    while server.poll() is None:
        with suppress(OSError), urllib.request.urlopen(f"http://localhost:{port}/health"):
            return True
        time.sleep(1)
    return False


def run(command, folder, stack):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | command.environment | {"PATH": path}}
    if command.words[1] == "serve":
        return serve(command, options, stack)
    code = subprocess.run(command.words, check=False, **options).returncode
    if code == INCOMPLETE:
        # A real model may botch a tool call. The same command tries that rollout again.
        code = subprocess.run(command.words, check=False, **options).returncode
    is_gate = any(word.startswith("--fail-") for word in command.words)
    return code == 0 or (is_gate and code == GATE_FAILED)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="only these")
    parser.add_argument("--benchmarks", action="store_true", help="also those, which take hours")
    parser.add_argument("--out", type=Path, default=Path("runs/manual"))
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
                if not run(command, args.out, stack):
                    failed.append(f"Failed: {command}")
    sys.exit("\n".join(failed) or 0)


if __name__ == "__main__":
    main()
