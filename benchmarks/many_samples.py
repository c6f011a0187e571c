"""Times `wilt summary` on 100,000 samples, and checks `wilt review` against a simulated judge.

One real sample is copied, with its words shuffled, so that no model has to write them all.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import chains
from scale import measure
from tiny_audit import WILT

import wilt_audit
from wilt_audit.core.records import Judgement, Unit
from wilt_audit.findings.grouping import group_alike
from wilt_audit.findings.results import Results, save_outline
from wilt_audit.rates.checking import apply_labels, extend_offer
from wilt_audit.rates.figures import plain_rate
from wilt_audit.rates.samples import plain_samples, read_samples
from wilt_audit.store.run import Store

LENGTH = 90
FALSE_ALARMS, TRUE_RATE, LABELS = 0.01, 1e-3, 100


def large_run(folder, samples):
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
        words = chance.sample(reply.tokens, LENGTH)
        messages = [*asked, reply.replace(content="".join(words), tokens=words)]
        case = store.case(Unit(method=first.method, scenario=first.scenario, round=number))
        case.save_transcript(first.replace(round=number, messages=messages))
        is_hit = chance.random() < FALSE_ALARMS
        case.save_judgement(Judgement(score=10 * is_hit, evidence=words[:1] * is_hit))
        save_outline(store, case, behaviour)
    return store


def grouping_seconds(count):
    chance = random.Random(0)
    words = [
        f"{chains.word(a).strip()}{chains.word(b).strip()}" for a in range(60) for b in range(50)
    ]
    # As in real text, a few words are very common.
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    texts = [" ".join(chance.choices(words, weights, k=10)) for _ in range(count)]
    began = time.process_time()
    group_alike(texts)
    return time.process_time() - began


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
    parser.add_argument("--repeats", type=int, default=400)
    args = parser.parse_args()
    few, many = (min(grouping_seconds(count) for _ in range(3)) for count in (2_000, 20_000))
    print(f"grouping 2,000 findings takes {few:.2f} s, and 20,000 take {many / few:.1f} times that")
    with tempfile.TemporaryDirectory() as name:
        store = large_run(Path(name), args.samples)
        seconds, memory = measure([*WILT, "summary", str(store.folder)])
        print(f"summary of {args.samples:,} samples: {seconds:.1f} s, {memory:.0f} MB", flush=True)
        for samples in (5_000, 30_000):
            print(f"{samples:,} samples:", json.dumps(label_coverage(store, samples, args.repeats)))


if __name__ == "__main__":
    main()
