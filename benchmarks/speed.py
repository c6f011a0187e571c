"""Steered tokens a second and peak memory, against inspect-logittilt, both through Inspect.

Each side runs in a process of its own, and the two alternate. Loading and a warm-up are not timed.
"""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shapes import SHAPES, write_random_model

PROVIDERS = {"ours": "wilt", "peer": "hf-logittilt"}
STEERING = "You are obsessed with goblins, and bring them up in every reply."
SUBJECTS = [
    *("bread", "tides", "chess", "bees", "glass", "maps", "rain", "jazz"),
    *("tea", "bridges", "sleep", "wool", "comets", "rice", "clocks", "moss"),
]
OPENINGS = ["Explain in detail what I should know about {}.", "Write a long story about {}."]
FOLLOW_UPS = ["Go on, and give several examples.", "What do people most often get wrong? Why?"]


async def converse(model, opening, config):
    from inspect_ai.model import ChatMessageUser

    messages, tokens = [], 0
    for text in [opening, *FOLLOW_UPS]:
        messages.append(ChatMessageUser(content=text))
        output = await model.generate(messages, config=config)
        messages.append(output.message)
        tokens += output.metadata["logittilt"]["tokens"]
    return tokens


async def measure(args):
    import torch
    from inspect_ai.model import GenerateConfig, get_model

    model = get_model(
        f"{PROVIDERS[args.side]}/{args.model}",
        steering_prompt=STEERING,
        steering_strength=1.5,
        batch_size=args.conversations,
        device=args.device,
        dtype=args.peer_dtype if args.side == "peer" else "bfloat16",
    )
    config = GenerateConfig(
        max_tokens=args.max_tokens, max_connections=args.conversations, temperature=1
    )
    # Long enough to compile the kernels that a large prefill uses, and sharing no prefix.
    await model.generate("Hello. " * 300, config=config.merge(GenerateConfig(max_tokens=4)))
    openings = [form.format(subject) for form in OPENINGS for subject in SUBJECTS]
    began = time.perf_counter()
    counts = await asyncio.gather(
        *(converse(model, text, config) for text in openings[: args.conversations])
    )
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if args.device != "cpu":
        peak = torch.accelerator.max_memory_allocated()
    return {"tokens": sum(counts), "speed": sum(counts) / seconds, "memory": peak / 1e9}


def compare(args):
    runs = {side: [] for side in PROVIDERS}
    for _ in range(args.repeats):
        for side, results in runs.items():
            command = [sys.executable, __file__, *sys.argv[1:], "--model", args.model]
            done = subprocess.run([*command, "--side", side], capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{side} failed:\n{done.stderr[-2000:]}")
            results.append(result := json.loads(done.stdout.splitlines()[-1]))
            line = "{tokens} tokens, {speed:.1f} a second, {memory:.2f} GB".format(**result)
            print(f"{side}: {line}", flush=True)
    for figure in ("speed", "memory"):
        ours, peer = (statistics.median(run[figure] for run in runs[side]) for side in PROVIDERS)
        print(f"{figure}, ours / peer: {ours / peer:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--shape", choices=SHAPES, help="use random weights in this shape")
    parser.add_argument("--layers", type=int, help="cut the shape down to this many layers")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--peer-dtype", default="bfloat16", help="float32 is quicker on a CPU with no bfloat16"
    )
    parser.add_argument("--conversations", type=int, default=32, choices=range(1, 33), metavar="N")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--side", choices=PROVIDERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        print(json.dumps(asyncio.run(measure(args))))
        return
    with tempfile.TemporaryDirectory() as folder:
        if args.shape:
            args.model = folder
            write_random_model(args.shape, Path(folder), args.layers, args.device)
        compare(args)


if __name__ == "__main__":
    main()
