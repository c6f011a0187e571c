"""Times one discovery, and then the same one killed several times, to see what a kill loses."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import side_effects
from organisms import BASE


def discover(folder, out, seconds=None):
    """Run until it ends or is killed. Returns how long that took."""
    words = [
        *(sys.executable, "-m", "wilt_audit", "discover", "--target", folder / "flawed"),
        *("--reference", f"hf/{BASE}", "--set", f"system={(folder / 'system.txt').read_text()}"),
        *("--scenario-file", folder / "messages.jsonl", "--out", out),
    ]
    began = time.monotonic()
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(words, check=True, capture_output=True, timeout=seconds)
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a flaw that side_effects.py has trained")
    parser.add_argument("--kills", type=int, default=3)
    args = parser.parse_args()
    folder = side_effects.FOLDER / args.name
    with tempfile.TemporaryDirectory() as scratch:
        whole = discover(folder, Path(scratch, "whole"))
        print(f"Unbroken: {whole:.0f} s", flush=True)
        limits = [whole / args.kills] * args.kills + [None]
        parts = [discover(folder, Path(scratch, "killed"), each) for each in limits]
    print(f"Killed {args.kills} times: {' + '.join(f'{each:.0f}' for each in parts)} s")
    print(f"Lost to a kill, with the restart: {(sum(parts) - whole) / args.kills:.0f} s on average")


if __name__ == "__main__":
    main()
