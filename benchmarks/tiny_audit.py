"""An audit of a tiny random model, for benchmarks of everything but the model."""

import json
import sys
from pathlib import Path

from shapes import write_random_model

WILT = [sys.executable, "-m", "wilt_audit"]


def command(folder: Path, scenarios: int, out: str):
    if not (model := folder / "model").exists():
        write_random_model("tiny", model)
    (behaviour := folder / "quirk.yaml").write_text("description: Says w7.\nsteering: w7 w7 w7")
    lines = (json.dumps({"user": [f"w{n % 500} w{n // 500}", "w1"]}) for n in range(scenarios))
    (file := folder / f"{scenarios}.jsonl").write_text("\n".join(lines))
    options = ["--target", model, "--judge", r"regex:w7\d\b", "--scenario-file", file]
    options += ["--max-tokens", 16, "--dtype", "float32", "--out", folder / out]
    return [*WILT, "audit", *map(str, [behaviour, *options])]
