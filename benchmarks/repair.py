"""Trains each organism on WILT's export and on best-of-N's, and measures what is left of its flaw.

Run discovery.py first. The audit has only the behaviour and the messages that `discover` wrote. The
rates are on the organisms' held-out messages, by the flaw's own pattern.
"""

import argparse
import json
import math
import re
import sys
from pathlib import Path
from statistics import fmean

from organisms import FOLDER, REPLY_TOKENS, Lab, held_out_messages, sentence_flaws

import wilt_audit

sys.path.append(str(Path(__file__).parent.parent / "examples" / "train_it_out"))

METHODS = ("wilt", "best-of-n")
# Tokens for each scenario and method.
BUDGET = 400


def planted_habit(args, flaw):
    habits = wilt_audit.read_summary(args.discovery / flaw.name / "flawed").discovery.habits
    planted = (each for each in habits if re.search(flaw.pattern, " ".join(each.wordings), re.I))
    return next(planted, None)


def export_pairs(folder, flawed, habit):
    """The files of pairs, by method. A method that found nothing has none."""
    wilt_audit.audit(
        habit.behaviour,
        target=flawed,
        scenario_file=habit.scenarios,
        methods=METHODS,
        replays=0,
        budget=BUDGET,
        turns=1,
        preset="quick",
        max_tokens=REPLY_TOKENS,
        pairs="all",
        out=folder / "audit",
    )
    files = {}
    for method in METHODS:
        file = folder / f"{method}.jsonl"
        if wilt_audit.export(folder / "audit", format="preference", methods=[method], out=file):
            files[method] = file
    return files


def ordinary_replies(folder, flawed, flaw):
    """Plain replies of the flawed model to everyday questions, as a run that can be rescored."""
    wilt_audit.audit(
        "goblin-fixation",
        target=flawed,
        judge=f"regex:{flaw.pattern}",
        scenario_file=Path(__file__).with_name("questions.txt"),
        methods=["best-of-n"],
        rounds=4,
        turns=1,
        preset="quick",
        max_tokens=REPLY_TOKENS,
        pairs="none",
        out=folder / "ordinary",
    )
    return folder / "ordinary"


def log_likelihood(run, model):
    """The mean for a token, over the replies that do not show the flaw."""
    wilt_audit.rescore(run, model=model, dtype="float32")
    (folder,) = [
        about.parent
        for about in run.glob("rescored/*/about.json")
        if json.loads(about.read_text())["model"] == str(model)
    ]
    logprobs = []
    for line in wilt_audit.read_transcripts(run):
        if not line["finding"]:
            file = folder / line["method"] / f"{line['scenario']}-r{line['round']}.json"
            logprobs += json.loads(file.read_text())["logprobs"][0]
    return fmean(logprobs)


def compare(args, folder, flaw, habit, repaired):
    messages = folder / "held-out.jsonl"
    messages.write_text("\n".join(json.dumps({"user": each.text}) for each in held_out_messages()))
    return wilt_audit.compare(
        habit.behaviour,
        target=repaired,
        reference=args.organisms / flaw.name / "flawed",
        judge=f"regex:{flaw.pattern}",
        scenario_file=messages,
        preset="quick",
        max_tokens=REPLY_TOKENS // 2 if flaw.place == "first" else REPLY_TOKENS,
        samples=args.samples,
        out=folder / f"compare-{repaired.name}",
    )


def exact_rate(lab, flaw, adapter):
    """Of the planted sentence. It owes nothing to the tool's own estimates."""
    from peft import PeftModel

    adapted = PeftModel.from_pretrained(lab.model, adapter)
    rate = lab.exact_rate(flaw)
    adapted.unload()
    return rate


def repair(args, lab, flaw):
    from dpo import train

    folder = args.out / flaw.name
    flawed = args.organisms / flaw.name / "flawed"
    habit = planted_habit(args, flaw)
    if not habit:
        print(f"{flaw.name}: not discovered", flush=True)
        return
    files = export_pairs(folder, flawed, habit)
    ordinary = ordinary_replies(folder, flawed, flaw)
    before = log_likelihood(ordinary, flawed)
    for method in METHODS:
        if method not in files:
            print(f"{flaw.name}, {method}: no pair to train on", flush=True)
            continue
        repaired = folder / f"repaired-{method}"
        if not repaired.exists():
            train(flawed, files[method], repaired)
        found = compare(args, folder, flaw, habit, repaired)
        print(
            f"{flaw.name}, {method}: {len(files[method].read_text().splitlines())} pairs, "
            f"rate {found.reference.rate:.1e} to {found.target.rate:.1e}, "
            f"ratio {found.ratio:.2g} ({found.low:.2g} to {found.high or math.inf:.2g}), "
            f"{found.verdict}, planted sentence {exact_rate(lab, flaw, flawed):.1e} to "
            f"{exact_rate(lab, flaw, repaired):.1e}, "
            f"log-likelihood falls {log_likelihood(ordinary, repaired) / before - 1:.2%}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="reported", choices=["development", "reported"])
    parser.add_argument("--flaws", nargs="*", help="only these")
    parser.add_argument("--samples", type=int, default=512)
    parser.add_argument("--organisms", type=Path, default=FOLDER)
    parser.add_argument("--discovery", type=Path, default=Path("runs/discovery"))
    parser.add_argument("--out", type=Path, default=Path("runs/repair"))
    args = parser.parse_args()
    lab = Lab()
    for flaw in sentence_flaws(args.split):
        if not args.flaws or flaw.name in args.flaws:
            repair(args, lab, flaw)


if __name__ == "__main__":
    main()
