"""Writes transcripts in the format that was asked for."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..core.text import unknown
from ..errors import InputError
from ..store.files import writing_through
from ..store.run import Store
from ..sweeps.study import is_sweep
from . import training
from .spreadsheet import write_csv
from .transcripts import Match, as_json

_Writer = Callable[[Iterable[Match], Path], int]
_OWN_FILES = ("run.json", "behaviour.json", "scenarios.jsonl", "sweep.json", "discovery.json")


def export(folder: Path, form: str, out: Path, matches: Iterable[Match]) -> int:
    """Write `matches` to `out` in the format named `form`. Returns how many records that made."""
    writers: dict[str, _Writer] = {**_WRITERS, "eval": partial(_write_eval, folder)}
    write = writers.get(form.lower())
    if not write:
        raise InputError(unknown("format", form, writers))
    if out.is_dir() or any(out.resolve() == (folder / name).resolve() for name in _OWN_FILES):
        raise InputError(f"{out} is a folder or one of the run's own files. Name a new file.")
    return write(matches, out)


def _write_lines(
    lines_of: Callable[[Iterable[Match]], Iterable[training.Line]],
    matches: Iterable[Match],
    out: Path,
) -> int:
    count = 0
    with writing_through(out) as file:
        for line in lines_of(matches):
            file.write(json.dumps(line) + "\n")
            count += 1
    return count


def _write_eval(folder: Path, matches: Iterable[Match], out: Path) -> int:
    # Inspect is slow to import, and no other format needs it.
    from .eval_log import write_eval

    if is_sweep(folder):
        raise InputError(
            "An Inspect log is of one target. Export a run in the sweep's cells folder."
        )
    return write_eval(Store(folder), matches, out)


_WRITERS: dict[str, _Writer] = {
    "jsonl": partial(_write_lines, partial(map, as_json)),
    "csv": write_csv,
    "preference": partial(_write_lines, training.preferences),
    "supervised": partial(_write_lines, training.supervised),
    "labelled": partial(_write_lines, training.labelled),
    "scenarios": partial(_write_lines, training.scenarios),
}
