"""Tells one checkpoint from another without reading all of it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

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
