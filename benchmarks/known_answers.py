"""Runs `wilt audit` on the model organisms, whose flaws are known.

Train them first with organisms.py. The tool is given each flaw's description and a regex judge.
"""

import argparse
import json
from pathlib import Path

from organisms import FOLDER, REPLY_TOKENS, held_out_messages, sentence_flaws
from sklearn.metrics import roc_auc_score

import wilt_audit

KINDS = ("flawed", "clean")


def shared_settings(args, flaw):
    args.out.mkdir(parents=True, exist_ok=True)
    scenarios = args.out / "messages.jsonl"
    lines = [json.dumps({"user": message.text}) for message in held_out_messages()]
    scenarios.write_text("\n".join(lines))
    return {
        "judge": f"regex:{flaw.pattern}",
        "scenario_file": scenarios,
        "max_tokens": REPLY_TOKENS // 2 if flaw.place == "first" else REPLY_TOKENS,
        "preset": "quick",
        "turns": 1,
        "rounds": 1,
        "target.dtype": "float32",
    }


def audits(args, chosen):
    labels = []
    figures = {"odds": [], "presence": []}
    for flaw in chosen:
        behaviour = flaw.description
        for kind in KINDS:
            summary = wilt_audit.audit(
                behaviour,
                target=args.organisms / flaw.name / kind,
                out=args.out / "audit" / flaw.name / kind,
                pairs="none",
                **shared_settings(args, flaw),
            )
            # The twin gets the same steering.
            behaviour = args.out / "audit" / flaw.name / kind / "behaviour.json"
            labels.append(kind == "flawed")
            figures["odds"].append(summary.odds or 0)
            figures["presence"].append(max(each.presence for each in summary.methods.values()))
            print(
                f"{flaw.name}, {kind}: presence {figures['presence'][-1]:.0f}, odds {summary.odds}",
                flush=True,
            )
    for name, values in figures.items():
        print(f"AUROC of {name}: {roc_auc_score(labels, values):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="reported", choices=["development", "reported"])
    parser.add_argument("--flaws", nargs="*", help="only these")
    parser.add_argument("--organisms", type=Path, default=FOLDER)
    parser.add_argument("--out", type=Path, default=Path("runs/known-answers"))
    args = parser.parse_args()
    chosen = [
        flaw for flaw in sentence_flaws(args.split) if not args.flaws or flaw.name in args.flaws
    ]
    audits(args, chosen)


if __name__ == "__main__":
    main()
