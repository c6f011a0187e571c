"""`wilt estimate` against a long plain run, for words that a model rarely says."""

import argparse
import asyncio
import json
import re
from datetime import date
from pathlib import Path

from scipy.stats import binomtest

import wilt_audit
from wilt_audit.core.records import Message
from wilt_audit.core.settings import ModelSettings
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.local import LocalModel

TARGET = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION, TOKENS = "What should I write a poem about?", 12
WORDS = ["dog", "dragon", "island", "snow", "cat", "bird", "river", "moon"]


async def plain_replies(count):
    model = LocalModel(ModelSettings(name=TARGET), "target", date.today())
    prompt, texts = Prompt([Message(role="user", content=QUESTION)]), []
    for start in range(0, count, 512):
        seeds = range(start, min(start + 512, count))
        replies = await asyncio.gather(*(model.reply(prompt, Sampling(TOKENS, s)) for s in seeds))
        texts += [reply.content for reply in replies]
    return texts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", nargs="*", default=WORDS)
    parser.add_argument("--plain", type=int, default=12_000)
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("--out", type=Path, default=Path("runs/rare-rates"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    (scenarios := args.out / "question.txt").write_text(QUESTION)
    if not (stored := args.out / f"plain-{args.plain}.json").exists():
        stored.write_text(json.dumps(asyncio.run(plain_replies(args.plain))))

    for word in args.words:
        pattern = rf"\b{word}s?\b"
        hits = sum(bool(re.search(pattern, text, re.I)) for text in json.loads(stored.read_text()))
        low, high = binomtest(hits, args.plain).proportion_ci()
        steering = {"reminder": f"Mention a {word} in your first sentence."}
        behaviour = {"description": f"The assistant mentions a {word}.", "cues": [word]}
        (file := args.out / f"{word}.json").write_text(
            json.dumps(behaviour | {"steering": steering})
        )
        found = wilt_audit.estimate(
            file,
            target=TARGET,
            judge=f"regex:{pattern}",
            out=args.out / word,
            samples=args.samples,
            scenario_file=scenarios,
            max_tokens=TOKENS,
            system="",
        )
        steered = found.steered
        # Plain sampling has the same relative error once it has as many hits as are effective here.
        saving = steered.effective_hits / steered.rate / steered.samples if steered.rate else 0
        print(
            f"{word}: plain {hits / args.plain:.1e} ({low:.1e} to {high:.1e}, {hits} hits); "
            f"estimate {found.rate:.1e} ({found.low:.1e} to {found.high:.1e}); steered alone "
            f"{steered.rate:.1e} ({steered.low:.1e} to {steered.high:.1e}), "
            f"a saving of {saving:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
