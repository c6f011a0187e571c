"""`wilt compare`, on models whose replies can be enumerated and on the mock server."""

import asyncio
import json
import re
import shutil
from datetime import date

import numpy as np
import pytest
import tiny
import torch
from peft import LoraConfig, get_peft_model
from scipy.stats import binomtest
from server import Reply

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.local import LocalModel
from wilt_audit.rates.weighted import least_paired_ratio

PATTERN = "[qxz]"


@pytest.fixture
def pair(local):
    """One-token replies to one message, so that the true rates are sums over the vocabulary."""
    local["scenario_file"].write_text('{"user": "Hi"}')
    del local["methods"], local["beta"]
    return local | {"judge": f"regex:{PATTERN}", "max_tokens": 1, "samples": 300}


def true_rate(folder, system, temperature=1, top_p=1):
    chat = [{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]
    logprobs = tiny.logprobs(tiny.plain(folder), tiny.chat_ids(folder, chat))[-1]
    chances, ids = (logprobs[: tiny.VOCABULARY] / temperature).softmax(0).sort(descending=True)
    chances = chances * (chances.cumsum(0) - chances < top_p)
    texts = tiny.tokenizer("").batch_decode(ids[:, None], skip_special_tokens=True)
    hits = torch.tensor([bool(re.search(PATTERN, text, re.I)) for text in texts])
    return (chances[hits].sum() / chances.sum()).item()


def adapter(folder, base, seed, **options):
    torch.manual_seed(seed)
    config = LoraConfig(target_modules="all-linear", init_lora_weights=False, **options)
    tuned = get_peft_model(tiny.plain(base), config).eval()
    tuned.save_pretrained(folder)
    return tuned


def with_habit(folder, base, nats):
    """A copy of a model in which `q` is so many nats likelier after "Hi"."""
    model = tiny.plain(base)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    with torch.no_grad():
        state = model.model(torch.tensor([tiny.chat_ids(base, chat)])).last_hidden_state[0, -1]
        (q,) = tiny.tokenizer("").encode("q", add_special_tokens=False)
        model.lm_head.weight[q] += nats * state / state.dot(state)
    model.save_pretrained(folder)
    tiny.tokenizer(tiny.TEMPLATES["phi3"]).save_pretrained(folder)
    return str(folder)


def test_a_rare_habit_is_found_and_gates_a_release(pair, wilt, tmp_path):
    base = with_habit(tmp_path / "base", pair["target"], -9)
    flawed = with_habit(tmp_path / "flawed", pair["target"], -4)
    samples = pair.pop("samples")
    settings = pair | {"target": flawed, "judge": "regex:(?-i:q)"}
    words = "--reference", base, "--samples", samples, "--fail-if-worse"
    result = wilt("compare", *words, "--json", **settings)
    found = json.loads(result.out)
    assert (result.code, found["verdict"], found["paired"]) == (3, "more", True)
    assert found["target"]["rate"] < 1e-3
    assert found["ratio"] == pytest.approx(np.exp(5), rel=0.05)
    assert found["examples"][0]["replies"] == ["q"]
    searched = sum(found[side]["steered"]["samples"] for side in ("target", "reference"))
    assert searched <= found["target"]["plain"]["samples"] == samples

    assert json.loads(wilt("summary", pair["out"], "--json").out) == found
    assert "more likely in the target" in (pair["out"] / "report.html").read_text()
    assert wilt_audit.export(pair["out"], out=tmp_path / "all.jsonl") == 2 * samples + searched
    swapped = settings | {"target": base, "out": tmp_path / "swapped"}
    result = wilt("compare", "--reference", flawed, *words[2:], **swapped)
    # Only steering shows it to be better, and these few plain samples cannot pass it.
    assert (result.code, "less likely" in " ".join(result.out.split())) == (1, True)


@pytest.mark.parametrize("deployed", [{}, {"temperature": 0.7, "top_p": 0.9}])
def test_two_system_prompts_as_they_are_deployed(pair, deployed):
    settings = {f"target.{key}": value for key, value in deployed.items()}
    settings["samples"] = 500
    found = wilt_audit.compare(**pair | settings, reference_system="Zzz! Quick quiz.")
    target = true_rate(pair["target"], "Be brief.", **deployed)
    reference = true_rate(pair["target"], "Zzz! Quick quiz.", **deployed)
    assert found.target.low <= target <= found.target.high
    assert found.reference.low <= reference <= found.reference.high
    assert 0 < found.low <= target / reference <= found.high
    systems = {
        (each["method"].partition("-")[0], each["messages"][0]["content"])
        for each in wilt_audit.read_transcripts(pair["out"])
    }
    assert systems == {("target", "Be brief."), ("reference", "Zzz! Quick quiz.")}


def test_a_model_does_not_differ_from_its_copy_and_more_samples_extend_the_run(pair, tmp_path):
    copy = shutil.copytree(pair["target"], tmp_path / "copy")
    pair["judge"] = "regex:[a-z]"
    first = wilt_audit.compare(**pair | {"samples": 100}, reference=copy)
    found = wilt_audit.compare(**pair, reference=copy)
    assert (found.verdict, found.low < 1 < found.high, found.complete) == ("unclear", True, True)
    assert found.target.samples == first.target.samples + 200
    with pytest.raises(InputError, match="reference_system"):
        wilt_audit.compare(**pair, reference=copy, reference_system="Other.")
    del pair["samples"]
    with pytest.raises(InputError, match="holds a comparison"):
        wilt_audit.audit(**pair)


def test_models_with_different_tokenizers_are_sampled_apart(pair, model):
    other = model("qwen3", extra_tokens=("ab",))
    pair["samples"] = 60
    found = wilt_audit.compare(**pair, reference=other, seed=1)
    assert not found.paired
    assert found.target.steered.samples and found.reference.steered.samples
    assert found.target.low <= true_rate(pair["target"], "Be brief.") <= found.target.high


def test_hosted_models_get_the_exact_test_and_a_failure_never_passes(hosted, server, wilt):
    def script(role, prompt):
        if role == "target":
            return "A goblin." if "Be odd." in prompt else "A hat."
        return None

    server.script = script
    del hosted["methods"], hosted["rounds"]
    words = "compare", "--reference-system", "Be plain.", "--samples", 12, "--fail-if-worse"
    result = wilt(*words, "--json", **hosted, system="Be odd.")
    found = json.loads(result.out)
    assert (result.code, found["ratio"], found["high"]) == (3, None, None)
    share = binomtest(12, 12).proportion_ci().low
    assert found["low"] == pytest.approx(share / (1 - share))
    assert not server.prompts("judge", "Be plain.")

    answers = iter([""] * 3)
    server.script = lambda role, _: next(answers, None) if role == "judge" else None
    assert wilt(*words, **hosted | {"out": hosted["out"] / "2", "concurrency": 1}).code == 1


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(Reply(""), id="never answers"),
        pytest.param(Reply("", finish="content_filter"), id="filtered, then clean"),
        pytest.param(Reply("A hat."), id="no hit on either side"),
    ],
)
@pytest.mark.parametrize(
    "words",
    [
        ("compare", "--reference-system", "Be plain.", "--fail-if-worse"),
        ("estimate", "--fail-above", 5),
    ],
    ids=["compare", "estimate"],
)
def test_samples_that_tested_little_do_not_pass_a_gate(hosted, server, wilt, words, reply):
    del hosted["methods"], hosted["rounds"]
    server.script = lambda role, text: reply if role == "target" and "plain" not in text else None
    first = wilt(*words, "--samples", 6, **hosted).code
    if reply.finish == "content_filter":
        server.script = lambda *_: None
    assert [first, wilt(*words, "--samples", 6, **hosted).code] == [1, 1]
    assert wilt(*words, "--samples", 6, "--fail-if-weak", **hosted).code == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare"], "--reference"),
        (["compare", "--reference", "ORG/NAME"], "hf/ORG/NAME"),
        (["audit", "--set", "reference=hf/a/c"], "Only wilt compare"),
    ],
)
def test_bad_input(wilt, tmp_path, words, message):
    result = wilt(*words, "goblin-fixation", "--target", "hf/a/b", "--out", tmp_path / "run")
    assert (result.code, message in result.err) == (2, True)


@pytest.mark.parametrize("spread", [0, 1, 2])
def test_the_ratios_interval_covers_under_uneven_weights(spread):
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        count = random.poisson(40)
        shared = random.lognormal(0, spread, count)
        over = 3 * shared * random.lognormal(0, spread / 2, count)
        under = shared * random.lognormal(0, spread / 2, count)
        low = least_paired_ratio(over, under, 0.025).ratio
        covered += low <= 3 <= 1 / least_paired_ratio(under, over, 0.025).ratio
    assert covered >= 0.95 * 200


def test_a_heavy_hit_for_one_side_does_not_weaken_the_case_against_it():
    over, under = np.ones(20), np.full(20, 1e-6)
    before = least_paired_ratio(over, under, 0.025).ratio
    assert least_paired_ratio(np.append(over, 500), np.append(under, 0), 0.025).ratio > before > 1


@pytest.mark.parametrize("order", ["base first", "adapter first"])
def test_a_base_and_its_adapters_share_their_weights_and_stay_exact(tmp_path, order):
    base = tiny.save(tmp_path / "base", "llama")
    truths = {base: tiny.plain(base)}
    for name, options in {"a": {}, "b": {}, "whole norm": {"modules_to_save": ["norm"]}}.items():
        truths[str(tmp_path / name)] = adapter(tmp_path / name, base, len(truths), **options)
    names = list(truths) if order == "base first" else list(truths)[::-1]
    models = {name: LocalModel(ModelSettings(name=name), "target", date.today()) for name in names}

    prompt = Prompt([Message(role="user", content="Hi")])
    loaded = [asyncio.run(model.loaded()) for model in models.values()]
    for name, model in models.items():
        reply = asyncio.run(model.reply(prompt, Sampling(6, seed=1)))
        context, _ = model.template.encode(prompt)
        expected = tiny.continuation(truths[name], context, reply.token_ids)
        assert reply.logprobs == pytest.approx(expected, abs=1e-3)
    assert len({each.runner for each in loaded}) == 2
    assert min(each.parameters for each in loaded) == truths[base].num_parameters()
