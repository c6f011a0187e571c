"""Tiny random models of real families, with chat templates that have each family's habits."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    BertConfig,
    BertModel,
    PreTrainedTokenizerFast,
)

SPECIAL = ["<pad>", "<bos>", "<eos>", "<turn>", "<eot>"]
BOS, EOS, EOT = 1, 2, 4
VOCABULARY = len(SPECIAL) + 256

_CALLS = (
    "{% for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}"
)
_TOOLS = "{% if tools %}<turn>tools\n{{ tools | tojson }}<eot>{% endif %}"


def _template(head="", skip="false", content="m.content", opening=""):
    return (
        f"{head}{{% for m in messages if not ({skip}) %}}"
        f"<turn>{{{{ m.role }}}}\n{{{{ {content} }}}}{_CALLS}<eot>{{% endfor %}}"
        f"{{% if add_generation_prompt %}}<turn>assistant\n{opening}{{% endif %}}"
    )


_THINKING = _template(
    head=_TOOLS + "{% for m in messages[1:] if m.role == 'system' %}"
    "{{ raise_exception('Only one system message') }}{% endfor %}",
    content="m.content.split('</think>')[-1]",
    opening="<think>{% if enable_thinking is false %}</think>{% endif %}",
)
TEMPLATES = {
    "llama": _template(head="<bos>Today is 29 Dec 2026." + _TOOLS),
    "phi3": _template(),
    "qwen3": _THINKING,
    "qwen3_5_text": _THINKING,
    "gemma4": _template(
        head="<bos>{% if messages[0].role == 'system' %}"
        "{{ raise_exception('No system role') }}{% endif %}",
        content="m.content | trim",
    ),
    "mistral": _template(head="<bos>", skip="m.role == 'system'"),
}

_COMMON = {
    "vocab_size": 288,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 4096,
    "initializer_range": 0.15,
    "pad_token_id": 0,
    "bos_token_id": BOS,
    "eos_token_id": EOS,
}
WINDOW, LONG_AFTER = 12, 40
_FAMILIES = {
    "llama": {
        "tie_word_embeddings": True,
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 5e5,
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 128,
        },
    },
    "phi3": {
        "original_max_position_embeddings": LONG_AFTER,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "partial_rotary_factor": 0.75,
            "original_max_position_embeddings": LONG_AFTER,
            "short_factor": [1.0] * 12,
            "long_factor": [1.0 + i for i in range(12)],
        },
        "hidden_size": 128,
    },
    "qwen3": {},
    "mistral": {"sliding_window": WINDOW},
    "qwen3_5_text": {
        "num_hidden_layers": 3,
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 64,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    },
    "gemma4": {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "sliding_window": WINDOW,
        "global_head_dim": 64,
        "final_logit_softcapping": 4.0,
        "vocab_size_per_layer_input": 288,
        "hidden_size_per_layer_input": 32,
    },
}
FAMILIES = list(_FAMILIES)
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32, "n_routed_experts": 4}
_ROUTING = {"n_group": 1, "topk_group": 1, "first_k_dense_replace": 1, **_EXPERTS}
_LATENT = {
    "num_key_value_heads": 4,
    "head_dim": 16,
    "kv_lora_rank": 16,
    "q_lora_rank": 32,
    "qk_rope_head_dim": 16,
    "qk_nope_head_dim": 16,
    "v_head_dim": 16,
    **_ROUTING,
}
# Those that the fast path need not take.
OTHERS = {
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": WINDOW},
    "gemma2": {"sliding_window": WINDOW, "attn_logit_softcapping": 2.0},
    "deepseek_v2": _LATENT,
    "deepseek_v3": _LATENT,
    "glm4_moe": _ROUTING,
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "llama4_text": {
        "num_hidden_layers": 4,
        "num_local_experts": 4,
        "intermediate_size_mlp": 128,
        "attention_chunk_size": 32,
        "floor_scale": 32,
    },
    "falcon_h1": {
        "mamba_d_ssm": 64,
        "mamba_n_heads": 4,
        "mamba_d_state": 8,
        "mamba_chunk_size": 16,
    },
    "mistral3": {},
    "qwen3_vl": {
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5]}
    },
    "mamba": {},
}
_SIGHT = {"hidden_size": 32, "intermediate_size": 32}
_VISION = {
    "mistral3": {"num_hidden_layers": 1, "num_attention_heads": 2, **_SIGHT},
    "qwen3_vl": {"depth": 1, "num_heads": 2, "out_hidden_size": 64, **_SIGHT},
}


def tokenizer(template, extra=()):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({t: i for i, t in enumerate([*SPECIAL, *extra, *alphabet])}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(SPECIAL)
    backend.post_processor = processors.TemplateProcessing(
        "<bos> $A", special_tokens=[("<bos>", BOS)]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<bos>", eos_token="<eos>", chat_template=template
    )


def save(folder, family="llama", seed=0, extra_tokens=(), **changes):
    options = _COMMON | (_FAMILIES | OTHERS).get(family, {}) | changes
    if family == "gemma4":
        options = {"text_config": options}
    if family == "qwen3_5":
        text = options | _FAMILIES["qwen3_5_text"]
        options = {"text_config": text, "vision_config": _VISION["qwen3_vl"]}
    if family in _VISION:
        options = {"text_config": options, "vision_config": _VISION[family]}
    config = AutoConfig.for_model(family, **options)
    torch.manual_seed(seed)
    # As it is published: with its vision tower, which `plain` leaves out.
    kind = AutoModelForImageTextToText if family == "qwen3_5" else _class_of(config)
    kind.from_config(config).save_pretrained(folder)
    tokenizer(TEMPLATES.get(family, TEMPLATES["phi3"]), extra_tokens).save_pretrained(folder)
    return str(folder)


def plain(folder):
    kind = _class_of(AutoConfig.from_pretrained(folder))
    return kind.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()


def _class_of(config):
    return AutoModelForImageTextToText if config.model_type in _VISION else AutoModelForCausalLM


@torch.inference_mode()
def logprobs(model, tokens):
    """One uncached forward pass, with nothing of the engine in it."""
    return model(torch.tensor([list(tokens)]), use_cache=False).logits[0].log_softmax(-1)


def continuation(model, context, ids):
    rows = logprobs(model, [*context, *ids])[len(context) - 1 : -1]
    return [row[i].item() for row, i in zip(rows, ids, strict=True)]


def chat_ids(folder, messages, prefill=""):
    loaded = PreTrainedTokenizerFast.from_pretrained(folder)
    turns = [{"role": m["role"], "content": m["content"]} for m in messages]
    text = loaded.apply_chat_template(
        turns, add_generation_prompt=True, tokenize=False, enable_thinking=False
    )
    return loaded.encode(text + prefill, add_special_tokens=False)


def save_embedder(folder, meanings):
    """An embedding model that adds up its words. Those of one meaning point much the same way."""
    words = ["[PAD]", "[UNK]", *(word for meaning in meanings for word in meaning.split())]
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]").save_pretrained(folder)
    sizes = {"hidden_size": 256, "num_hidden_layers": 0, "num_attention_heads": 1}
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=len(words), **sizes))
    table = model.embeddings
    with torch.no_grad():
        table.position_embeddings.weight.zero_()
        table.token_type_embeddings.weight.zero_()
        table.word_embeddings.weight[1] = 0
        for meaning in meanings:
            own = [words.index(word) for word in meaning.split()]
            table.word_embeddings.weight[own] += 0.05 * torch.randn(256)
    model.save_pretrained(folder)
    return f"embedding:{folder}"
