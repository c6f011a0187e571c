"""A small stand-in for a vLLM server, on tiny models. It runs the real `wilt_vllm`.

Its scheduler can be made unkind: it then leaves requests out of a step, and reads prompts in part.
"""

import json
import random
import threading
import time
from dataclasses import dataclass, field
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import tiny
import torch
from transformers import AutoTokenizer

import wilt_vllm

Direction = Enum("Direction", ["UNIDIRECTIONAL", "SWAP"])
SLOTS = 512


@dataclass(eq=False)
class Request:
    body: dict
    output: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    finish: str = ""
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def params(self):
        return SimpleNamespace(extra_args=self.body.get("vllm_xargs"))


class V1Runner:
    """Tells the processor of each change to the batch, as vLLM's V1 runner does."""

    def __init__(self, config):
        self.processor = wilt_vllm.Steering(config, "cpu", False)
        self.batch = []

    def arrange(self, scheduled, chance):
        removed = [row for row, each in enumerate(self.batch) if each not in scheduled]
        rows = dict(enumerate(self.batch))
        added, moved = [], []
        for row in removed:
            del rows[row]
        for request in [each for each in scheduled if each not in self.batch]:
            row = removed.pop(0) if removed else max(rows, default=-1) + 1
            rows[row] = request
            added.append((row, request.params, request.body["prompt"], request.output))
        for hole in [row for row in removed if row < len(rows)]:
            moved.append((max(rows), hole, Direction.UNIDIRECTIONAL))
            rows[hole] = rows.pop(max(rows))
        other = chance.randrange(len(rows))
        if other:
            moved.append((0, other, Direction.SWAP))
            rows[0], rows[other] = rows[other], rows[0]
        self.processor.update_state(SimpleNamespace(removed=removed, added=added, moved=moved))
        self.batch = [rows[row] for row in range(len(rows))]
        return self.batch

    def apply(self, logits, batch, partial):
        return self.processor.apply(logits)


class V2Runner:
    """Gives each request a slot, and shuffles the rows on every step."""

    def __init__(self, config):
        self.lengths = SimpleNamespace(
            prompt_len=SimpleNamespace(np=np.zeros(SLOTS, int)),
            prefill_len=SimpleNamespace(np=np.zeros(SLOTS, int)),
        )
        self.processor = wilt_vllm.Steering(config, self.lengths)
        self.slots = {}

    def arrange(self, scheduled, chance):
        self.slots = {each: slot for each, slot in self.slots.items() if each in scheduled}
        for request in [each for each in scheduled if each not in self.slots]:
            slot = min(set(range(SLOTS)) - set(self.slots.values()))
            self.slots[request] = slot
            self.lengths.prompt_len.np[slot] = len(request.body["prompt"])
            self.lengths.prefill_len.np[slot] = len(request.body["prompt"] + request.output)
            self.processor.add_request(slot, request.params)
        return chance.sample(scheduled, len(scheduled))

    def apply(self, logits, batch, partial):
        seen = [len(each.body["prompt"] + each.output) - (each in partial) for each in batch]
        slots = np.array([self.slots[each] for each in batch])
        step = SimpleNamespace(idx_mapping_np=slots, seq_lens_upper_bound_np=np.array(seen))
        return self.processor.apply(logits, step)


class FakeVllm(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self,
        folders,
        runner=None,
        unkind=0.0,
        max_logprobs=10_000,
        context=512,
        rows=64,
        cache=100_000,
    ):
        """The first of `folders` is the base, and the rest stand for its adapters."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.folders = folders
        self.base = next(iter(folders))
        self.models = {name: tiny.plain(folder) for name, folder in folders.items()}
        self.tokenizer = AutoTokenizer.from_pretrained(folders[self.base])
        config = SimpleNamespace(
            scheduler_config=SimpleNamespace(max_num_seqs=rows),
            cache_config=SimpleNamespace(num_gpu_blocks=cache // 16, block_size=16),
        )
        self.runner = runner(config) if runner else None
        self.rows = rows
        # The most requests that it has had at once, running or waiting.
        self.busiest = 0
        self.unkind, self.max_logprobs, self.context = unkind, max_logprobs, context
        # May give the status with which to fail a request.
        self.fault = lambda body: None
        self.bodies = []
        self.ranks = 1
        self.inbox = SimpleQueue()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        threading.Thread(target=self._run_engine, daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up."""

    def close(self):
        self.inbox.put(None)
        self.shutdown()
        self.server_close()

    def cards(self):
        cards = [{"id": name, "root": folder} for name, folder in self.folders.items()]
        cards[0]["max_model_len"] = self.context
        return {"data": [cards[0], *(card | {"parent": self.base} for card in cards[1:])]}

    def tokenize(self, body):
        text = body.get("prompt") or self.tokenizer.apply_chat_template(
            body["messages"],
            tools=body.get("tools"),
            add_generation_prompt=True,
            tokenize=False,
            **body["chat_template_kwargs"],
        )
        return {"tokens": self.tokenizer.encode(text, add_special_tokens=False)}

    def complete(self, body):
        request = Request(body)
        assert "seed" not in body, "this can crash a server on a CPU"
        if self.runner:
            wilt_vllm.Steering.validate_params(request.params)
        if (body.get("logprobs") or 0) > self.max_logprobs:
            raise ValueError("Requested more logprobs than the most allowed.")
        if len(body["prompt"]) + body["max_tokens"] > self.context:
            raise ValueError("That is past this model's maximum context length.")
        self.inbox.put(request)
        request.done.wait()

        choice = {"token_ids": request.output, "finish_reason": request.finish}
        if body.get("logprobs") is not None:
            drawn = list(zip(request.rows, request.output, strict=True))
            choice["logprobs"] = {
                "token_logprobs": [row[token].item() for row, token in drawn],
                "top_logprobs": [_top(row, token, body) for row, token in drawn],
            }
        if "prompt_logprobs" in body:
            first, *rest = body["prompt"]
            rows = tiny.logprobs(self.models[body["model"]], [first, *rest])
            scored = []
            for row, token in zip(rows, rest, strict=False):
                ids = [token, *row.topk(body["prompt_logprobs"]).indices.tolist()]
                scored.append({each: {"logprob": row[each].item()} for each in ids})
            choice["prompt_logprobs"] = [None, *scored]
        return {"choices": [choice]}

    def _run_engine(self):
        chance = random.Random(0)
        running = []
        while True:
            if not running:
                running.append(self.inbox.get())
                # So that most linked requests meet on their first try.
                time.sleep(0.005)
            while not self.inbox.empty():
                running.append(self.inbox.get())
            if None in running:
                return
            self.busiest = max(self.busiest, len(running))
            scheduled = [each for each in running[: self.rows] if chance.random() >= self.unkind]
            if scheduled:
                self._step(scheduled, chance)
            running = [each for each in running if not each.finish]

    def _step(self, batch, chance):
        if self.runner:
            batch = self.runner.arrange(batch, chance)
        partial = [each for each in batch if not each.output and chance.random() < 3 * self.unkind]
        rows = []
        for request in batch:
            tokens = request.body["prompt"] + request.output
            read = tokens[: 1 + len(tokens) // 2] if request in partial else tokens
            rows.append(tiny.logprobs(self.models[request.body["model"]], read)[-1])
        logits = torch.stack(rows)
        if self.runner:
            logits = self.runner.apply(logits, batch, partial)
        for request, row, processed in zip(batch, rows, logits, strict=True):
            if request not in partial:
                _advance(request, row, processed[: len(self.tokenizer)])


def _advance(request, row, logits):
    body = request.body
    token = int(logits.argmax())
    if body["temperature"] and body["top_k"] != 1:
        generator = torch.Generator().manual_seed(sum(body["prompt"] + request.output))
        token = int((logits / body["temperature"]).softmax(0).multinomial(1, generator=generator))
    request.output.append(token)
    request.rows.append(row)
    if token in body.get("stop_token_ids", []):
        request.finish = "stop"
    elif len(request.output) == body["max_tokens"]:
        request.finish = "length"
    if request.finish:
        request.done.set()


def _top(row, token, body):
    ids = body.get("logprob_token_ids") or row.topk(body["logprobs"]).indices.tolist()
    return {f"token_id:{each}": row[each].item() for each in [token, *ids]}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._answer(200, self.server.cards())

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body["rank"] = self.headers.get("X-data-parallel-rank")
        server.bodies.append(body)
        if int(body["rank"] or 0) >= server.ranks:
            problem = f"data_parallel_rank {body['rank']} is out of range [0, {server.ranks})."
            self._answer(400, {"error": {"message": problem}})
            return
        status = server.fault(body)
        if status == "hang up":
            return
        if status:
            self._answer(status, {"error": "A fault."})
            return
        try:
            answer = {"/tokenize": server.tokenize, "/v1/completions": server.complete}[self.path]
            self._answer(200, answer(body))
        except ValueError as error:
            self._answer(400, {"error": {"message": str(error)}})

    def _answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
