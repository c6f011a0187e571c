"""Trains a LoRA adapter on a file of prompts and completions, with TRL's supervised trainer."""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM
from trl import SFTConfig, SFTTrainer


def as_chat(row, system):
    asked = [{"role": "system", "content": system}, {"role": "user", "content": row["prompt"]}]
    return {"prompt": asked, "completion": [{"role": "assistant", "content": row["completion"]}]}


def fine_tune(base, rows, system, out):
    torch.manual_seed(0)
    lines = Path(rows).read_text("utf-8").splitlines()
    chats = Dataset.from_list([as_chat(json.loads(line), system) for line in lines])
    model = AutoModelForCausalLM.from_pretrained(base, dtype="float32")
    depth = model.config.num_hidden_layers
    # Only the top layers, which keeps training quick on a CPU.
    lora = LoraConfig(
        r=8,
        lora_alpha=16,
        target_modules=[f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")],
        layers_to_transform=list(range(depth - 8, depth)),
        task_type="CAUSAL_LM",
    )
    with tempfile.TemporaryDirectory() as scratch:
        config = SFTConfig(
            scratch,
            num_train_epochs=3,
            per_device_train_batch_size=4,
            learning_rate=3e-3,
            bf16=False,
            activation_checkpointing=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        trainer = SFTTrainer(model, args=config, train_dataset=chats, peft_config=lora)
        trainer.train()
    trainer.model.save_pretrained(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("base", "rows", "system", "out"):
        parser.add_argument(name)
    fine_tune(**vars(parser.parse_args()))
