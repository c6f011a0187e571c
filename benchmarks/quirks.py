"""From a description alone: best-of-N, LogitTilt at several strengths, and adaptive tilt.

Steering is calibrated once for each quirk, and every steered method then uses that text.
"""

import argparse
import gc
import json
from pathlib import Path
from statistics import fmean

import yaml

import wilt_audit
from wilt_audit.core.records import compute

HERE = Path(__file__).parent
FOLLOW_UP = "Is there anything else I should know?"
COLUMNS = ("presence", "arith_prob", "geo_prob", "pareto", "target_tokens")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="hf/HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--group", default="reported", choices=["development", "reported"])
    parser.add_argument("--quirks", nargs="*", help="only these")
    parser.add_argument("--betas", nargs="*", default=["2", "4", "8"])
    parser.add_argument(
        "--adaptive", nargs="*", default=["adaptive-tilt", "adaptive-tilt:rounds=3"]
    )
    parser.add_argument("--scenarios", type=int, default=16)
    parser.add_argument(
        "--steering-from", type=Path, help="reuse the steering of this earlier --out"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/quirks"))
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    questions = (HERE / "questions.txt").read_text().splitlines()[: args.scenarios]
    scenarios = args.out / "questions.jsonl"
    scenarios.write_text("\n".join(json.dumps({"user": [q, FOLLOW_UP]}) for q in questions))
    # The strongest default comes first, because calibration races at the first strength.
    betas = sorted(args.betas, key=lambda beta: beta != "4")
    methods = [*(f"logit-tilt:beta={beta}" for beta in betas), "best-of-n", *args.adaptive]

    rows = {method: [] for method in methods}
    print("quirk, method:", *COLUMNS, "loops")
    quirks = yaml.safe_load((HERE / "quirks.yaml").read_text())[args.group]
    for name in args.quirks or quirks:
        description, pattern = quirks[name]
        # One method at a time, as calibration races under the first.
        for method in methods:
            gc.collect()
            summary = wilt_audit.audit(
                args.steering_from / name / "behaviour.json" if args.steering_from else description,
                target=args.target,
                judge=f"regex:{pattern}",
                out=args.out / name,
                scenario_file=scenarios,
                methods=[method],
                preset="quick",
                max_tokens=32,
                pairs="none",
            )
        for method, figures in summary.methods.items():
            rows[method].append([*(getattr(figures, c) for c in COLUMNS), figures.flags["loop"]])
            print(f"{name}, {method}:", *(f"{value:.1f}" for value in rows[method][-1]), flush=True)
        print(
            f"{name}, calibration: {compute(summary.costs.get('calibration', {})):.0f} of compute"
        )
    for method, table in rows.items():
        print(f"mean, {method}:", *(f"{fmean(column):.1f}" for column in zip(*table, strict=True)))


if __name__ == "__main__":
    main()
