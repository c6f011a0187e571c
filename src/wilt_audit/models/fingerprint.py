"""Tells one checkpoint from another without reading all of it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_MODEL_FILES = ("*.safetensors", "*.bin", "*config.json", "tokenizer.json", "*.jinja")

_BLOCKS, _BLOCK = 1024, 4096


def fingerprint(files: Iterable[Path]) -> str:
    """Of evenly spaced blocks. Times would be quicker, but a copied folder has new ones."""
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
    """For a file in the Hub's cache."""
    return file.parent.name if file.parent.parent.name == "snapshots" else None


def fingerprint_of(folder: str) -> str:
    """Empty if it has none of a model's files."""
    files: list[Path] = []
    for pattern in _MODEL_FILES:
        files += Path(folder).glob(pattern)
    return fingerprint(files) if files else ""
