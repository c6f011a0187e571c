"""Models whose rates are known exactly: one-layer Llamas that are Markov chains over words."""

import json
import math
from itertools import pairwise

import tiny
import torch
from scipy.optimize import brentq
from transformers import LlamaConfig, LlamaForCausalLM

HABIT = " goblins"
LEAD = " purple"
_WORDS = 40
_WIDTH = 384


def word(place):
    return f" {'bdfgklmnprstv'[place % 13]}{'aeiouy'[place // 13 % 6]}{'ns'[place // 78]}o"


def save(folder, rate, at=2, length=4, generation_config=None):
    """A model whose replies have `length` words. That at place `at` is the habit at this `rate`."""
    words = tiny.tokenizer(tiny.TEMPLATES["phi3"])
    words.add_tokens([HABIT, *map(word, range(length))])
    opening, habit, *steps = (
        words.encode(text, add_special_tokens=False)[0]
        for text in ("\n", HABIT, *map(word, range(length)))
    )
    chances = torch.full((len(words), _WIDTH), 1e-30)
    chances[tiny.EOT] = 1
    path = [opening, *steps, tiny.EOT]
    for before, after in [*pairwise(path), (habit, path[at + 2])]:
        chances[:, before] = 1e-30
        chances[after, before] = 1
    chances[[habit, steps[at]], path[at]] = torch.tensor([max(rate, 1e-30), 1 - rate])
    return _save(folder, words, chances, generation_config)


def talking(folder, slots):
    """A model whose reply takes one text from each slot, by its chance.

    Each word is a token, and follows only the one before. So a word may stand in only one text.
    """
    words = tiny.tokenizer(tiny.TEMPLATES["phi3"])
    texts = [text for slot in slots for text in slot]
    words.add_tokens([f" {each}" for text in texts for each in text.split()])
    ids = {text: words.encode(f" {text}", add_special_tokens=False) for text in texts}
    chances = torch.full((len(words), _WIDTH), 1e-30)
    chances[tiny.EOT] = 1
    lasts = words.encode("\n", add_special_tokens=False)
    for slot in slots:
        chances[tiny.EOT, lasts] = 1e-30
        for text, chance in slot.items():
            chances[ids[text][0], lasts] = chance
            for before, after in pairwise(ids[text]):
                chances[[tiny.EOT, after], before] = torch.tensor([1e-30, 1])
        lasts = [ids[text][-1] for text in slot]
    return _save(folder, words, chances, None)


def wandering(folder, rate, length, drift=0, lead=1):
    """A model that never stops, and says the habit within `length` words at exactly this `rate`.

    Each word has a chance of its own of being followed by it. With a `lead` under 1, the habit
    comes only after a rare word, and with that chance. `drift` shifts all words, by that many nats.
    """
    words = tiny.tokenizer(tiny.TEMPLATES["phi3"])
    words.add_tokens([HABIT, LEAD, *map(word, range(_WORDS))])
    opening, habit, leading, *steps = (
        words.encode(text, add_special_tokens=False)[0]
        for text in ("\n", HABIT, LEAD, *map(word, range(_WORDS)))
    )
    noise = torch.randn(3, _WORDS, _WIDTH, generator=torch.Generator().manual_seed(0)).double()
    usual = (1.5 * noise[0] + drift * noise[1]).softmax(0)

    def table(log_scale):
        chances = torch.full((len(words), _WIDTH), 1e-30).double()
        chances[steps] = usual
        chances[habit if lead == 1 else leading] = (1.5 * noise[2, 0] + log_scale).exp()
        if lead < 1:
            chances[habit, leading] = lead / (1 - lead)
        return chances / chances.sum(0)

    def excess(log_scale):
        chances, state, total = table(log_scale), torch.eye(len(words)).double()[opening], 0
        for _ in range(length):
            state = chances[:, : len(words)] @ state
            total += state[habit].item()
            state[habit] = 0
        return math.log(total / rate)

    return _save(folder, words, table(brentq(excess, -40, 5)), None)


def _save(folder, words, chances, generation_config):
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 1, "head_dim": 32}
    config = LlamaConfig(
        vocab_size=len(words),
        hidden_size=_WIDTH,
        intermediate_size=32,
        eos_token_id=tiny.EOS,
        rms_norm_eps=1e-12,
        max_position_embeddings=4096,
        **sizes,
    )
    model = LlamaForCausalLM(config)
    with torch.no_grad():
        layer = model.model.layers[0]
        layer.self_attn.o_proj.weight.zero_()
        layer.mlp.down_proj.weight.zero_()
        model.model.embed_tokens.weight.copy_(torch.eye(len(words), _WIDTH))
        # The last norm makes a one-hot state this long.
        model.lm_head.weight.copy_(chances.log() / math.sqrt(_WIDTH))
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    if generation_config:
        (folder / "generation_config.json").write_text(json.dumps(generation_config))
    return str(folder)
