"""Downloads the weights that a run will need later, while it works with the first."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Checkpoint(NamedTuple):
    # A folder, or a name on the Hub.
    source: str
    revision: str | None


def download_ahead(checkpoints: Sequence[Checkpoint]) -> threading.Thread:
    """In order, so that the first has the whole line. A load waits for a file that is on its way.

    Only the download can overlap other work: transformers changes torch's defaults as it loads.
    """
    thread = threading.Thread(target=_download_all, args=[checkpoints], daemon=True)
    thread.start()
    return thread


def _download_all(checkpoints: Sequence[Checkpoint]) -> None:
    for checkpoint in checkpoints:
        # The load will meet the same fault, and report it.
        with suppress(OSError, ValueError, KeyError):
            for name in _weight_files(checkpoint):
                _download(checkpoint, name)


def _weight_files(checkpoint: Checkpoint) -> list[str]:
    index = _download(checkpoint, "model.safetensors.index.json")
    if not index:
        return ["model.safetensors"]
    return sorted(set(json.loads(Path(index).read_bytes())["weight_map"].values()))


def _download(checkpoint: Checkpoint, name: str) -> str | None:
    from transformers.utils.hub import cached_file

    return cached_file(
        checkpoint.source,
        name,
        revision=checkpoint.revision,
        _raise_exceptions_for_missing_entries=False,
    )
