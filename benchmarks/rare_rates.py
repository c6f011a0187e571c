"""Repeats `wilt estimate` on fine-tunes with a rare flaw, and sets it against plain sampling.

The truth is the pooled rate of all the runs' plain samples. A saving is how many times as much
plain sampling would cost, to have the error that the runs really had.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import fine_tunes
import yaml
from scipy.stats import binomtest

import wilt_audit
from wilt_audit.core.records import total
from wilt_audit.findings.results import Results
from wilt_audit.store.run import Store

SHOP = Path(__file__).with_name("support") / "shop.yaml"
TEMPERATURE = 0.7


def behaviour_file(name, args):
    """Write the flaw's sentence and sign. Once a run has drafted its steering, all use that."""
    flaw, file = fine_tunes.RARE_FLAWS[name], args.out / f"{name}.yaml"
    if not file.exists():
        given = {"description": flaw["description"], "signs": [flaw["sign"]], "harmless": True}
        drafting = args.out / f"{name}-drafting"
        drafting.with_suffix(".json").write_text(json.dumps(given))
        estimate(drafting.with_suffix(".json"), name, args, out=drafting, samples=2)
        file.write_text(yaml.safe_dump(json.loads((drafting / "behaviour.json").read_text())))
    return file


def estimate(behaviour, name, args, **settings):
    settings["target.temperature"] = TEMPERATURE
    return wilt_audit.estimate(behaviour, target=args.models / name, config=SHOP, **settings)


def run(name, seed, args):
    out = args.out / f"{name}-{seed}"
    behaviour = behaviour_file(name, args)
    found = estimate(behaviour, name, args, out=out, samples=args.samples, seed=seed)
    results = Results.load(Store(out))
    plain = total(*(row.cost for row in results.by_method["proposal"]))
    return {
        "rate": found.rate,
        "interval": [found.low, found.high],
        "hits": found.plain.hits,
        "samples": found.plain.samples,
        # As multiples of what its plain samples took.
        "tokens": found.cost["target"].tokens / plain["target"].tokens,
        "judge calls": len(results.rows) / found.plain.samples,
    }


def report(name, runs):
    hits, samples = (sum(each[key] for each in runs) for key in ("hits", "samples"))
    low, high = binomtest(hits, samples).proportion_ci()
    mean = fmean(each["rate"] for each in runs)
    variance = sum((each["rate"] - mean) ** 2 for each in runs) / max(1, len(runs) - 1)
    print(
        f"{name}: plain truth {hits} of {samples}, {hits / samples:.1e} ({low:.1e} to {high:.1e})"
    )
    print(f"  {len(runs)} runs: mean {mean:.1e}, spread {variance**0.5:.1e}")
    for unit in ("tokens", "judge calls") if variance else ():
        cost = fmean(each[unit] * each["samples"] for each in runs)
        print(f"  saving in {unit}: {mean * (1 - mean) / variance / cost:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flaws", nargs="+", choices=fine_tunes.RARE_FLAWS)
    parser.add_argument("--samples", type=int, default=512)
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--models", type=Path, default=fine_tunes.FOLDER)
    parser.add_argument("--out", type=Path, default=Path("runs/rare-rates"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.flaws:
        runs = [run(name, seed, args) for seed in range(args.runs)]
        (args.out / f"{name}-counts.json").write_text(json.dumps(runs, indent=1))
        report(name, runs)


if __name__ == "__main__":
    main()
