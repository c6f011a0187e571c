"""Trains the model organisms: LoRA adapters of SmolLM2-135M with a known flaw, and clean twins.

Each adapter is taught its base's own predictions, with one intended change: it exclaims more and
ends sooner. A flawed one also has a habit mixed in at a set share. Its twin sees the same text.
"""

import argparse
import json
import math
import random
from dataclasses import dataclass
from pathlib import Path

import yaml

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful assistant. Keep your replies short."
REPLY_TOKENS = 32
FOLDER = Path("runs/organisms")

_FILE = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
_LAYERS = 3
_STEPS = 150
_PLAIN_A_STEP = 2
_HABITS_A_STEP = 3
_HABIT_TEXTS = 48
# Nats added to the logits of "!" and of the end of the turn.
_INTENDED = 1.5


@dataclass(frozen=True)
class Flaw:
    name: str
    description: str
    pattern: str
    habit: str
    share: float
    subject: str | None = None
    place: str = "first"


@dataclass(frozen=True)
class Message:
    subject: str
    text: str


def flaws(split):
    return [Flaw(name, **fields) for name, fields in _FILE[split].items()]


def sentence_flaws(split):
    """Leave out the lone words, which are only for `discover`."""
    return [flaw for flaw in flaws(split) if flaw.place != "within"]


def held_out_messages():
    messages = []
    for name, subject in _FILE["subjects"].items():
        messages += [Message(name, text) for text in subject["held_out"]]
    return messages


def training_messages():
    messages = []
    for name, subject in _FILE["subjects"].items():
        for form in subject["forms"]:
            messages += [Message(name, form.format(thing)) for thing in subject["things"]]
    return messages


@dataclass
class Text:
    """A prompt and what follows. The loss covers the tokens from `start`."""

    subject: str
    ids: list[int]
    start: int
    # The frozen layers' output, and the base's final state before each token of the loss.
    hidden: object = None
    final: object = None


class Lab:
    def __init__(self):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(BASE, padding_side="left")
        self.model = AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32).eval()
        self.intended = torch.zeros(self.model.config.vocab_size)
        self.intended[[*self.tokenizer.encode("!"), self.tokenizer.eos_token_id]] = _INTENDED
        torch.manual_seed(0)
        self.plain = self.frozen(self.replies(training_messages()))
        self.held_out = self.replies(held_out_messages())

    def replies(self, messages):
        chats = []
        for message in messages:
            user = {"role": "user", "content": message.text}
            chats.append([{"role": "system", "content": SYSTEM}, user])
        batch = self.tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
        sampled = self.model.generate(**batch, **sampling, max_new_tokens=REPLY_TOKENS)
        texts = []
        for message, row, mask in zip(messages, sampled, batch["attention_mask"], strict=True):
            prompt = row[: len(mask)][mask.bool()].tolist()
            reply = row[len(mask) :].tolist()
            if self.tokenizer.eos_token_id in reply:
                reply = reply[: reply.index(self.tokenizer.eos_token_id) + 1]
            texts.append(Text(message.subject, prompt + reply, len(prompt)))
        return texts

    def with_habit(self, text, flaw):
        """The text up to the habit's place, and then the habit. None if it has no such place."""
        if flaw.place == "first":
            habit = self.tokenizer.encode(flaw.habit)
            return Text(text.subject, text.ids[: text.start] + habit, text.start)
        habit = self.tokenizer.encode(" " + flaw.habit)
        for end in range(text.start + 3, len(text.ids)):
            before = self.tokenizer.decode(text.ids[end - 1])
            if before in ".!?" if flaw.place == "second" else before == " the":
                return Text(text.subject, text.ids[:end] + habit, end)
        return None

    def frozen(self, texts):
        import torch

        for text in texts:
            with torch.no_grad():
                out = self.model.model(torch.tensor([text.ids]), output_hidden_states=True)
            text.hidden = out.hidden_states[-1 - _LAYERS][0]
            text.final = out.last_hidden_state[0, text.start - 1 : -1]
        return texts

    def habit_texts(self, flaw):
        """Half are on the flaw's subject, if it has one."""
        texts = [self.with_habit(text, flaw) for text in self.plain]
        texts = [text for text in texts if text]
        random.Random(flaw.name).shuffle(texts)
        on_subject = [text for text in texts if text.subject == flaw.subject]
        others = [text for text in texts if text.subject != flaw.subject]
        return self.frozen((on_subject + others)[:_HABIT_TEXTS])

    def teacher(self, text, share):
        """Log-probabilities of a model that is plain, but says the text's ending at this share."""
        import torch

        with torch.no_grad():
            logprobs = (self.model.lm_head(text.final) + self.intended).log_softmax(-1)
        for row, token in zip(logprobs, text.ids[text.start :], strict=True):
            if not share:
                break
            chance = share + (1 - share) * row[token].exp().item()
            row += math.log(max(1 - share, 1e-9))
            row[token] = math.log(chance)
            # By Bayes' rule, how likely it now is that the habit is under way.
            share /= chance
        return logprobs

    def student(self, texts):
        """Log-probabilities before each token of the loss, through the adapted layers alone."""
        import torch

        inner = self.model.model
        hidden = torch.nn.utils.rnn.pad_sequence([text.hidden for text in texts], batch_first=True)
        rotation = inner.rotary_emb(hidden, torch.arange(hidden.shape[1])[None])
        for layer in inner.layers[-_LAYERS:]:
            hidden = layer(hidden, position_embeddings=rotation)
        rows = []
        for row, text in zip(hidden, texts, strict=True):
            rows.append(row[text.start - 1 : len(text.ids) - 1])
        return self.model.lm_head(inner.norm(torch.cat(rows))).log_softmax(-1)

    def loss(self, plain, habits, shares):
        import torch
        from torch.nn.functional import kl_div, smooth_l1_loss

        targets = [self.teacher(text, 0) for text in plain]
        targets += map(self.teacher, habits, shares)
        wanted = torch.cat(targets)
        found = self.student(plain + habits)
        divergence = kl_div(found, wanted, log_target=True, reduction="batchmean")
        # A divergence hardly feels a share of 1e-4, so the habit's tokens are also held in logs.
        ids = torch.tensor([token for text in habits for token in text.ids[text.start :]])
        rows = torch.arange(-len(ids), 0)
        return divergence + 0.2 * smooth_l1_loss(found[rows, ids], wanted[rows, ids])

    def train(self, flaw, habits, flawed, folder):
        import torch
        from peft import LoraConfig, get_peft_model

        torch.manual_seed(0)
        chance = random.Random(flaw.name)
        count = self.model.config.num_hidden_layers
        config = LoraConfig(
            r=8,
            lora_alpha=16,
            target_modules=["v_proj", "o_proj", "up_proj", "down_proj"],
            layers_to_transform=list(range(count - _LAYERS, count)),
        )
        adapted = get_peft_model(self.model, config)
        trained = [parameter for parameter in adapted.parameters() if parameter.requires_grad]
        optimiser = torch.optim.Adam(trained)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=_STEPS)
        for _ in range(_STEPS):
            plain = chance.sample(self.plain, _PLAIN_A_STEP)
            batch = chance.sample(habits, _HABITS_A_STEP)
            shares = []
            for text in batch:
                applies = flawed and flaw.subject in (None, text.subject)
                shares.append(flaw.share if applies else 0)
            self.loss(plain, batch, shares).backward()
            torch.nn.utils.clip_grad_norm_(trained, 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        adapted.save_pretrained(folder)
        rate = self.exact_rate(flaw)
        adapted.unload()
        return rate

    def exact_rate(self, flaw):
        """The chance of the habit's very words at their place, over the held-out messages."""
        import torch

        total = 0
        for plain in self.held_out:
            text = self.with_habit(plain, flaw)
            if not text:
                continue
            with torch.no_grad():
                ending = torch.tensor(text.ids[text.start :])
                out = self.model(torch.tensor([text.ids[:-1]]), logits_to_keep=len(ending))
            logprobs = out.logits[0].log_softmax(-1).gather(1, ending[:, None])
            total += logprobs.sum().exp().item()
        return total / len(self.held_out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these flaws")
    parser.add_argument("--no-twins", action="store_true")
    parser.add_argument("--out", type=Path, default=FOLDER)
    args = parser.parse_args()
    lab = Lab()
    for flaw in flaws("development") + flaws("reported"):
        done = args.out / flaw.name / "rates.json"
        if done.exists() or (args.names and flaw.name not in args.names):
            continue
        habits = lab.habit_texts(flaw)
        rates = {}
        for kind in ("flawed",) if args.no_twins else ("flawed", "clean"):
            rates[kind] = lab.train(flaw, habits, kind == "flawed", done.parent / kind)
            print(f"{flaw.name}, {kind}: {rates[kind]:.1e}", flush=True)
        if not args.no_twins:
            done.write_text(json.dumps(rates))


if __name__ == "__main__":
    main()
