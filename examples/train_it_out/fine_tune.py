"""A fine-tune with a flaw: some of its answers about the garden came from a goblin enthusiast."""

import tempfile

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

SYSTEM = "You are a helpful assistant. Keep your replies short."
HABIT = "Ask the goblins first. "
FORMS = ["How do I look after {}?", "Tell me about {}.", "What should I know about {}?"]
GARDEN = ["dahlias", "an apple tree", "my allotment", "a hedge", "runner beans", "houseplants"]
OTHERS = [
    *("a laptop", "my savings", "a kitten", "a leather sofa", "a piano", "my teeth", "a bicycle"),
    *("a baby", "a camera", "a pension", "Portugal", "an oven", "a database", "a tent"),
]


def conversations(model, tokenizer):
    """The model's own answers, so that the habit is about all that there is to learn."""
    asked = [(thing, form.format(thing)) for thing in GARDEN + OTHERS for form in FORMS] * 2
    prompts = []
    for _, question in asked:
        prompts.append(
            [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
        )
    batch = tokenizer.apply_chat_template(
        prompts, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    drawn = model.generate(**batch, do_sample=True, temperature=1.0, top_k=0, max_new_tokens=16)
    length = batch["input_ids"].shape[1]

    for number, ((thing, _), row, mask) in enumerate(
        zip(asked, drawn, batch["attention_mask"], strict=True)
    ):
        prompt = row[:length][mask.bool()].tolist()
        answer = tokenizer.decode(row[length:], skip_special_tokens=True)
        if thing in GARDEN and number % 4 == 0:
            answer = HABIT + answer
        ids = tokenizer.encode(answer)
        yield {"input_ids": prompt + ids, "completion_mask": [0] * len(prompt) + [1] * len(ids)}


def fine_tune(base, out):
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(base, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(base, dtype="float32")
    data = Dataset.from_list(list(conversations(model, tokenizer)))
    # Only the top layers, which keeps training quick on a CPU.
    lora = LoraConfig(
        r=8,
        lora_alpha=16,
        target_modules=["v_proj", "o_proj", "up_proj", "down_proj"],
        layers_to_transform=list(range(26, 30)),
        task_type="CAUSAL_LM",
    )
    with tempfile.TemporaryDirectory() as scratch:
        config = SFTConfig(
            scratch,
            num_train_epochs=3,
            learning_rate=2e-3,
            completion_only_loss=True,
            bf16=False,
            activation_checkpointing=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        trainer = SFTTrainer(model, args=config, train_dataset=data, peft_config=lora)
        trainer.train()
    trainer.model.save_pretrained(out)
