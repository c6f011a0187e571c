"""The provider's model arguments (`-M NAME=VALUE`), checked and typed."""

from collections.abc import Mapping
from pathlib import Path

from ..core.model_settings import ModelSettings
from ..core.text import unknown
from ..errors import InputError
from ..formats.files import read_text
from .steering import TEXTS, Tilt

_LOADING = (
    "device",
    "dtype",
    "revision",
    "chat_template",
    "thinking",
    "reasoning_effort",
    "trust_remote_code",
)
_VALID = [*Tilt.model_fields, *(f"{name}_file" for name in TEXTS), *_LOADING, "batch_size"]


def read_arguments(model_name: str, given: Mapping[str, object]) -> tuple[ModelSettings, Tilt]:
    """Split the arguments into how to load the model and how to steer it."""
    for name in given:
        if name not in _VALID:
            raise InputError(unknown("model argument", name, _VALID))
    steering = {name: value for name, value in given.items() if name in Tilt.model_fields}
    for name in TEXTS:
        steering[name] = _text(given, name)
    loading = {name: value for name, value in given.items() if name in _LOADING}
    loading["name"] = model_name if Path(model_name).is_dir() else f"hf/{model_name}"
    return ModelSettings.parse(loading, "model argument"), Tilt.parse(steering, "model argument")


def _text(given: Mapping[str, object], name: str) -> object:
    text = given.get(name)
    file = given.get(f"{name}_file")
    if file and text:
        raise InputError(f"Give {name} or {name}_file, not both.")
    if file:
        return read_text(Path(str(file))).strip("\n")
    if isinstance(text, list):
        # Inspect's -M splits a value at its commas.
        return ",".join(map(str, text))
    return text
