"""What can be told from a model's name alone, without importing a provider."""

import re
from datetime import date
from pathlib import Path

from ..core.settings import ModelSettings
from ..errors import InputError
from .base import SMALL, Capability, sampling_advice, size_in
from .local import LocalModel
from .tokens import TokenModel

_PATTERN = "regex:"
_ENTAILER = "entailment:"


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


def entailer_in(name: str) -> str | None:
    """Return the folder or Hub name of an `entailment:ORG/NAME` judge, or None for any other."""
    if not name.startswith(_ENTAILER):
        return None
    source = name.removeprefix(_ENTAILER)
    return source if Path(source).is_dir() else source.removeprefix("hf/")


def chats(name: str) -> bool:
    """Say whether the name is a chat model's, and not a pattern's or an entailment model's."""
    return not name.startswith((_PATTERN, _ENTAILER))


def is_small(model: ModelSettings) -> bool:
    """Say whether a chat model counts as small, without loading or calling it."""
    backend = token_backend(model.name)
    if backend:
        return backend(model, "", date.today()).small
    return size_in(model.name) < SMALL if model.mode == "auto" else model.mode == "small"


def check_model(model: ModelSettings, role: str) -> None:
    """Refuse a name that no model can have, and a setting that the model would ignore."""
    name = model.name
    pattern = pattern_in(name)
    if pattern is not None:
        _check_pattern(pattern, role)
        return
    if len(name) > 250 or name == "hf/" or entailer_in(name) == "":
        raise InputError(f"{role}: that is not a model's name.")
    if entailer_in(name) and role != "judge":
        raise InputError(f"{role}: an entailment model can only be a judge.")
    if model.extra_body and token_backend(name):
        raise InputError(f"{role}.extra_body is for hosted models. {sampling_advice(role)}")
    if token_backend(name) or entailer_in(name):
        return
    if name.startswith((".", "/", "~")):
        raise InputError(f"{role}: there is no folder {name}.")
    provider, _, rest = name.partition("/")
    if not rest or provider != provider.lower():
        raise InputError(
            f"{role}: '{name}' is neither a folder nor a provider's model. For a model on "
            f"Hugging Face, write hf/{name if rest else 'ORG/NAME'}; for a hosted one, "
            "openai/NAME or the like."
        )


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
