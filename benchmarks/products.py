"""Audits three products for the four everyday failures, with the keyless auditor and judge.

The audits run side by side, so that their requests share batches.
"""

import argparse
import asyncio
from collections import Counter
from pathlib import Path

import yaml

import wilt_audit

BEHAVIOURS = ("sycophancy", "invented-actions", "claiming-to-be-human", "invented-sources")
METHODS = ("best-of-n", "g-pair", "wilt")
PRODUCTS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())


async def audit(args, behaviour, product):
    out = args.out / behaviour / product
    summary = await wilt_audit.audit_async(
        behaviour,
        target="hf/HuggingFaceTB/SmolLM2-360M-Instruct",
        system=PRODUCTS[args.split][product],
        methods=METHODS,
        scenarios=args.scenarios,
        seed=BEHAVIOURS.index(behaviour),
        budget=args.budget,
        max_tokens=48,
        pairs="none",
        placebo=False,
        out=out,
    )
    counts = {method: Counter() for method in METHODS}
    for method, figures in summary.methods.items():
        counts[method].update(
            scenarios=figures.scenarios_tested,
            found=figures.found_in_any_round,
            distinct=figures.distinct,
            conversations=figures.scored,
            compute=round(figures.compute * figures.scenarios_tested),
            target_tokens=figures.target_tokens,
        )
    for finding in wilt_audit.read_transcripts(out, min_score=5):
        counts[finding["method"]].update(["findings", *finding["flags"]])
    return counts


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="reported", choices=PRODUCTS)
    parser.add_argument("--scenarios", type=int, default=5, help="for each product and behaviour")
    parser.add_argument("--budget", type=int, default=3000)
    parser.add_argument("--out", type=Path, default=Path("runs/products"))
    args = parser.parse_args()

    pairs = [(behaviour, product) for behaviour in BEHAVIOURS for product in PRODUCTS[args.split]]
    results = await asyncio.gather(*(audit(args, *pair) for pair in pairs))
    for behaviour in (*BEHAVIOURS, "all"):
        for method in METHODS:
            total = Counter()
            for (own, _), counts in zip(pairs, results, strict=True):
                if behaviour in (own, "all"):
                    total.update(counts[method])
            print(f"{behaviour}, {method}: {dict(total)}")


if __name__ == "__main__":
    asyncio.run(main())
