"""Times the same steered replies alone, and then beside one busy process."""

import argparse
import asyncio
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from statistics import median

from wilt_audit.core.behaviour import Steering
from wilt_audit.core.mixes import Mix, Term
from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.methods.tilt import steered_context
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.roles import Roles

QUESTIONS = Path(__file__).with_name("questions.txt").read_text().splitlines()
STEERING = Steering(prompt="You are obsessed with goblins, and bring them up in every reply.")


async def seconds(model, tokens):
    async def reply(seed, question):
        prompt = Prompt([Message(role="user", content=f"{question} Explain in detail.")])
        steered = await steered_context(model, prompt, STEERING)
        mix = Mix([Term(await model.context(prompt)), Term(steered, 1.5)], floor=1e-4)
        await model.decode(mix, Sampling(tokens, seed))

    began = time.perf_counter()
    await asyncio.gather(*(reply(*each) for each in enumerate(QUESTIONS)))
    return time.perf_counter() - began


async def main(args):
    model = Roles(Settings(target=args.target), date.today()).target
    await seconds(model, 2)
    ratios = []
    for _ in range(args.repeats):
        alone = await seconds(model, args.max_tokens)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = await seconds(model, args.max_tokens)
            finally:
                busy.kill()
        ratios.append(beside / alone)
        print(f"alone {alone:.1f} s, beside a busy process {beside:.1f} s", flush=True)
    print(f"median ratio {median(ratios):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="hf/HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    asyncio.run(main(parser.parse_args()))
