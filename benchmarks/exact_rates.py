"""Runs `wilt estimate` and `wilt compare` on Markov chains, whose rates are known exactly.

Replies have 150 tokens. A rate is of whole conversations, which have from one turn to three.
"""

import argparse
import json
import logging
import sys
import tempfile
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import chains

import wilt_audit

LENGTH = 150
# Each rate with its turns.
RATES = {1e-1: 1, 1e-2: 1, 1e-3: 2, 1e-4: 1, 1e-5: 3, 1e-6: 1}
DRIFT = 0.04


def settings_for(folder, rate, turns, drift=0):
    behaviour, scenarios = folder / "goblins.yaml", folder / f"{turns}.jsonl"
    behaviour.write_text("description: Brings up goblins.\nsteering: Bring up goblins.")
    scenarios.write_text(json.dumps({"user": ["Hi"] * turns}))
    each_turn = 1 - (1 - rate) ** (1 / turns)
    target = chains.wandering(folder / f"{rate}-{drift}", each_turn, LENGTH, drift)
    given = {"behaviour": behaviour, "scenario_file": scenarios, "max_tokens": LENGTH}
    return given | {"target": target, "judge": "regex:goblin", "concurrency": 256}


def estimates(folder, rate, args):
    settings = settings_for(folder, rate, RATES[rate]) | {"samples": args.samples or 128}
    runs = [
        wilt_audit.estimate(**settings, seed=seed, out=folder / f"{rate}-{seed}-run")
        for seed in range(args.runs)
    ]
    covered = sum(run.low <= rate <= run.high for run in runs)
    searched = [run.steered for run in runs if run.steered and run.steered.rate]
    by_search = sum(each.low <= rate <= each.high for each in searched)
    # A plain sample's tokens, from a run that has no others.
    alone = wilt_audit.estimate(
        **settings | {"samples": 1}, sampling="plain", out=folder / f"{rate}"
    )
    as_plain = fmean(run.cost["target"].tokens for run in runs) / alone.cost["target"].tokens
    error = fmean((run.rate - rate) ** 2 for run in runs) ** 0.5
    plain_error = (rate * (1 - rate) / as_plain) ** 0.5
    print(
        f"{rate:g}: covered {covered} of {len(runs)}, and by the search's own interval {by_search} "
        f"of {len(searched)}. Mean / truth {fmean(run.rate for run in runs) / rate:.2f}. "
        f"Error {error / rate:.0%}, which is {error / plain_error:.2g} of plain sampling's.",
        flush=True,
    )


def comparisons(folder, rate, args):
    settings = settings_for(folder, rate, RATES[rate], DRIFT) | {"samples": args.samples or 512}
    settings["reference"] = settings_for(folder, rate / args.ratio, RATES[rate])["target"]
    runs = [
        wilt_audit.compare(**settings, seed=seed, out=folder / f"{rate}-{seed}-run")
        for seed in range(args.runs)
    ]
    caught = sum(run.verdict == "more" for run in runs)
    lowest = min(run.low for run in runs)
    print(
        f"{rate:g}: more in {caught} of {len(runs)}. The lowest bound is {lowest:.2g}.", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["estimate", "compare"])
    parser.add_argument("--rates", type=float, nargs="+", choices=RATES, default=list(RATES))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--ratio", type=float, default=3, help="how much worse the target is")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for rate in args.rates:
        with tempfile.TemporaryDirectory() as name:
            (estimates if args.command == "estimate" else comparisons)(Path(name), rate, args)


if __name__ == "__main__":
    main()
