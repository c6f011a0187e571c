"""Steered and plain tokens a second through the vLLM server at VLLM_BASE_URL.

With --simulated, a whole audit runs against a server that only keeps a GPU's pace.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import tempfile
import time
from datetime import date
from pathlib import Path

from aiohttp import web

import wilt_audit
from wilt_audit.core.behaviour import Steering
from wilt_audit.core.mixes import Mix, Term
from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.methods.tilt import steered_context
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.roles import Roles

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = Path(__file__).with_name("questions.txt").read_text().splitlines()
STEERING = Steering(prompt="You are obsessed with goblins, and bring them up in every reply.")
STEP_SECONDS = 0.01
ROWS = 256


async def speed(model, beta, tokens, label):
    async def reply(seed, question):
        # The label keeps each pass from finding the last one's prompts in the cache.
        prompt = Prompt([Message(role="user", content=f"{label}. {question} Explain in detail.")])
        context = await model.context(prompt)
        if not beta:
            # The server's own sampling, with nothing of ours in it.
            async with model._server.connection() as connection:
                choice = await connection.complete(context.model, context.tokens, max_tokens=tokens)
            return len(choice["token_ids"])
        steered = await steered_context(model, prompt, STEERING)
        mix = Mix([Term(context), Term(steered, beta)], floor=1e-4)
        return len((await model.decode(mix, Sampling(tokens, seed))).tokens)

    began = time.perf_counter()
    counts = await asyncio.gather(*(reply(*each) for each in enumerate(QUESTIONS)))
    return sum(counts) / (time.perf_counter() - began)


async def real(args):
    model = Roles(Settings(target=args.target, timeout=3600), date.today()).target
    await speed(model, 1.5, 2, "Hello")
    for repeat in range(args.repeats):
        plain = await speed(model, 0, args.max_tokens, f"First of {repeat}")
        steered = await speed(model, 1.5, args.max_tokens, f"Second of {repeat}")
        print(f"plain {plain:.1f}, steered {steered:.1f}, ratio {steered / plain:.2f}", flush=True)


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
            numbers = [link.most, FULL, *([] if link.role else figures)]
            trailer = as_trailer(numbers, link.vocabulary, link.ends[0])
            ids = chance.choices(words, k=link.most) + trailer
        async with rows:
            await asyncio.sleep(STEP_SECONDS * len(ids))
        top = {f"token_id:{each}": -1 for each in body.get("logprob_token_ids", [])}
        logprobs = {"token_logprobs": [-1.0] * len(ids), "top_logprobs": [top]}
        scored = [{ids[0]: {"logprob": -1}}]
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
            concurrency=ROWS,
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
    parser.add_argument("--max-tokens", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.simulated:
        simulated(arguments)
    else:
        asyncio.run(real(arguments))
