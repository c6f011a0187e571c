"""What can be told from a model's name alone, without importing a provider."""

import re
from collections.abc import Collection
from datetime import date
from pathlib import Path

from ..core.model_settings import CONNECTION, ModelSettings
from ..errors import InputError
from .base import SMALL, Capability, sampling_advice, size_in
from .checkpoints import GGUF_ADVICE
from .local import LocalModel
from .requests import sampling_lacked_by
from .tokens import TokenModel

_PATTERN = "regex:"
_ENTAILER = "entailment:"
_EMBEDDER = "embedding:"
_PLACEMENT = ("device", "dtype")
_DOWNLOAD = ("revision", "trust_remote_code")


def token_backend(name: str) -> type[TokenModel] | None:
    """Return the class that runs this model locally, or None for a hosted or served one."""
    if name.startswith("hf/") or Path(name).is_dir():
        return LocalModel
    return None


def is_served(name: str, role: str) -> bool:
    """Say whether to use vLLM's token API. An auditor, judge or writer needs only its chat API."""
    is_helper = role in ("auditor", "judge", "writer")
    return name.startswith("vllm/") and not is_helper and not token_backend(name)


def capability_of(name: str, role: str = "target") -> Capability:
    """Return the most that the model can give. A probe may show that a server gives less."""
    if is_served(name, role):
        return Capability.LIKELIEST_TOKENS
    backend = token_backend(name)
    return backend.capability if backend else Capability.TEXT


def pattern_in(name: str) -> str | None:
    """Return the pattern of a `regex:PATTERN` judge, or None for a model."""
    return name.removeprefix(_PATTERN) if name.startswith(_PATTERN) else None


def encoder_in(name: str) -> str | None:
    """Return the folder or Hub name of an entailment or embedding model, or None for any other."""
    if not (is_entailer(name) or is_embedder(name)):
        return None
    source = name.partition(":")[2]
    return source if Path(source).is_dir() else source.removeprefix("hf/")


def is_entailer(name: str) -> bool:
    return name.startswith(_ENTAILER)


def is_embedder(name: str) -> bool:
    return name.startswith(_EMBEDDER)


def chats(name: str) -> bool:
    """Say whether the name is a chat model's, and not a pattern's or an encoder's."""
    return not name.startswith((_PATTERN, _ENTAILER, _EMBEDDER))


def is_small(model: ModelSettings) -> bool:
    """Say whether a chat model counts as small, without loading or calling it."""
    backend = token_backend(model.name)
    if backend:
        return backend(model, "", date.today()).small
    return size_in(model.name) < SMALL if model.mode == "auto" else model.mode == "small"


def check_model(model: ModelSettings, role: str) -> None:
    """Refuse a name that no model can have."""
    name = model.name
    pattern = pattern_in(name)
    if pattern is not None:
        _check_pattern(pattern, role)
        return
    if len(name) > 250 or name == "hf/" or encoder_in(name) == "":
        raise InputError(f"{role}: that is not a model's name.")
    if encoder_in(name) and role != "judge":
        raise InputError(f"{role}: an {name.partition(':')[0]} model can only be a judge.")
    is_file = Path(name).is_file()
    provider, _, rest = name.partition("/")
    is_hosted = rest and provider.islower() and provider != "hf" and not is_file
    if name.lower().endswith((".gguf", "-gguf")) and not is_hosted:
        raise InputError(f"{role}: {GGUF_ADVICE}")
    if token_backend(name) or encoder_in(name):
        return
    if is_file:
        raise InputError(f"{role}: {name} is a file. Name the folder that holds the model.")
    if name.startswith((".", "/", "~")):
        raise InputError(f"{role}: there is no folder {name}.")
    if not rest or provider != provider.lower():
        raise InputError(
            f"{role}: '{name}' is neither a folder nor a provider's model. For a model on "
            f"Hugging Face, write hf/{name if rest else 'ORG/NAME'}; for a hosted one, "
            "openai/NAME or the like."
        )


def check_settings_apply(name: str, role: str, given: Collection[str]) -> None:
    """Refuse any of the `given` settings that this kind of model would ignore."""
    every = set(ModelSettings.model_fields)
    if pattern_in(name) is not None:
        kind, unused = "a pattern", every - {"name"}
    elif encoder_in(name):
        kind, unused = (
            f"an {name.partition(':')[0]} model",
            every - {"name", *_PLACEMENT, *_DOWNLOAD},
        )
    elif token_backend(name):
        kind, unused = "a local model", set(CONNECTION)
    elif is_served(name, role):
        kind, unused = "a served model", {"base", *_PLACEMENT}
    else:
        kind = "a hosted model"
        unused = {"base", "tokenizer", "chat_template", *_PLACEMENT, *_DOWNLOAD}
        for key in sorted(sampling_lacked_by(name).intersection(given)):
            raise InputError(f"{role}.{key}: {name}'s API has no such setting. Remove it.")
    for key in sorted(unused.intersection(given)):
        advice = sampling_advice(role) if key == "extra_body" else "Remove it."
        raise InputError(f"{role}.{key} does nothing for {name}, which is {kind}. {advice}")


def _check_pattern(pattern: str, role: str) -> None:
    if role != "judge":
        raise InputError(f"{role}: a pattern can only be a judge.")
    invalid = f"judge: '{_PATTERN}{pattern}' is not a valid pattern"
    if not pattern:
        raise InputError(f"{invalid}: it is empty")
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"{invalid}: {error}") from None
