"""Writes transcripts in the format that was asked for."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..core.text import unknown
from ..errors import InputError
from ..store.files import writing_through
from ..store.run import Store
from ..store.sets import is_set
from ..sweeps.study import is_sweep
from . import training
from .spreadsheet import write_csv
from .transcripts import Match, as_json

# The formats that have a line of JSON for each record.
_LINES: dict[str, Callable[[Iterable[Match]], Iterable[training.Line]]] = {
    "jsonl": partial(map, as_json),
    "preference": training.preferences,
    "supervised": training.supervised,
    "labelled": training.labelled,
    "scenarios": training.scenarios,
}


def export(folder: Path, form: str, out: Path, matches: Iterable[Match]) -> int:
    """Write `matches` to `out` in the format named `form`. Returns how many records that made."""
    form, known = form.lower(), [*_LINES, "csv", "eval"]
    if form not in known:
        raise InputError(unknown("format", form, known))
    is_record = (
        out.suffix in (".json", ".yaml", ".html", ".sqlite", ".xml", ".md")
        or out.name.endswith("scenarios.jsonl")
        or out.parent.name in ("habits", "plots")
    )
    is_inside = out.resolve().is_relative_to(folder.resolve())
    if out.is_dir() or (is_inside and out.exists() and is_record):
        raise InputError(f"{out} is a folder or one of the run's own files. Name a new file.")
    if form == "csv":
        return write_csv(matches, out)
    if form == "eval":
        # Inspect is slow to import, and no other format needs it.
        from .eval_log import write_eval

        if is_sweep(folder):
            raise InputError("An Inspect log is of one target. Export one of the sweep's cells.")
        if is_set(folder):
            raise InputError("An Inspect log is of one behaviour. Export that one's folder.")
        return write_eval(Store(folder), matches, out)

    count = 0
    with writing_through(out) as file:
        for line in _LINES[form](matches):
            file.write(json.dumps(line) + "\n")
            count += 1
    return count
