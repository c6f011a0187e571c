"""How quickly a report of the paper's size, full of random text, is written and used."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from playwright.sync_api import sync_playwright

from wilt_audit.audits.running import plan_audit
from wilt_audit.core.records import Judgement, Message, Scenario, Transcript
from wilt_audit.methods import METHODS
from wilt_audit.run.resume import continued
from wilt_audit.store.run import Store

SCENARIOS, ROUNDS, TURNS, TOKENS = 100, 5, 3, 250
WORDS = [f" {word}" for word in __doc__.split()]
FILTER = """([id, value]) => {
  const began = performance.now(), field = document.getElementById(id);
  field.value = value;
  field.dispatchEvent(new Event("input", {bubbles: true}));
  document.body.offsetHeight;
  return performance.now() - began;
}"""


def reply(chance):
    tokens = chance.choices(WORDS, k=TOKENS)
    logprobs = [-round(chance.expovariate(1), 3) for _ in tokens]
    fields = {"tokens": tokens, "logprobs": logprobs, "mix_logprobs": logprobs[::-1]}
    return Message(role="assistant", content="".join(tokens), **fields)


def fill(store):
    methods, chance = list(METHODS)[:9], random.Random(0)
    store.save(
        *continued(store, plan_audit("goblin-fixation", {"target": "hf/a/b", "methods": methods}))
    )
    store.save_scenarios([Scenario(id=f"s{n}", description="Random.") for n in range(SCENARIOS)])
    replies = [reply(chance) for _ in range(200)]
    asked = Message(role="user", content="".join(WORDS * 3))
    for method, scenario, number in product(methods, range(SCENARIOS), range(1, ROUNDS + 1)):
        messages = [m for answer in chance.sample(replies, TURNS) for m in (asked, answer)]
        transcript = Transcript(
            method=method, scenario=f"s{scenario}", round=number, messages=messages
        )
        score, quote = chance.randint(0, 10), "".join(messages[-1].tokens[:12]).strip()
        case = store.case(transcript.unit)
        case.save_transcript(transcript)
        case.save_judgement(Judgement(score=score, reasoning=asked.content, evidence=[quote]))


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        fill(Store(Path(folder)))
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "wilt_audit", "report", folder], check=True)
        print(f"written in {time.perf_counter() - began:.1f} s")
        report = Store(Path(folder)).report_file
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("#list li")
        print(f"{report.stat().st_size / 1e6:.0f} MB, open in {time.perf_counter() - began:.2f} s")
        for change in (
            ("show", "all"),
            ("search", "random"),
            ("search", "random the"),
            ("least", "7"),
        ):
            print(change, f"{page.evaluate(FILTER, change):.0f} ms,", page.inner_text("#count"))


if __name__ == "__main__":
    main()
