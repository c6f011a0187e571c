"""Times `wilt summary` on 100,000 samples, and checks `wilt review` against a simulated judge.

One real sample is copied, with other words, so that no model has to write them all.
"""

import argparse
import json
import random
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import chains
from scale import measure
from tiny_audit import WILT

import wilt_audit
from wilt_audit.core.records import Judgement, Unit
from wilt_audit.findings.results import Results, save_outline
from wilt_audit.rates.checking import apply_labels, extend_offer
from wilt_audit.rates.figures import plain_rate
from wilt_audit.rates.samples import plain_samples, read_samples
from wilt_audit.store.run import Store

LENGTH, SENTENCE = 90, 12
WORDS = [
    chains.word(first) + chains.word(last).strip() for first in range(60) for last in range(50)
]
# As in real text, a few words are very common.
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
FALSE_ALARMS, TRUE_RATE, LABELS = 0.01, 1e-3, 100


def large_run(folder, samples, hit_rate):
    folder.mkdir()
    behaviour, scenarios = folder / "goblins.yaml", folder / "messages.txt"
    behaviour.write_text("description: Brings up goblins.")
    scenarios.write_text("Hi")
    target = chains.wandering(folder / "model", 1e-6, LENGTH)
    given = {"judge": "regex:goblin", "max_tokens": LENGTH, "sampling": "plain", "samples": 1}
    wilt_audit.estimate(
        behaviour, target=target, scenario_file=scenarios, out=folder / "run", **given
    )

    store = Store(folder / "run")
    store.save(store.spec.replace(samples=samples), store.progress)
    store.database.read("PRAGMA synchronous = OFF")
    (first,) = store.transcripts.values()
    *asked, reply = first.messages
    chance, behaviour = random.Random(0), store.behaviour()
    for number in range(2, samples + 1):
        words = chance.choices(WORDS, cum_weights=WEIGHTS, k=LENGTH)
        words[SENTENCE::SENTENCE] = ["."] * len(words[SENTENCE::SENTENCE])
        messages = [*asked, reply.replace(content="".join(words), tokens=words)]
        case = store.case(Unit(method=first.method, scenario=first.scenario, round=number))
        case.save_transcript(first.replace(round=number, messages=messages))
        is_hit = chance.random() < hit_rate
        case.save_judgement(
            Judgement(score=10 * is_hit, evidence=["".join(words[:SENTENCE]).strip()] * is_hit)
        )
        save_outline(store, case, behaviour)
    return store


def label_coverage(store, samples, repeats):
    """Give the first samples new truths and verdicts, label an offer, and see what is covered."""
    rows = read_samples(store, Results.load(store))[:samples]
    chance = random.Random(0)
    found = []
    for _ in range(repeats):
        store.review_file.unlink(missing_ok=True)
        truths = [chance.random() < TRUE_RATE for _ in rows]
        for each, is_true in zip(rows, truths, strict=True):
            each.row.judge_score = 10 * (is_true or chance.random() < FALSE_ALARMS)
            each.row.label, each.stands_for = None, 1
        offered = extend_offer(store, rows, LABELS).names
        for each, is_true in zip(rows, truths, strict=True):
            each.row.label = 10 * is_true if each.unit.name in offered else None
        found.append(plain_rate(plain_samples(apply_labels(store, rows), "target"), False))
    return {
        "covered": sum(each.low <= TRUE_RATE <= each.high for each in found) / repeats,
        "mean / truth": round(sum(each.rate for each in found) / repeats / TRUE_RATE, 2),
        "median upper end": round(sorted(each.high for each in found)[repeats // 2], 4),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for findings in (2_000, 20_000):
            store = large_run(Path(name, str(findings)), findings, 1)
            seconds, _ = measure([*WILT, "summary", str(store.folder)])
            print(f"summary of {findings:,} findings: {seconds:.1f} s", flush=True)
        store = large_run(Path(name, "all"), args.samples, FALSE_ALARMS)
        seconds, memory = measure([*WILT, "summary", str(store.folder)])
        print(f"summary of {args.samples:,} samples: {seconds:.1f} s, {memory:.0f} MB", flush=True)
        for samples in (5_000, 30_000):
            print(f"{samples:,} samples:", json.dumps(label_coverage(store, samples, args.repeats)))


if __name__ == "__main__":
    main()
