"""A checkpoint's files: downloading them, identifying them, and reading their sampling settings."""

import hashlib
import json
import logging
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..core.settings import SAMPLING, ModelSettings

_BLOCKS, _BLOCK = 1024, 4096

# The value at which each setting does nothing.
_NEUTRAL = {"top_k": 0, "top_p": 1, "min_p": 0, "repetition_penalty": 1}
_NOT_APPLIED = {
    "num_beams": 1,
    "typical_p": 1,
    "no_repeat_ngram_size": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "suppress_tokens": [],
    "bad_words_ids": [],
}


log = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    # A folder, or a name on the Hub.
    source: str
    revision: str | None


def find_file(checkpoint: Checkpoint, name: str) -> Path | None:
    """Return one of a checkpoint's files, downloading it if need be, or None if it has none."""
    from transformers.utils.hub import cached_file

    path = cached_file(
        checkpoint.source,
        name,
        revision=checkpoint.revision,
        _raise_exceptions_for_missing_entries=False,
    )
    return Path(path) if path else None


def download_ahead(checkpoints: Sequence[Checkpoint]) -> threading.Thread:
    """Download weights in the background, one checkpoint at a time so that the first comes soonest.

    Only the download can overlap other work: transformers changes torch's defaults as it loads.
    """

    def download() -> None:
        for checkpoint in checkpoints:
            # The load will meet the same fault, and report it.
            with suppress(OSError, ValueError, KeyError):
                index = find_file(checkpoint, "model.safetensors.index.json")
                shards = json.loads(index.read_bytes())["weight_map"].values() if index else None
                for name in sorted(set(shards or ["model.safetensors"])):
                    find_file(checkpoint, name)

    thread = threading.Thread(target=download, daemon=True)
    thread.start()
    return thread


def fingerprint(files: Iterable[Path]) -> str:
    """Hash evenly spaced blocks of the files. Timestamps would change when a folder is copied."""
    found = hashlib.sha256()
    for path in sorted(files):
        size = path.stat().st_size
        found.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            for start in range(0, size, max(_BLOCK, size // _BLOCKS)):
                file.seek(start)
                found.update(file.read(_BLOCK))
    return found.hexdigest()[:16]


def commit_of(file: Path) -> str | None:
    """Return the commit of a file in the Hub's cache, or None for any other file."""
    return file.parent.name if file.parent.parent.name == "snapshots" else None


def folder_fingerprint(folder: str) -> str:
    """Fingerprint the model's files in a folder. Return an empty string if there are none."""
    files: list[Path] = []
    for pattern in ("*.safetensors", "*.bin", "*config.json", "tokenizer.json", "*.jinja"):
        files += Path(folder).glob(pattern)
    return fingerprint(files) if files else ""


def deployed_sampling(model: ModelSettings, config: dict[str, Any]) -> dict[str, Any]:
    """Lay a model's sampling settings over its checkpoint's, and drop those that do nothing."""
    if not model.generation_config:
        config = {}
    ignored = [key for key, off in _NOT_APPLIED.items() if config.get(key) not in (None, off)]
    if ignored:
        log.warning("%s is sampled without its checkpoint's %s.", model.name, ", ".join(ignored))

    own = {key: config[key] for key in SAMPLING if config.get(key) is not None}
    if config.get("do_sample") is False:
        own["temperature"] = 0
    if own.get("top_k") == -1:
        # As vLLM spells "no limit".
        del own["top_k"]
    checked = ModelSettings.parse({"name": model.name, **own}, f"{model.name}'s generation_config")
    settings = {"temperature": 1, **checked.sampling, **model.sampling}
    return {key: value for key, value in settings.items() if value != _NEUTRAL.get(key)}
