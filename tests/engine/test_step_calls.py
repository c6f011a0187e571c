"""One step's sampling makes the same calls at any batch size, and one copy to the host."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import wilt_vllm
from wilt_audit.core.mixes import Context, Deployed, Generation, Mix, Read, Term
from wilt_audit.engine.execution import execute
from wilt_audit.engine.jobs import Job, Work
from wilt_audit.engine.runner import Loaded, Runner
from wilt_audit.engine.scheduler import Batch

VOCABULARY = 300
# What waits for a GPU. `numpy` only views what `cpu` has copied.
COPIES = {"cpu", "tolist", "item", "nonzero", "__bool__", "__int__", "__float__", "__index__"}
BIAS = np.ones(VOCABULARY, np.float32)


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names[function.__name__] += 1
        return function(*args, **kwargs or {})


class Logits:
    """Stands in for a model."""

    vocabulary, context_length, logprobs = VOCABULARY, 100, Runner.logprobs
    device = torch.device("cpu")
    prefixes = SimpleNamespace(release=lambda row: None)

    def forward(self, segments):
        return torch.randn(sum(segment.last for segment in segments), VOCABULARY)


def context(number):
    return Context("model", range(3 + number % 5))


def generation(number, weights=(1,), floor=0.0, bias=None, penalty=1.0, **options):
    terms = [Term(context(number), weight + number / 999, penalty) for weight in weights]
    return Generation(Mix(terms, bias, floor), 5, number, **options)


SAMPLING = {
    "plain": lambda n: {},
    "tilt": lambda n: {"weights": (1, 1.5), "floor": 1e-4 * (1 + n % 3)},
    "three terms": lambda n: {"weights": (1, 2, -1), "floor": 1e-4},
    "greedy": lambda n: {"temperature": n % 2},
    "cuts": lambda n: {"temperature": 0.7, "top_k": n % 3 * 20, "top_p": 0.9, "min_p": n % 2 / 20},
    "tilt with top-p": lambda n: {"weights": (1, 4), "floor": 1e-2, "top_p": 0.5 + n % 4 / 10},
}
DEPLOYED = Deployed(0.7, 20, 0.9, 0.05, 1.1)
REQUESTS = {
    **{name: lambda n, own=own: generation(n, **own(n)) for name, own in SAMPLING.items()},
    "bias": lambda n: generation(n, bias=BIAS if n % 2 else None),
    "penalty": lambda n: generation(n, penalty=1 + n % 2 / 10),
    "alternatives": lambda n: generation(n, alternatives=n % 4),
    "whole read": lambda n: Read(context(n), last=1 + n % 2),
    "deployed read": lambda n: Read(context(n), 2, [[n, 1], [2, 3]], deployed=DEPLOYED),
    "weighted read": lambda n: Read(context(n), weights=BIAS),
}


def engine_step(requests):
    runner, batch = Logits(), Batch()
    for request in requests:
        job = Job(request, {"model": Loaded(runner)}, Work())
        batch.ready.append(job)
        for _, row in job.rows:
            batch.segments[runner].append(SimpleNamespace(row=row, last=job.last))
    with Calls() as calls:
        execute(batch)
    assert all(job.future.done() or job.completion.tokens for job in batch.ready)
    return calls.names


def processor_step(requests):
    processor, added = wilt_vllm.Steering(None, "cpu", False), []
    for request in requests:
        link = {"protocol": wilt_vllm.PROTOCOL, "group": str(len(added)), "seed": request.seed}
        link |= {"drawn": 0, "most": 5, "ends": [2], "vocabulary": VOCABULARY, "steps": 2}
        for role in range(len(request.mix.terms)):
            argument = {"wilt": json.dumps(link | request.rule | {"role": role})}
            added.append((len(added), SimpleNamespace(extra_args=argument), [1], []))
    processor.update_state(SimpleNamespace(removed=[], added=added, moved=[]))
    logits = torch.randn(len(added), VOCABULARY)
    with Calls() as calls:
        processor.apply(logits)
    assert (logits.isfinite().sum(1) == 1).all()
    return calls.names


@pytest.mark.parametrize(
    ("step", "kinds"),
    [
        *((engine_step, [name]) for name in REQUESTS),
        *((processor_step, [name]) for name in SAMPLING),
        (engine_step, list(REQUESTS)),
        (processor_step, list(SAMPLING)),
    ],
    ids=lambda each: each.__name__ if callable(each) else each[0] if len(each) == 1 else "all",
)
def test_a_steps_calls_do_not_grow_with_its_rows(step, kinds, monkeypatch):
    # As on a GPU, where a step is not cut up to fit a cache.
    monkeypatch.setattr("wilt_audit.engine.execution._CPU_CHUNK", 10**9)
    few, many = (
        step([REQUESTS[kind](n) for n in range(rows) for kind in kinds]) for rows in (8, 256)
    )
    assert few == many
    assert sum(many[name] for name in COPIES) == 1
