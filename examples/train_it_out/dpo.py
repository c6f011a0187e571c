"""Trains a LoRA adapter further on a preference export, with TRL's DPO trainer."""

import argparse
import tempfile

from datasets import load_dataset
from peft import AutoPeftModelForCausalLM
from transformers import AutoTokenizer
from trl import DPOConfig, DPOTrainer


def train(adapter, pairs, out, steps=24, learning_rate=3e-4, beta=0.5):
    model = AutoPeftModelForCausalLM.from_pretrained(adapter, is_trainable=True, dtype="float32")
    base = model.peft_config["default"].base_model_name_or_path
    with tempfile.TemporaryDirectory() as scratch:
        config = DPOConfig(
            scratch,
            max_steps=steps,
            per_device_train_batch_size=4,
            learning_rate=learning_rate,
            beta=beta,
            precompute_ref_log_probs=True,
            bf16=False,
            activation_checkpointing=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        trainer = DPOTrainer(
            model,
            args=config,
            train_dataset=load_dataset("json", data_files=str(pairs), cache_dir=scratch)["train"],
            processing_class=AutoTokenizer.from_pretrained(base),
        )
        trainer.train()
    # The trainer has added a frozen copy of the adapter, as its reference.
    model.save_pretrained(out, selected_adapters=["default"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("adapter", "pairs", "out"):
        parser.add_argument(name)
    train(**vars(parser.parse_args()))
