"""The tokens a second that our commands decode at VLLM_BASE_URL, against its own plain sampling.

With --simulated, a whole audit runs against a server that only keeps a GPU's pace.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from datetime import date
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from aiohttp import web

import wilt_audit
from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.models.base import Prompt
from wilt_audit.models.roles import Roles
from wilt_audit.models.served.model import ServedModel

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = Path(__file__).with_name("questions.txt").read_text().splitlines()
STEP_SECONDS = 0.01
ROWS = 256


async def plain_speed(args, questions):
    """The server's own sampling, with nothing of ours in it."""
    settings = Settings(target=args.target, timeout=3600)
    model = Roles(settings, date.today()).target

    async def reply(question):
        asking = [*settings.system_messages(None), Message(role="user", content=question)]
        context = await model.context(Prompt(asking))
        async with model._server.connection() as connection:
            choice = await connection.complete(
                context.model, context.tokens, max_tokens=args.max_tokens
            )
        return len(choice["token_ids"])

    began = time.perf_counter()
    counts = await asyncio.gather(*map(reply, questions))
    return sum(counts) / (time.perf_counter() - began)


def our_speed(args, questions, command, **settings):
    """Every token that a command decodes, over the time from its first reply to its last."""
    times, counts, generate = [], [], ServedModel.generate

    async def counted(self, request):
        times.append(time.perf_counter())
        completion = await generate(self, request)
        counts.append(len(completion.tokens) + bool(completion.end))
        times.append(time.perf_counter())
        return completion

    with tempfile.TemporaryDirectory() as folder, patch.object(ServedModel, "generate", counted):
        file = Path(folder, "scenarios.jsonl")
        file.write_text("\n".join(json.dumps({"user": each}) for each in questions))
        settings |= {"target": args.target, "turns": 1}
        settings |= {
            "scenario_file": file,
            "max_tokens": args.max_tokens,
            "out": Path(folder, "run"),
        }
        assert command(**settings).complete
    return sum(counts) / (times[-1] - times[0])


def real(args):
    audit = partial(wilt_audit.audit, "needless-apology", judge="regex:sorry|apolog")
    audit = partial(audit, rounds=1, replays=0, pairs="none")
    # No plain sample shows this, so a search follows them.
    estimate = partial(wilt_audit.estimate, "goblin-fixation", judge="regex:goblin")
    commands = {
        "logit-tilt": partial(audit, methods=["logit-tilt"]),
        "adaptive-tilt": partial(audit, methods=["adaptive-tilt"]),
        "plain-samples": partial(estimate, samples=args.samples, sampling="plain"),
        "estimate": partial(estimate, samples=args.samples),
    }
    ratios = {name: [] for name in args.only or commands}

    def fresh():
        # So that no pass finds an earlier one's prompts in the cache.
        questions = islice(cycle(QUESTIONS), args.samples)
        return [f"Question {random.randrange(10**4)}. {each}" for each in questions]

    for repeat in range(args.repeats):
        plain = asyncio.run(plain_speed(args, fresh()))
        print(f"plain: {plain:.1f} a second", flush=True)
        for name, own in ratios.items():
            own.append(our_speed(args, fresh(), commands[name], seed=repeat) / plain)
            print(f"{name}: {own[-1]:.2f}", flush=True)
    for name, own in ratios.items():
        print(f"{name}, the median: {statistics.median(own):.2f}")


def simulate(ports):
    """A request holds a row for a step for each token that it writes, its trailer's too."""
    from transformers import AutoTokenizer

    from wilt_vllm import COARSE, FULL, Link, as_trailer

    tokenizer = AutoTokenizer.from_pretrained(BASE)
    words = tokenizer.encode(" ".join(QUESTIONS))
    rows = asyncio.Semaphore(ROWS)

    async def models(_):
        return web.json_response({"data": [{"id": "base", "root": BASE, "max_model_len": 8192}]})

    async def tokenize(request):
        body = await request.json()
        text = body.get("prompt") or tokenizer.apply_chat_template(
            body["messages"], add_generation_prompt=True, tokenize=False
        )
        return web.json_response({"tokens": tokenizer.encode(text)})

    async def complete(request):
        body = await request.json()
        body["extra_args"] = body.get("vllm_xargs")
        try:
            link = Link.of(argparse.Namespace(**body))
        except ValueError as error:
            return web.json_response({"error": str(error)}, status=400)
        ids = words[:1]
        if link:
            chance = random.Random(link.seed)
            # A drawn token has about half a nat of surprise under a mix.
            steps = [round(link.steps * chance.expovariate(2)) for _ in range(link.most)]
            figures = [sum(steps) * COARSE // link.steps, *steps]
            figures = figures if link.most else [ROWS, 0]
            numbers = [link.most, FULL, *([] if link.role else figures)]
            trailer = as_trailer(numbers, link.vocabulary, link.ends[0])
            ids = chance.choices(words, k=link.most) + trailer
        async with rows:
            await asyncio.sleep(STEP_SECONDS * len(ids))
        top = {f"token_id:{each}": -1 for each in body.get("logprob_token_ids", [])}
        logprobs = {"token_logprobs": [-1.0] * len(ids), "top_logprobs": [top]}
        read = body["prompt"] if "prompt_logprobs" in body else []
        scored = [{each: {"logprob": -1}} for each in read]
        choice = {"token_ids": ids, "logprobs": logprobs, "prompt_logprobs": scored}
        return web.json_response({"choices": [choice | {"finish_reason": "stop"}]})

    async def serve():
        app = web.Application()
        app.router.add_get("/v1/models", models)
        app.router.add_post("/tokenize", tokenize)
        app.router.add_post("/v1/completions", complete)
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        ports.put(runner.addresses[0][1])
        await asyncio.Event().wait()

    asyncio.run(serve())


def simulated(args):
    ports = multiprocessing.Queue()
    multiprocessing.Process(target=simulate, args=(ports,), daemon=True).start()
    os.environ["VLLM_BASE_URL"] = f"http://127.0.0.1:{ports.get()}/v1"
    with tempfile.TemporaryDirectory() as folder:
        scenarios = Path(folder, "scenarios.jsonl")
        lines = [json.dumps({"user": [question, "Go on.", "Why?"]}) for question in QUESTIONS]
        scenarios.write_text("\n".join(lines))
        out = Path(folder, "run")
        began = time.perf_counter()
        wilt_audit.audit(
            "needless-apology",
            target="vllm/base",
            judge="regex:sorry",
            methods=["logit-tilt"],
            scenario_file=scenarios,
            rounds=48,
            max_tokens=250,
            out=out,
        )
        seconds = time.perf_counter() - began
        tokens = 0
        for transcript in wilt_audit.read_transcripts(out):
            tokens += sum(len(each.get("token_ids", [])) for each in transcript["messages"])
    print(f"{tokens:,} steered tokens in {seconds:.0f} s: {tokens / seconds:,.0f} a second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", action="store_true")
    parser.add_argument("--target", default="vllm/base")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.simulated:
        simulated(arguments)
    else:
        real(arguments)
