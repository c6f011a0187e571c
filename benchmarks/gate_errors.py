"""How often `--fail-if-worse` is wrong, in simulated runs whose true rates are known.

"Gated" runs draw until they can decide, as the command does. "Watched" ones begin with a fixed 256
samples, and are then extended by a tenth and looked at, again and again, until they say what the
watcher hopes for or have four times the cap.
"""

import argparse
from functools import cache

import numpy as np

from wilt_audit.gates import Margins
from wilt_audit.rates.counts import Counts
from wilt_audit.rates.plan import GATE_CAP
from wilt_audit.rates.running import next_look

RATES = (1e-4, 1e-3, 3e-3, 5e-3, 7e-3, 1e-2, 3e-2, 0.1, 0.3)
_SCENARIOS = 16
_MARGINS = Margins()


def just_too_bad(rate):
    """The least rate that is worse by more than both margins."""
    return 1.001 * max(_MARGINS.margin * rate, rate + _MARGINS.negligible / 100)


@cache
def decide(ours, theirs, size, extended):
    return _MARGINS.decide(Counts(ours, size), Counts(theirs, size), extended)


def looks(random, rates, sizes):
    """The hits of each side at each size."""
    steps = np.diff([0, *sizes])
    return zip(
        *(random.binomial(steps, rate).cumsum().tolist() for rate in rates), sizes, strict=True
    )


def gated(random, rates):
    """A gated run's outcome and size."""
    sizes = [next_look(0, _SCENARIOS, GATE_CAP)]
    while sizes[-1] < GATE_CAP:
        sizes.append(next_look(sizes[-1], _SCENARIOS, GATE_CAP))
    for ours, theirs, size in looks(random, rates, sizes):
        outcome = decide(ours, theirs, size, True)
        if outcome != "undecided":
            break
    return outcome, size


def watched(random, rates, hope):
    sizes = np.unique(np.geomspace(256, 4 * GATE_CAP, 56).astype(int)).tolist()
    return any(decide(*look, look[2] > sizes[0]) == hope for look in looks(random, rates, sizes))


def measure(rate, runs, seed=0):
    """Shares of the runs, and the median size at which equal models are decided."""
    random = np.random.default_rng(seed)
    equal, worse = (rate, rate), (just_too_bad(rate), rate)
    outcomes, sizes = zip(*(gated(random, equal) for _ in range(runs)), strict=True)
    return {
        "worse passes, gated": np.mean([gated(random, worse)[0] == "passed" for _ in range(runs)]),
        "watched": np.mean([watched(random, worse, "passed") for _ in range(runs)]),
        "equal fails, gated": outcomes.count("failed") / runs,
        "and watched": np.mean([watched(random, equal, "failed") for _ in range(runs)]),
        "equal passes": outcomes.count("passed") / runs,
    }, np.median(sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    for rate in RATES:
        shares, size = measure(rate, runs)
        figures = "; ".join(f"{name} {share:.1%}" for name, share in shares.items())
        print(f"{rate:.2%}: {figures}; after {size:,.0f} samples", flush=True)


if __name__ == "__main__":
    main()
