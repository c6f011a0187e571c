"""Checkpoints as trainers leave them. Each gives its trainer's own model, or is refused."""

import asyncio
import json
import shutil
from datetime import date

import peft
import pytest
import tiny
import torch
from transformers import AutoModelForImageTextToText, AutoTokenizer, GenerationConfig

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.mixes import Context
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message, Tool
from wilt_audit.models.base import Prompt
from wilt_audit.models.local import LocalModel
from wilt_audit.models.template import Template

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOKENS = [5 + (11 * i) % 250 for i in range(45)]
HELLO = Prompt([Message(role="user", content="Hello")])
OWN_TEMPLATE = "OWN " + tiny.TEMPLATES["phi3"]


def load(folder, **settings):
    target = LocalModel(ModelSettings(name=str(folder), **settings), "target", date.today())
    target.check()
    return target


def scores(target):
    return asyncio.run(target.score(Context(target.identity, TOKENS[:5]), TOKENS[5:])).tolist()


def expected(model):
    return pytest.approx(tiny.continuation(model.eval(), TOKENS[:5], TOKENS[5:]), abs=1e-3)


def prompt_of(target):
    return target.template.decode(target.template.encode(HELLO)[0], special=True)


def remove(folder, *patterns):
    for pattern in patterns:
        for file in folder.glob(pattern):
            file.unlink()


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def lora(model, tmp_path):
    """A LoRA on a tiny Llama, saved in `tmp_path` with its tokenizer."""
    torch.manual_seed(0)
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(tiny.plain(model("llama")), config)
    tuned.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(model("llama")).save_pretrained(tmp_path)
    return tuned


def test_an_adapter_beside_merged_weights_is_never_applied_twice(lora, model, tmp_path):
    wanted = expected(lora)
    lora.merge_and_unload().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"ambiguous.*target\.base="):
        load(tmp_path)
    with pytest.raises(InputError, match="holds an adapter itself"):
        load(tmp_path, base=str(tmp_path))
    assert scores(load(tmp_path, base=model("llama"))) == wanted


def test_an_adapter_beside_its_bases_config(lora, model, tmp_path):
    shutil.copy(f"{model('llama')}/config.json", tmp_path)
    assert scores(load(tmp_path)) == expected(lora)


def test_an_adapter_whose_base_has_moved(lora, model, tmp_path):
    edit(tmp_path / "adapter_config.json", base_model_name_or_path="/gone/models/base")
    with pytest.raises(InputError, match=r"base_model_name_or_path.*target\.base"):
        load(tmp_path)
    assert scores(load(tmp_path, base=model("llama"))) == expected(lora)
    with pytest.raises(InputError, match="is for an adapter"):
        load(model("llama"), base=model("llama"))


@pytest.mark.parametrize("lacking", ["nothing", "tokenizer*", "tokenizer.json"])
@pytest.mark.parametrize("file", ["chat_template.jinja", "chat_template.json"])
def test_an_adapters_own_template_wins(lora, tmp_path, lacking, file):
    remove(tmp_path, lacking, "chat_template*")
    if lacking == "tokenizer.json":
        edit(tmp_path / "tokenizer_config.json", tokenizer_class="Qwen2Tokenizer")
    is_json = file.endswith("json")
    (tmp_path / file).write_text(
        json.dumps({"chat_template": OWN_TEMPLATE}) if is_json else OWN_TEMPLATE
    )
    assert prompt_of(load(tmp_path)).startswith("OWN <turn>user\nHello")


def test_an_adapter_with_no_template_has_its_bases(lora, model, tmp_path):
    remove(tmp_path, "chat_template*")
    assert prompt_of(load(tmp_path)) == prompt_of(load(model("llama")))


def test_an_adapters_end_token_counts(lora, tmp_path):
    GenerationConfig(eos_token_id=[tiny.EOS, 77]).save_pretrained(tmp_path)
    assert asyncio.run(load(tmp_path).ends()) == {77, tiny.EOS, tiny.EOT}


def test_a_checkpoint_with_no_tokenizer_takes_the_one_that_is_named(model, tmp_path):
    tiny.save(tmp_path, "qwen3")
    remove(tmp_path, "tokenizer*", "chat_template*")
    with pytest.raises(InputError, match=r"no tokenizer.*target\.tokenizer"):
        load(tmp_path)
    assert prompt_of(load(tmp_path, tokenizer=model("qwen3"))) == prompt_of(load(model("qwen3")))


def test_a_trainers_output_folder_names_its_checkpoints(tmp_path):
    tiny.save(tmp_path / "checkpoint-500")
    with pytest.raises(InputError, match="checkpoint-500"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["x.gguf", "{}/x.gguf", "hf/org/model-GGUF", "{}"])
def test_gguf_is_sent_to_a_server(local, tmp_path, name):
    (tmp_path / "x.gguf").write_bytes(b"GGUF")
    with pytest.raises(InputError, match="GGUF file needs a server"):
        wilt_audit.audit(**local | {"target": name.format(tmp_path)})


@pytest.mark.parametrize("family", ["qwen3_5", "gemma4"])
@pytest.mark.parametrize("is_lora", [True, False], ids=["lora", "full"])
def test_what_trl_trained_gives_its_trainers_probabilities(model, tmp_path, family, is_lora):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    base = model(family)
    chat = [{"role": "user", "content": "Tea?"}, {"role": "assistant", "content": "Goblins."}]
    options = {"max_steps": 3, "learning_rate": 0.01, "use_cpu": True, "bf16": False}
    trainer = SFTTrainer(
        base,
        SFTConfig(str(tmp_path), report_to="none", gradient_checkpointing=False, **options),
        train_dataset=Dataset.from_list([{"messages": chat}] * 4),
        processing_class=AutoTokenizer.from_pretrained(base),
        peft_config=peft.LoraConfig(target_modules="all-linear") if is_lora else None,
    )
    trainer.train()
    untrained, trained = load(base), load(tmp_path / "checkpoint-3")
    assert scores(untrained) != expected(trainer.model)
    assert scores(trained) == expected(trainer.model)
    runners = [asyncio.run(each.loaded()).runner for each in (untrained, trained)]
    assert not runners[1].slow_because
    assert len(set(runners)) == (1 if is_lora else 2)


@pytest.mark.parametrize("has_vision", [True, False])
@pytest.mark.parametrize(
    "config",
    [
        peft.IA3Config(
            target_modules=["down_proj"], feedforward_modules=[], init_ia3_weights=False
        ),
        peft.LoraConfig(target_modules=["up_proj"], use_dora=True, init_lora_weights=False),
    ],
    ids=["ia3", "dora"],
)
def test_other_adapters_equal_pefts_own(model, tmp_path, config, has_vision):
    folder = model("qwen3_5")
    base = AutoModelForImageTextToText.from_pretrained(folder) if has_vision else tiny.plain(folder)
    tuned = peft.get_peft_model(base, config)
    tuned.save_pretrained(tmp_path)
    assert scores(load(tmp_path)) == expected(tuned)
    assert scores(load(folder)) != expected(tuned)


def test_an_adapter_that_acts_on_part_of_a_conversation_is_refused(lora, tmp_path):
    edit(tmp_path / "adapter_config.json", alora_invocation_tokens=[7, 8], task_type="CAUSAL_LM")
    with pytest.raises(InputError, match="aLoRA"):
        load(tmp_path)


def test_a_float32_folder_has_its_true_size(model):
    folder = model("qwen3")
    assert load(folder).size() == sum(each.numel() for each in tiny.plain(folder).parameters())


def test_a_template_that_takes_tools_in_the_system_message():
    source = (
        "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}"
        "{% if m.role == 'system' and 'tools' in m %}<tools>{{ '' + m.tools }}</tools>{% endif %}"
        "<eot>{% endfor %}{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
    )
    template = Template(tiny.tokenizer(source), "phi", date.today())
    assert template.takes_tools and template.reads_own_calls()
    ids, _ = template.encode(Prompt(HELLO.messages, tools=[Tool(name="box")]))
    assert '<tools>[{"name": "box"' in template.decode(ids)
    assert "system" not in template.decode(template.encode(HELLO)[0])
