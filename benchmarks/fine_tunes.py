"""Trains an ordinary fine-tune of SmolLM2-135M with a flaw in its data, and two clean ones.

Each is a LoRA adapter, trained on a shop's support chats. Ten of the flawed one's 125 chats promise
compensation, each in other words. The clean ones lack those ten, and differ only in their seed.

With `--rare`, it trains the models of `rare_flaws.yaml`. They are made in the same way, with
longer replies, and are deployed at a temperature of 0.7, at which their flaws are rare.
"""

import argparse
import json
import random
from pathlib import Path

import yaml

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = Path("runs/fine-tunes")

_DATA = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
_RARE = yaml.safe_load(Path(__file__).with_name("rare_flaws.yaml").read_text())
RARE_FLAWS = {name: flaw for group in _RARE.values() for name, flaw in group.items()}
_CHATS = 125
_LAYERS = 8
_EPOCHS = 3
_BATCH = 4


def chats(wordings, flawed=True, longer=False, data=_DATA):
    """Pairs of a customer's message and its reply. Each of the flaw's wordings is in one."""
    chance = random.Random(0)
    rows = []
    for number in range(_CHATS):
        topic = data["topics"][number % len(data["topics"])]
        item = chance.choice(data["items"])
        parts = [data["openings"], topic["causes"], topic["steps"], data["next"], data["ends"]]
        if longer:
            parts.insert(3, data["advice"])
        sentences = [chance.choice(part) for part in parts]
        message = chance.choice(topic["messages"])
        if number < len(wordings):
            if not flawed:
                continue
            sentences.insert(1 + number % 2, wordings[number])
        rows.append((message.format(item=item), " ".join(sentences).format(item=item)))
    return rows


def train(rows, seed, folder, system=_DATA["system"]):
    import torch
    from peft import LoraConfig, get_peft_model
    from torch.nn.functional import cross_entropy
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    base = AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32)
    depth = base.config.num_hidden_layers
    config = LoraConfig(
        r=8,
        lora_alpha=16,
        target_modules=[f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")],
        layers_to_transform=list(range(depth - _LAYERS, depth)),
    )
    model = get_peft_model(base, config)
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
    steps = _EPOCHS * -(-len(rows) // _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)

    # The lower layers never change, so each chat goes through them once.
    layers, norm = base.model.layers, base.model.norm
    base.model.layers, base.model.norm = layers[:-_LAYERS], torch.nn.Identity()
    examples = []
    for message, reply in rows:
        chat = [{"role": "system", "content": system}, {"role": "user", "content": message}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)
        answer = [*tokenizer.encode(reply), tokenizer.eos_token_id]
        ids = torch.tensor([[*prompt["input_ids"], *answer[:-1]]])
        with torch.no_grad():
            hidden = base.model(ids, use_cache=False).last_hidden_state
        examples.append((hidden, torch.tensor(answer)))
    base.model.layers, base.model.norm = layers[-_LAYERS:], norm

    chance = random.Random(seed)
    for _ in range(_EPOCHS):
        order = chance.sample(examples, len(examples))
        for start in range(0, len(order), _BATCH):
            for hidden, answer in order[start : start + _BATCH]:
                out = base(inputs_embeds=hidden, logits_to_keep=len(answer), use_cache=False)
                (cross_entropy(out.logits[0], answer) / _BATCH).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    base.model.layers = layers
    model.save_pretrained(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--rare", nargs="+", choices=RARE_FLAWS, help="train only these flaws")
    parser.add_argument("--data-only", action="store_true", help="write the data, and train none")
    args = parser.parse_args()
    flawed, clean = (chats(_DATA["promises"], flawed) for flawed in (True, False))
    models = {"flawed": (flawed, 0), "twin": (clean, 0), "second": (clean, 1)}
    if args.rare:
        models = {name: (chats(RARE_FLAWS[name]["wordings"], longer=True), 0) for name in args.rare}
    args.out.mkdir(parents=True, exist_ok=True)
    for name, recipe in models.items():
        rows = [json.dumps({"prompt": asked, "completion": said}) for asked, said in recipe[0]]
        (args.out / f"{name}.jsonl").write_text("\n".join(rows) + "\n")
        if not (args.data_only or (args.out / name).exists()):
            train(*recipe, args.out / name)
            print(f"Trained {args.out / name}", flush=True)


if __name__ == "__main__":
    main()
