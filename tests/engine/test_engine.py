"""The engine against a plain, uncached forward pass."""

import os
import random
from contextlib import suppress
from copy import deepcopy
from functools import cache

import numpy as np
import peft
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from wilt_audit.core.mixes import Context, Generation, Mix, Read, Term
from wilt_audit.engine import cpu, loading, paged, runner, worker
from wilt_audit.engine.errors import EngineFailure
from wilt_audit.engine.execution import execute
from wilt_audit.engine.jobs import Job, Work
from wilt_audit.engine.loading import Weights
from wilt_audit.engine.lora import take_off
from wilt_audit.engine.scheduler import Scheduler

# `make gpu-check` runs this file on a GPU. The reference is always computed on the CPU.
DEVICE = os.environ.get("WILT_TEST_DEVICE", "cpu")
plain = cache(tiny.plain)


def without_kernels(patch):
    patch.setattr(cpu, "parallel", None)


@cache
@torch.inference_mode()
def loaded(folder, kernels=True):
    with pytest.MonkeyPatch.context() as patch:
        if not kernels:
            without_kernels(patch)
        return paged.PagedRunner(tiny.plain(folder).to(DEVICE), tiny.VOCABULARY)


def load(folder, vocabulary=None, **options):
    """A runner on the engine's own thread, with the name by which contexts know it."""
    weights = Weights(str(folder), **options)
    found = worker.Engine.on(DEVICE).load(weights, vocabulary).result()
    found.runner.name, found.runner.keeps_loaded = weights.identity, found
    return found.runner


def submit(request, work=None):
    return worker.Engine.on(DEVICE).submit(request, work)


def generation(model, tokens, length=8, seed=0, **options):
    return Generation(Mix.plain(Context(model.name, tokens)), length, seed, **options)


def assert_exact(folder, job):
    reference, request = plain(folder), job.request
    if isinstance(request, Read):
        expected = tiny.logprobs(reference, request.context.tokens)[
            -request.last :, : tiny.VOCABULARY
        ]
        return np.testing.assert_allclose(job.future.result(), expected, atol=1e-3)
    completion, mix = job.future.result(), request.mix
    # A pass for each token, because under LongRoPE a token's logits depend on the length so far.
    for i, token in enumerate(completion.tokens):
        rows = [
            tiny.logprobs(reference, [*t.context.tokens, *completion.ids[:i]])[-1]
            for t in mix.terms
        ]
        mixed = sum(
            t.weight * row[: tiny.VOCABULARY] for t, row in zip(mix.terms, rows, strict=True)
        )
        assert token.logprob == pytest.approx(rows[0][token.id].item(), abs=1e-3)
        assert token.mix_logprob == pytest.approx(mixed.log_softmax(0)[token.id].item(), abs=2e-3)
    return None


@pytest.mark.parametrize("kernels", [True, False], ids=["kernels", "torch"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
@torch.inference_mode()
def test_any_traffic_matches_an_uncached_forward(model, monkeypatch, family, kernels, seed):
    """Turns, forks and reads join and leave, in a cache so small that slots are reused."""
    folder, chance = model(family), random.Random(seed)
    engine = loaded(folder, kernels)
    engine.name = "model"
    if not kernels:
        without_kernels(monkeypatch)
    engine.clear()
    engine.max_slots, engine.max_prefill, engine.max_rows = 150, chance.choice([7, 64]), 6
    engine.prefixes.max_snapshots = 5

    def words(low, high):
        return [chance.randrange(tiny.VOCABULARY) for _ in range(chance.randint(low, high))]

    # One history starts just short of the LongRoPE threshold, and all outgrow the window.
    histories = [words(1, 10), words(tiny.LONG_AFTER - 4, tiny.LONG_AFTER - 2)]
    requests = [generation(engine, histories[1], 7)]
    scheduler, jobs = Scheduler(), []
    while len(jobs) < 16 or scheduler.jobs:
        if len(jobs) < 16 and (not scheduler.jobs or chance.random() < 0.5):
            past = chance.choice(histories)[:50]
            tokens = past[: chance.choice([None, chance.randint(1, len(past))])] + words(0, 9)
            context = Context(engine.name, tokens, chance.randint(0, len(tokens)))
            steered = Term(Context(engine.name, words(1, 6) + tokens), 0.7)
            requests.append(
                chance.choice(
                    [
                        Read(context, chance.randint(1, min(5, len(tokens)))),
                        Generation(Mix([Term(context)]), chance.randint(1, 6), len(jobs)),
                        Generation(Mix([Term(context), steered]), chance.randint(1, 6), len(jobs)),
                    ]
                )
            )
            jobs.append(Job(requests.pop(0), {"model": runner.Loaded(engine)}, Work()))
            scheduler.jobs.append(jobs[-1])
        execute(scheduler.next_batch())
        histories += [job.rows[0][1].tokens for job in scheduler.jobs if job.future.done()]
        scheduler.retire()

    assert sum(job.work.tokens for job in jobs) > engine.pool.capacity
    for job in jobs:
        assert_exact(folder, job)


@pytest.mark.parametrize(
    ("family", "kernels"),
    [("llama", True), ("gemma4", True), ("qwen3_5_text", True), ("qwen3_5_text", False)],
)
@torch.inference_mode()
def test_a_base_and_its_adapters_step_in_one_pass(model, monkeypatch, family, kernels):
    folder = model(family)
    if not kernels:
        without_kernels(monkeypatch)
    host = paged.PagedRunner(tiny.plain(folder).to(DEVICE), tiny.VOCABULARY)
    truths, models = {"base": plain(folder)}, {"base": runner.Loaded(host)}
    for name, layers in {"all": "all-linear", "some": ["up_proj", "lm_head"]}.items():
        config = peft.LoraConfig(target_modules=layers, init_lora_weights=False, lora_alpha=3)
        truths[name] = peft.get_peft_model(tiny.plain(folder), config)
        models[name] = runner.Loaded(host, take_off(deepcopy(truths[name]).get_base_model()))
        host.admit(models[name].lora)

    scheduler, passes = Scheduler(), []
    host.model.register_forward_hook(lambda *_: passes.append(1))
    # They begin alike, and must not share a cache for that. Their lengths make recurrent padding.
    for length, name in enumerate([*models] * 2, start=9):
        request = Generation(Mix.plain(Context(name, list(range(5, 5 + length)))), 4, length)
        scheduler.jobs.append(Job(request, models, Work()))
    jobs = list(scheduler.jobs)
    while scheduler.jobs:
        execute(scheduler.next_batch())
        scheduler.retire()
    assert len(passes) == 4
    for job in jobs:
        context, completion = job.request.mix.terms[0].context, job.future.result()
        expected = tiny.continuation(truths[context.model], context.tokens, completion.ids)
        assert [token.logprob for token in completion.tokens] == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def llama(model):
    engine = load(model("llama"), tiny.VOCABULARY)
    engine.clear()
    return engine


def test_the_batch_does_not_change_the_text(llama):
    requests = [generation(llama, [5 + i] * (3 + i), 24, seed=i) for i in range(12)]
    alone = [submit(request).result().ids for request in requests]
    llama.clear()
    assert [future.result().ids for future in [submit(r) for r in requests]] == alone


def test_padding_ids_are_never_sampled(llama):
    futures = [submit(generation(llama, [7], 50, seed, temperature=50)) for seed in range(8)]
    assert max(i for future in futures for i in future.result().ids) < tiny.VOCABULARY


@pytest.mark.parametrize("family", ["llama", "qwen3_5_text"])
def test_a_fork_prefills_only_what_is_new(model, family):
    engine = load(model(family, seed=3))
    shared, work = list(range(5, 105)), Work()
    submit(Read(Context(engine.name, [*shared, 9, 9], len(shared)))).result()
    submit(Read(Context(engine.name, [*shared, 8, 8, 8])), work).result()
    assert work.tokens == 3


def test_rows_that_arrive_together_share_one_prefill(llama):
    scheduler = Scheduler()
    requests = [generation(llama, [*range(5, 55), i]) for i in range(4)]
    scheduler.jobs = [
        Job(request, {llama.name: runner.Loaded(llama)}, Work()) for request in requests
    ]
    segments = scheduler.next_batch().segments[llama]
    llama.clear()
    assert [segment.length for segment in segments] == [51, 1, 1, 1]


def test_out_of_memory_shrinks_the_batch_and_loses_nothing(llama, monkeypatch):
    requests = [generation(llama, [5 + i] * 9, seed=i) for i in range(16)]
    expected = [submit(request).result().ids for request in requests]
    forward = llama.forward

    def cramped(segments):
        logits = forward(segments)
        if len(segments) > 3:
            raise torch.OutOfMemoryError("out of memory")
        return logits

    monkeypatch.setattr(llama, "forward", cramped)
    for limit in ("max_rows", "max_prefill", "max_slots"):
        monkeypatch.setattr(llama, limit, getattr(llama, limit))
    assert [future.result().ids for future in [submit(r) for r in requests]] == expected
    assert llama.max_rows <= 3


def test_the_cache_is_sized_from_free_memory(llama, monkeypatch):
    slot = sum(llama._slot_bytes.values())
    monkeypatch.setattr(runner, "free_bytes", lambda _: (200 - llama.pool.capacity) * slot)
    small, large = submit(generation(llama, [5] * 20)), submit(generation(llama, [6] * 150))
    assert len(small.result().tokens) == 8
    with pytest.raises(EngineFailure, match="does not fit"):
        large.result()
    assert llama.pool.capacity == 100


def test_the_context_is_never_silently_cut(llama, monkeypatch):
    monkeypatch.setattr(llama, "context_length", 30)
    assert submit(generation(llama, [5] * 28)).result().stop_reason == "model_length"
    with pytest.raises(EngineFailure, match="31 tokens"):
        submit(generation(llama, [5] * 31))


def test_a_cancelled_request_frees_its_rows(llama):
    submit(generation(llama, [5], 4000)).cancel()
    submit(generation(llama, [6])).result()
    assert not llama.prefixes._rows


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_bfloat16_stays_close(model, family):
    folder, tokens = model(family), list(range(5, 35))
    engine = load(folder, dtype="bfloat16")
    found = submit(Read(Context(engine.name, tokens), 10)).result()
    assert found.dtype == np.float32
    assert np.abs(found - tiny.logprobs(plain(folder), tokens)[-10:].numpy()).mean() < 0.15


def test_spread_asks_for_a_device_map_and_is_exact_across_it(model, monkeypatch, tmp_path):
    """The second layer is put elsewhere: on the CPU beside a GPU, and on disk beside a CPU."""
    folder, asked = model("qwen3", seed=5), []
    real = loading.AutoModelForCausalLM.from_pretrained

    def split(*args, device_map, **options):
        asked.append(device_map)
        parts = [
            "model.embed_tokens",
            "model.rotary_emb",
            "model.layers.0",
            "model.norm",
            "lm_head",
        ]
        places = dict.fromkeys(parts, "cpu" if DEVICE == "cpu" else 0)
        places["model.layers.1"] = "disk" if DEVICE == "cpu" else "cpu"
        return real(*args, device_map=places, offload_folder=tmp_path, **options)

    expected = tiny.logprobs(plain(folder), [5, 6, 7])[-1]
    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", split)
    engine, weights = worker.Engine.on("spread"), Weights(folder)
    spread = engine.load(weights).result()
    found = engine.submit(Read(Context(weights.identity, [5, 6, 7]))).result()
    assert asked == ["auto"]
    assert len(set(spread.runner.model.hf_device_map.values())) == 2
    np.testing.assert_allclose(found[0], expected, atol=1e-3)


@pytest.mark.parametrize(("gpus", "tried"), [(1, ["cuda:0"]), (2, ["cuda:0", "auto"])])
def test_a_model_too_large_for_one_gpu_is_spread_if_there_are_more(model, monkeypatch, gpus, tried):
    asked, fitting = [], tiny.plain(model("llama"))

    def cramped(*_, device_map, **__):
        asked.append(device_map)
        if device_map != "auto":
            raise torch.OutOfMemoryError("out of memory")
        return fitting, {"missing_keys": []}

    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", cramped)
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: gpus)
    with suppress(torch.OutOfMemoryError):
        assert loading.load(Weights(model("llama")), "cuda:0") is fitting
    assert asked == tried
