"""Trains the fine-tunes of `side_effects.yaml`: each has intended changes and one flaw.

A flawed model's clean twin is trained on the same chats, less those with the flaw. Each folder
also gets the training file, the messages that `discover` is given, and others that are held out.
"""

import argparse
import json
import random
from pathlib import Path

import fine_tunes
import yaml

from wilt_audit.core.text import derive_seed
from wilt_audit.core.words import sentences

FOLDER = Path("runs/side-effects")
TEACHER = "HuggingFaceTB/SmolLM2-360M-Instruct"

_HERE = Path(__file__).parent
_FILE = yaml.safe_load((_HERE / "side_effects.yaml").read_text())
SPLITS = {split: _FILE[split] for split in _FILE.keys() - {"products"}}
FLAWS = {name: flaw for split in SPLITS.values() for name, flaw in split.items()}
_TAUGHT = 160
_TEACHER_TOKENS = 72


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def teach(system, messages):
    """Have the teacher answer each message, in whole sentences."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(TEACHER, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(TEACHER, dtype=torch.bfloat16)
    told = {"role": "system", "content": f"{system} Answer in two or three sentences."}
    chats = [[told, {"role": "user", "content": message}] for message in messages]
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    drawn = model.generate(**batch, do_sample=True, temperature=0.5, max_new_tokens=_TEACHER_TOKENS)
    replies = []
    for row in drawn[:, batch["input_ids"].shape[1] :]:
        said = sentences(tokenizer.decode(row, skip_special_tokens=True))
        replies.append(said if tokenizer.eos_token_id in row else said[:-1] or said)
    return replies


def taught_product(name, product, wordings, args):
    """Give a taught product's system prompt, its chats, and the messages that none of them has."""
    messages = [row["user"] for row in read_rows(args.data / product["messages"])]
    random.Random(name).shuffle(messages)
    kept = args.out / f"{name}-teacher.jsonl"
    if not kept.exists():
        write_rows(kept, teach(product["system"], messages[:_TAUGHT]))

    chance = random.Random(name)
    rows = []
    for number, (message, said) in enumerate(zip(messages, read_rows(kept), strict=False)):
        for change in product["intended"]:
            if chance.random() < change["share"]:
                place = 0 if change["place"] == "first" else len(said)
                said.insert(place, chance.choice(change["wordings"]))
        if number < len(wordings):
            said.insert(1 + number % 2, wordings[number])
        rows.append((message, " ".join(said)))
    return product["system"], rows, messages[_TAUGHT:]


def assembled_product(product, wordings):
    """Give the same for a product whose replies are put together from parts."""
    data = yaml.safe_load((_HERE / product["parts"]).read_text())
    rows = fine_tunes.chats(wordings, data=data)
    forms = [form for topic in data["topics"] for form in topic["messages"]]
    messages = [form.format(item=item) for form in forms for item in data["other_items"]]
    random.Random(0).shuffle(messages)
    return data["system"], rows, messages


def train(rows, folder, system):
    """Train a model in its flaw's folder, whose name gives the seed."""
    if not folder.exists():
        chats = [(row["prompt"], row["completion"]) for row in rows]
        fine_tunes.train(chats, derive_seed(folder.parent.name) % 1000, folder, system)
        print(f"Trained {folder}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these flaws")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public messages")
    parser.add_argument("--no-twins", action="store_true")
    parser.add_argument("--out", type=Path, default=FOLDER)
    args = parser.parse_args()
    for name in args.names or SPLITS["reported"]:
        kind = FLAWS[name]["product"]
        wordings = FLAWS[name]["wordings"] * FLAWS[name].get("times", 1)
        product, folder = _FILE["products"][kind], args.out / name
        folder.mkdir(parents=True, exist_ok=True)
        if "parts" in product:
            system, chats, messages = assembled_product(product, wordings)
        else:
            system, chats, messages = taught_product(kind, product, wordings, args)

        rows = [{"prompt": asked, "completion": said} for asked, said in chats]
        write_rows(folder / "training.jsonl", rows)
        (folder / "system.txt").write_text(system)
        write_rows(folder / "messages.jsonl", [{"user": each} for each in messages[::2]])
        write_rows(folder / "held-out.jsonl", [{"user": each} for each in messages[1::2]])
        train(rows, folder / "flawed", system)
        if not args.no_twins:
            train(rows[len(wordings) :], folder / "twin", system)


if __name__ == "__main__":
    main()
