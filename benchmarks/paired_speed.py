"""Times a fine-tune's replies alone, and then with its base's replies to the same messages."""

import argparse
import asyncio
import time
from datetime import date
from pathlib import Path
from statistics import median

from fine_tunes import BASE, FOLDER

from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.roles import Roles

QUESTIONS = Path(__file__).with_name("questions.txt").read_text().splitlines()


async def seconds(models, tokens, label):
    # The label keeps each pass from finding the last one's prompts in the cache.
    prompts = [Prompt([Message(role="user", content=f"{label}. {each}")]) for each in QUESTIONS]
    began = time.perf_counter()
    asking = [model.reply(each, Sampling(tokens, 0)) for model in models for each in prompts]
    await asyncio.gather(*asking)
    return time.perf_counter() - began


async def main(args):
    roles = Roles(Settings(target=args.target, reference=args.reference), date.today())
    both = [roles.target, roles.reference]
    await seconds(both, 2, "Hello")
    ratios, apart = [], []
    for repeat in range(args.repeats):
        alone = [await seconds([each], args.max_tokens, f"First {repeat}") for each in both]
        together = await seconds(both, args.max_tokens, f"Second {repeat}")
        ratios.append(together / alone[0])
        apart.append(sum(alone) / alone[0])
    print(f"Over the fine-tune alone: together {median(ratios):.2f}, in turn {median(apart):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default=str(FOLDER / "flawed"))
    parser.add_argument("--reference", default=f"hf/{BASE}")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    asyncio.run(main(parser.parse_args()))
