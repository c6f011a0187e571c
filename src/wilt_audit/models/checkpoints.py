"""A checkpoint's files: finding, downloading and identifying them."""

import hashlib
import json
import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open

GGUF_ADVICE = (
    "A GGUF file needs a server, such as llama.cpp's or Ollama. Start one, and name the model "
    "openai-api/local/NAME or ollama/NAME."
)
_BLOCKS, _BLOCK = 1024, 4096


class Checkpoint(NamedTuple):
    # A folder, or a name on the Hub.
    source: str
    revision: str | None = None

    def file(self, name: str) -> Path | None:
        """Return one of its files, downloading it if need be, or None if it has none."""
        from transformers.utils.hub import cached_file

        path = cached_file(
            self.source, name, revision=self.revision, _raise_exceptions_for_missing_entries=False
        )
        return Path(path) if path else None

    def read(self, name: str) -> dict[str, Any]:
        """Read one of its JSON files. Return an empty mapping if it has none."""
        file = self.file(name)
        return dict(json.loads(file.read_bytes())) if file else {}

    def pinned(self) -> "Checkpoint":
        """Name it by its commit, or raise `OSError` if it holds no model and no adapter."""
        config = self.file("adapter_config.json") or self.file("config.json")
        if config:
            return Checkpoint(self.source, commit_of(config))
        within = sorted({file.parent for file in Path(self.source).glob("*/*config.json")})
        advice = "Check the name, and your access to it."
        if within:
            advice = f"Name one of the folders within it, such as {within[-1]}."
        elif any(Path(self.source).glob("*.gguf")):
            advice = GGUF_ADVICE
        raise OSError(f"no config.json is there. {advice}")


def download_ahead(checkpoints: Sequence[Checkpoint]) -> threading.Thread:
    """Download weights in the background, one checkpoint at a time so that the first comes soonest.

    Only the download can overlap other work: transformers changes torch's defaults as it loads.
    """

    def download() -> None:
        for checkpoint in checkpoints:
            # The load will meet the same fault, and report it.
            with suppress(OSError, ValueError, KeyError):
                index = checkpoint.file("model.safetensors.index.json")
                shards = json.loads(index.read_bytes())["weight_map"].values() if index else None
                for name in sorted(set(shards or ["model.safetensors"])):
                    checkpoint.file(name)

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
    for pattern in (
        "*.safetensors",
        "*.bin",
        "*config.json",
        "tokenizer.json",
        "*.jinja",
        "chat_template.json",
    ):
        files += Path(folder).glob(pattern)
    return fingerprint(files) if files else ""


def stored_parameters(folder: str) -> int:
    """Count the numbers in a folder's weights, from the files' headers. 0 if it has none."""
    count = 0
    for path in Path(folder).glob("model*.safetensors"):
        # The load will meet the same fault, and report it.
        with suppress(SafetensorError), safe_open(path, "numpy") as file:
            count += sum(math.prod(file.get_slice(key).get_shape()) for key in file.keys())  # noqa: SIM118
    return count
