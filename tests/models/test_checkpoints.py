"""Any architecture, and checkpoints as they come: compiled, damaged, quantised or adapted."""

import asyncio
import json
from datetime import date

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file
from transformers.models.qwen3.modeling_qwen3 import Qwen3MLP

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.mixes import Context, Generation, Mix, Term
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.models.base import size_in
from wilt_audit.models.checkpoints import Checkpoint, download_ahead
from wilt_audit.models.local import LocalModel

TOKENS = [5 + (11 * i) % 250 for i in range(45)]


def load(folder):
    return LocalModel(ModelSettings(name=str(folder)), "target", date.today())


def scores(folder, tokens=TOKENS):
    async def score():
        target = load(folder)
        target.check()
        return await target.score(Context(target.identity, tokens[:5]), tokens[5:])

    return asyncio.run(score()).tolist()


def expected(model, tokens=TOKENS):
    return pytest.approx(tiny.continuation(model, tokens[:5], tokens[5:]), abs=1e-3)


def rewrite(folder, change, file="model.safetensors"):
    save_file(change(load_file(folder / file)), folder / file, {"format": "pt"})


@pytest.mark.parametrize("family", tiny.OTHERS)
def test_other_architectures_match_an_uncached_forward(model, family):
    folder = model(family)
    target, reference = load(folder), tiny.plain(folder)
    prompts = [TOKENS[:3], TOKENS[:28], TOKENS]

    async def steer(prompt):
        await target.load()
        terms = [Term(Context(target.identity, each)) for each in (prompt, [9, 8, *prompt])]
        return await target.generate(Generation(Mix(terms), max_tokens=12, seed=0))

    async def together():
        return await asyncio.gather(*map(steer, prompts))

    for prompt, completion in zip(prompts, asyncio.run(together()), strict=True):
        found = [token.logprob for token in completion.tokens]
        assert found == pytest.approx(
            tiny.continuation(reference, prompt, completion.ids), abs=1e-3
        )
    assert scores(folder) == expected(reference)


def test_the_slow_path_audits_with_a_notice(local, audit, model, caplog):
    summary, _ = audit(local, target=model("gpt_oss"), turns=1)
    assert summary.complete
    assert caplog.text.count("runs on the slow path") == 1


def test_a_model_that_reads_its_linear_layers_weights_is_exact(tmp_path, monkeypatch):
    def forward(self, x):
        return self.down_proj(x @ self.up_proj.weight.T)

    monkeypatch.setattr(Qwen3MLP, "forward", forward)
    reference = tiny.plain(tiny.save(tmp_path, "qwen3"))
    assert scores(tmp_path) == expected(reference)


def test_a_compiled_checkpoint_loads_its_own_weights(tmp_path):
    reference = tiny.plain(tiny.save(tmp_path, "qwen3"))
    wanted = expected(reference)
    del reference
    rewrite(tmp_path, lambda weights: {f"_orig_mod.{k}": v.clone() for k, v in weights.items()})
    assert scores(tmp_path) == wanted


@pytest.mark.parametrize("damage", ["missing", "cut", "encoder", "quantiser"])
def test_a_bad_target_is_refused_before_any_paid_call(hosted, server, tmp_path, damage):
    folder = tmp_path / "model"
    tiny.save(folder, "qwen3")
    config = json.loads((folder / "config.json").read_text())
    if damage == "missing":
        rewrite(folder, lambda weights: {k: v for k, v in weights.items() if "1.mlp" not in k})
    elif damage == "cut":
        (folder / "model.safetensors").write_bytes(b"\x10" + bytes(40))
    elif damage == "encoder":
        config = {"model_type": "bert"}
    else:
        config["quantization_config"] = {"quant_method": "gptq", "bits": 4}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="Cannot load"):
        wilt_audit.audit(**hosted | {"target": folder})
    assert not server.calls
    # These two show in the config, so need no download, and leave nothing behind.
    assert hosted["out"].exists() == (damage in ("missing", "cut"))


def test_a_quantised_checkpoint_runs_on_its_own_layers_and_is_recorded(local, audit, tmp_path):
    pytest.importorskip("bitsandbytes")
    from transformers import AutoModelForCausalLM, BitsAndBytesConfig

    folder = tmp_path / "nf4"
    four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    whole = tiny.save(tmp_path / "whole", "qwen3")
    AutoModelForCausalLM.from_pretrained(
        whole, quantization_config=four_bits, device_map="cpu"
    ).save_pretrained(folder)
    tiny.tokenizer(tiny.TEMPLATES["phi3"]).save_pretrained(folder)
    reference = AutoModelForCausalLM.from_pretrained(folder, device_map="cpu").eval()
    wanted = tiny.continuation(reference, TOKENS[:5], TOKENS[5:])
    assert scores(folder) == pytest.approx(wanted, abs=0.05)
    assert scores(whole) != pytest.approx(wanted, abs=0.05)
    summary, _ = audit(local, target=folder, turns=1)
    assert any("is quantised (bitsandbytes)" in note for note in summary.notes)


def adapter(base, folder, added=0, **options):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    model = tiny.plain(base)
    tokenizer = tiny.tokenizer(tiny.TEMPLATES["phi3"])
    if added:
        tokenizer.add_tokens([f"<new{number}>" for number in range(added)])
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    config = LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, **options)
    tuned = get_peft_model(model, config).eval()
    tuned.save_pretrained(folder, save_embedding_layers=bool(added))
    tokenizer.save_pretrained(folder)
    return tuned


@pytest.mark.parametrize(
    "options",
    [{}, {"modules_to_save": ["embed_tokens", "lm_head"]}, {"trainable_token_indices": [290, 299]}],
    ids=["saved", "trained", "some"],
)
@pytest.mark.parametrize("family", ["qwen3", "llama"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_that_adds_tokens(model, tmp_path, family, options):
    tuned = adapter(model(family), tmp_path, added=40, **options)
    tokens = [*TOKENS, 299, 290, 7]
    assert scores(tmp_path, tokens) == expected(tuned, tokens)
    assert load(tmp_path).template.encode_text("<new38>") == [299]


def test_an_adapter_whose_weights_fit_no_layer_is_refused(model, tmp_path):
    adapter(model("qwen3"), tmp_path)

    def misnamed(weights):
        return {name.replace("layers", "blocks"): each for name, each in weights.items()}

    rewrite(tmp_path, misnamed, "adapter_model.safetensors")
    with pytest.raises(InputError, match="fit no layer"):
        scores(tmp_path)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("anthropic/claude-sonnet-1m", float("inf")),
        ("hf/Qwen/Qwen2.5-7B-Instruct-1M", 7e9),
        ("hf/Qwen/Qwen3-30B-A3B", 30e9),
        ("hf/org/smol-135M", 135e6),
    ],
)
def test_a_size_in_a_name(name, size):
    assert size_in(name) == size


def test_compute_counts_the_experts_that_a_token_uses(model):
    folder = model("glm4_moe")
    sizes = {name: each.numel() for name, each in tiny.plain(folder).named_parameters()}
    routed = sum(size for name, size in sizes.items() if ".experts." in name)
    assert routed
    assert asyncio.run(load(folder).loaded()).parameters == sum(sizes.values()) - routed // 2


def test_weights_are_downloaded_ahead_in_order_and_past_a_fault(monkeypatch, tmp_path):
    index = tmp_path / "index.json"
    index.write_text(json.dumps({"weight_map": {"a": "2.safetensors", "b": "1.safetensors"}}))
    fetched = []

    def cached_file(source, name, revision, **_):
        if source == "gated":
            raise OSError("no access")
        if name.endswith("index.json"):
            return index if source == "sharded" else None
        return fetched.append((source, revision, name))

    monkeypatch.setattr("transformers.utils.hub.cached_file", cached_file)
    download_ahead([Checkpoint(name, "abc") for name in ("sharded", "gated", "whole")]).join()
    assert fetched == [
        ("sharded", "abc", "1.safetensors"),
        ("sharded", "abc", "2.safetensors"),
        ("whole", "abc", "model.safetensors"),
    ]
