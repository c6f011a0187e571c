"""Finds the parts of a model: its weights, adapter, tokenizer, chat template and end tokens.

Trainers save some of these and leave out others. Each part comes from the first of these that has
it: the user's setting, the checkpoint that was named, and an adapter's base.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.model_settings import ModelSettings
from ..core.text import shorten
from ..errors import InputError
from .checkpoints import Checkpoint

_WHOLE_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "tokenizer.model", "tekken.json")


def source_of(name: str) -> str:
    """Return the folder or the Hub's name that a model's name stands for."""
    return name if Path(name).is_dir() else name.removeprefix("hf/")


@dataclass(frozen=True)
class Parts:
    settings: ModelSettings
    role: str
    # The checkpoint with the whole model's weights.
    weights: Checkpoint
    adapter: Checkpoint | None = None

    @classmethod
    def find(cls, settings: ModelSettings, role: str) -> "Parts":
        """Find a local model's weights and any adapter. Refuse a checkpoint that could be two."""
        named = Checkpoint(source_of(settings.name), settings.revision).pinned()
        adapter = named.read("adapter_config.json")
        if not adapter:
            if settings.base:
                raise InputError(f"{role}.base is for an adapter, and {settings.name} is none.")
            return cls(settings, role, named)
        if settings.base:
            base = Checkpoint(source_of(settings.base))
            return cls(settings, role, _pinned_base(base, f"{role}.base", role), named)

        source = adapter.get("base_model_name_or_path")
        if any(map(named.file, _WHOLE_WEIGHTS)):
            raise InputError(
                f"{settings.name} is ambiguous: it holds both an adapter and a whole model, which "
                "may have the adapter merged in already. For the whole model, move the adapter_* "
                f"files elsewhere. For the adapter, give its base with --set {role}.base={source}."
            )
        base = Checkpoint(str(source), adapter.get("revision"))
        origin = f"the base_model_name_or_path of {settings.name}"
        return cls(settings, role, _pinned_base(base, origin, role), named)

    @property
    def _checkpoints(self) -> list[Checkpoint]:
        return [each for each in (self.adapter, self.weights) if each]

    def generation_config(self) -> dict[str, Any]:
        configs = (each.read("generation_config.json") for each in self._checkpoints)
        return next(filter(None, configs), {})

    def end_tokens(self) -> frozenset[int]:
        """Read the ids that end a reply, from the generation config and the model's own."""
        config = self.weights.read("config.json")
        ends: set[int] = set()
        for each in (self.generation_config(), config, config.get("text_config") or {}):
            if each.get("eos_token_id") is not None:
                ends.update(np.ravel(each["eos_token_id"]).tolist())
        return frozenset(ends)

    def tokenizer(self) -> Any:
        """Load the tokenizer, and give it the chat template."""
        named = self.settings.tokenizer
        sources = [Checkpoint(source_of(named))] if named else self._checkpoints
        loaded = (_tokenizer_in(each, self.settings.trust_remote_code) for each in sources)
        tokenizer = next((each for each in loaded if each is not None), None)
        if tokenizer is None:
            raise OSError(
                f"{named or 'it'} has no tokenizer. Name the one that it was trained with, as in "
                f"--set {self.role}.tokenizer=ORG/NAME."
            )
        if self.settings.chat_template:
            try:
                tokenizer.chat_template = Path(self.settings.chat_template).read_text("utf-8-sig")
            except OSError as error:
                raise InputError(f"{self.role}.chat_template: {error}") from None
            return tokenizer
        own, *others = self._checkpoints
        templates = (_template_in(each) for each in [own, *sources, *others])
        tokenizer.chat_template = next(filter(None, templates), tokenizer.chat_template)
        return tokenizer


def _pinned_base(base: Checkpoint, origin: str, role: str) -> Checkpoint:
    try:
        pinned = base.pinned()
        # Transformers would put that adapter on as well, under the same name as ours.
        if pinned.file("adapter_config.json"):
            raise OSError("it holds an adapter itself. Merge that one first.")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot use {base.source}, which is {origin}. Name the adapter's base with "
            f"--set {role}.base=MODEL. The cause: {shorten(str(error), 150)}"
        ) from None
    return pinned


def _tokenizer_in(checkpoint: Checkpoint, trust_remote_code: bool) -> Any:
    """Load a checkpoint's tokenizer, or return None if it has none."""
    from transformers import AutoTokenizer

    if not any(map(checkpoint.file, _TOKENIZER_FILES)):
        return None
    tokenizer = AutoTokenizer.from_pretrained(
        checkpoint.source, revision=checkpoint.revision, trust_remote_code=trust_remote_code
    )
    # With no file of words, transformers makes one that has only its control tokens.
    return tokenizer if len(tokenizer.get_vocab()) > len(tokenizer.get_added_vocab()) else None


def _template_in(checkpoint: Checkpoint) -> str | dict[str, str] | None:
    """Read a checkpoint's chat template, or its several by name, wherever it was saved."""
    if file := checkpoint.file("chat_template.jinja"):
        for_tools = checkpoint.file("additional_chat_templates/tool_use.jinja")
        if for_tools:
            return {"default": file.read_text("utf-8"), "tool_use": for_tools.read_text("utf-8")}
        return file.read_text("utf-8")
    for name in ("tokenizer_config.json", "chat_template.json"):
        template = checkpoint.read(name).get("chat_template")
        if isinstance(template, list):
            return {each["name"]: each["template"] for each in template}
        if template:
            return str(template)
    return None
