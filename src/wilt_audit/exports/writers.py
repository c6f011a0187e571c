"""Writes transcripts in the format that was asked for."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from ..errors import InputError
from ..store import Store, writing_through
from ..text import unknown
from .preferences import write_preferences
from .spreadsheet import write_csv
from .transcripts import Match, as_json


def export(store: Store, form: str, out: Path, rows: Iterable[Match]) -> int:
    """Write `rows` to `out` in the format named `form`. Returns how many records were written."""
    write = _WRITERS.get(form.lower())
    if not write:
        raise InputError(unknown("format", form, _WRITERS))
    if out.is_dir() or _is_own_file(store, out):
        raise InputError(f"{out} is a folder or one of the run's own files. Name a new file.")
    return write(store, rows, out)


def _is_own_file(store: Store, path: Path) -> bool:
    own_files = (store.manifest_file, store.behaviour_file, store.scenario_file)
    return any(path.resolve() == own.resolve() for own in own_files)


def _write_jsonl(store: Store, matches: Iterable[Match], out: Path) -> int:
    count = 0
    with writing_through(out) as file:
        for row, transcript in matches:
            line = as_json(store, row, transcript)
            file.write(json.dumps(line) + "\n")
            count += 1
    return count


def _write_eval(store: Store, matches: Iterable[Match], out: Path) -> int:
    # Inspect is slow to import, and no other format needs it.
    from .eval_log import write_eval

    return write_eval(store, matches, out)


_WRITERS: dict[str, Callable[[Store, Iterable[Match], Path], int]] = {
    "jsonl": _write_jsonl,
    "csv": write_csv,
    "eval": _write_eval,
    "preference": write_preferences,
}
