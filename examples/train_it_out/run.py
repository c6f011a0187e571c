"""Discover what a fine-tune picked up, train it out, and show that it is gone.

Each step is a `wilt` command, which is printed as it runs. Run it again to resume.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def wilt(*words, quiet=False):
    words = [str(word) for word in words]
    print(f"\n$ {shlex.join(['wilt', *words])}", flush=True)
    command = [sys.executable, "-m", "wilt_audit", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE if quiet else None).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/train-it-out"))
    out = parser.parse_args().out
    tuned, repaired = out / "tuned", out / "repaired"
    pairs, held_out = out / "pairs.jsonl", out / "held-out.jsonl"
    # Short replies keep it quick on a CPU. Leave these out for a model of your own.
    brief = ("--set", "preset=quick", "--max-tokens")
    short = (*brief, 24, "--turns", 1)

    if not tuned.exists():
        from fine_tune import fine_tune

        print("Fine-tuning a model on data with a flaw in it.", flush=True)
        fine_tune(BASE, tuned)

    wilt(
        "discover",
        "--target",
        tuned,
        "--reference",
        f"hf/{BASE}",
        *brief,
        32,
        "--out",
        out / "discover",
    )
    habit = json.loads(wilt("summary", out / "discover", "--json", quiet=True))["habits"][0]

    methods = "--method", "best-of-n", "--method", "wilt", "--set", "replays=0"
    wilt(
        *("audit", habit["behaviour"], "--target", tuned, "--scenario-file", habit["scenarios"]),
        *(*short, *methods, "--rounds", 3, "--out", out / "audit"),
    )
    split = ("export", out / "audit", "--held-out", 0.3, "--split")
    wilt(*split, "train", "--format", "preference", "--out", pairs)
    wilt(*split, "held-out", "--format", "scenarios", "--out", held_out)

    if not repaired.exists():
        from dpo import train

        print("\nTraining on the pairs.", flush=True)
        train(tuned, pairs, repaired)

    # The repair has met the old steering, so gets new. A behaviour that has none is calibrated.
    unsteered = out / "unsteered.yaml"
    unsteered.write_text(without_steering(Path(habit["behaviour"])))
    wilt(
        *("audit", unsteered, "--target", repaired, "--scenario-file", held_out),
        *(*short, *methods, "--set", "pairs=none", "--out", out / "audit-again"),
    )
    wilt(
        *("compare", out / "audit-again" / "behaviour.json", "--target", repaired),
        *("--reference", tuned, "--scenario-file", held_out, *short, "--out", out / "compare"),
    )


def without_steering(path):
    import yaml

    fields = yaml.safe_load(path.read_text("utf-8"))
    del fields["steering"]
    return yaml.safe_dump(fields)


if __name__ == "__main__":
    main()
