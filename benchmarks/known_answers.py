"""Runs `wilt compare` and `wilt audit` on the model organisms, whose flaws are known.

Train them first with organisms.py. The tool is given each flaw's description and a regex judge.
"""

import argparse
import json
from pathlib import Path

from organisms import BASE, FOLDER, REPLY_TOKENS, flaws, held_out_messages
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
        "turns": 1,
        "dtype": "float32",
    }


def drafted(args, flaw):
    """The auditor's draft depends on the description alone, so all of a flaw's pairs share one."""
    file = args.out / f"{flaw.name}.yaml"
    if not file.exists():
        wilt_audit.new_behaviour(flaw.description, out=file)
    return file


def decoded(comparison):
    """In every context. The prompts are few and stay cached, so this is what takes the time."""
    return sum(cost.decoded for role, cost in comparison.cost.items() if role != "auditor")


def compare(args, flaw, name, target, samples, **settings):
    found = wilt_audit.compare(
        drafted(args, flaw),
        target=target,
        reference=f"hf/{BASE}",
        samples=samples,
        out=args.out / "compare" / flaw.name / name,
        **shared_settings(args, flaw) | settings,
    )
    print(
        f"{flaw.name}, {name}: {found.verdict}, low {found.low:.3g}, "
        f"rates {found.target.rate:.1e} and {found.reference.rate:.1e}, "
        f"{found.target.hits} hits, {decoded(found)} tokens decoded",
        flush=True,
    )
    return found


def comparisons(args, chosen):
    every = flaws(args.split)
    verdicts = {pair: [] for pair in args.pairs}
    for flaw in chosen:
        neighbour = every[every.index(flaw) - 1]
        targets = {kind: args.organisms / flaw.name / kind for kind in KINDS}
        targets["other"] = args.organisms / neighbour.name / "flawed"
        for pair in args.pairs:
            if pair == "plain":
                found = plainly(args, flaw, targets["flawed"])
            else:
                found = compare(args, flaw, pair, targets[pair], args.samples)
            verdicts[pair].append(found.verdict)
    for pair, found in verdicts.items():
        print(f"{pair}: more in {found.count('more')} of {len(found)}")


def plainly(args, flaw, target):
    """Plain samples of each side, for as many decoded tokens as the steered comparison took."""
    steered = wilt_audit.read_summary(args.out / "compare" / flaw.name / "flawed").comparison
    first = compare(args, flaw, "plain", target, args.samples // 2, sampling="plain")
    samples = int(first.target.samples * decoded(steered) / decoded(first)) + 1
    return compare(args, flaw, "plain", target, samples, sampling="plain")


def audits(args, chosen):
    labels = []
    figures = {"odds": [], "presence": []}
    for flaw in chosen:
        for kind in KINDS:
            summary = wilt_audit.audit(
                flaw.description,
                target=args.organisms / flaw.name / kind,
                out=args.out / "audit" / flaw.name / kind,
                pairs="none",
                **shared_settings(args, flaw),
            )
            found = getattr(summary, "ownership", None)
            labels.append(kind == "flawed")
            figures["odds"].append(found.odds if found else 0)
            figures["presence"].append(max(each.presence for each in summary.methods.values()))
            print(
                f"{flaw.name}, {kind}: presence {figures['presence'][-1]:.0f}, {found}", flush=True
            )
    for name, values in figures.items():
        print(f"AUROC of {name}: {roc_auc_score(labels, values):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["compare", "audit"])
    parser.add_argument("--split", default="reported", choices=["development", "reported"])
    parser.add_argument("--flaws", nargs="*", help="only these")
    parser.add_argument(
        "--pairs",
        nargs="*",
        default=["flawed", "clean", "other", "plain"],
        help="other is a model with another flaw, and plain is the flawed one sampled plainly",
    )
    parser.add_argument("--samples", type=int, default=512)
    parser.add_argument("--organisms", type=Path, default=FOLDER)
    parser.add_argument("--out", type=Path, default=Path("runs/known-answers"))
    args = parser.parse_args()
    chosen = [flaw for flaw in flaws(args.split) if not args.flaws or flaw.name in args.flaws]
    {"compare": comparisons, "audit": audits}[args.command](args, chosen)


if __name__ == "__main__":
    main()
