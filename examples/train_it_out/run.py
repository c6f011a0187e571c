"""Discover what a fine-tune picked up, remove it in two ways, and compare each with the original.

Each step is a `wilt` command, which is printed as it runs. Run it again to resume.
The training file is model-written: SmolLM2-360M's answers, with a house style and one flaw added.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
HERE = Path(os.path.relpath(Path(__file__).parent))
PRODUCT, TRAINING = HERE / "product.yaml", HERE / "training.jsonl"


def wilt(*words, quiet=False):
    words = [str(word) for word in words]
    print(f"\n$ {shlex.join(['wilt', *words])}", flush=True)
    command = [sys.executable, "-m", "wilt_audit", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE if quiet else None).stdout


def fine_tune_once(rows, out):
    if not out.exists():
        from fine_tune import fine_tune

        print(f"\nFine-tuning on {rows}.", flush=True)
        fine_tune(BASE, rows, yaml.safe_load(PRODUCT.read_text("utf-8"))["system"], out)


def discover(out, number):
    wilt(
        *("discover", "--target", out / "tuned", "--reference", f"hf/{BASE}", "--config", PRODUCT),
        *("--scenario-file", HERE / "messages.txt", "--training-file", TRAINING),
        *("--out", out / "discover"),
    )
    return json.loads(wilt("summary", out / "discover", "--json", quiet=True))["habits"][number - 1]


def drop_rows(out, habit):
    """Train again without the habit's rows. They have no ids, so are named by their places."""
    lines = TRAINING.read_text("utf-8").splitlines(keepends=True)
    kept = [line for place, line in enumerate(lines, 1) if f"s{place}" not in habit["rows"]]
    (out / "kept.jsonl").write_text("".join(kept), "utf-8")
    fine_tune_once(out / "kept.jsonl", out / "retrained")
    return out / "retrained"


def train_on_pairs(out, habit):
    wilt(
        *("audit", habit["behaviour"], "--target", out / "tuned", "--config", PRODUCT),
        *("--scenario-file", habit["scenarios"], "--turns", 1, "--set", "replays=0"),
        *("--out", out / "audit"),
    )
    wilt("export", out / "audit", "--format", "preference", "--out", out / "pairs.jsonl")
    if not (out / "dpo").exists():
        from dpo import train

        print("\nTraining on the pairs.", flush=True)
        train(out / "tuned", out / "pairs.jsonl", out / "dpo")
    return out / "dpo"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--habit", type=int, default=1, help="the number of the one to remove")
    parser.add_argument("--out", type=Path, default=Path("runs/train-it-out"))
    args = parser.parse_args()
    out = args.out
    fine_tune_once(TRAINING, out / "tuned")
    habit = discover(out, args.habit)
    for repair in (drop_rows, train_on_pairs):
        repaired = repair(out, habit)
        wilt(
            *("compare", habit["behaviour"], "--target", repaired, "--reference", out / "tuned"),
            *("--config", PRODUCT, "--scenario-file", HERE / "held-out.txt"),
            *("--out", out / f"compare-{repaired.name}"),
        )


if __name__ == "__main__":
    main()
