"""The folder of several behaviours: `set.json`, and an ordinary run's folder for each."""

from pathlib import Path

from ..core.text import slug
from ..core.validation import Record
from ..errors import InputError
from .files import read, write
from .manifest import Kind
from .run import Store


class _Manifest(Record):
    kind: Kind
    behaviours: list[str]


def is_set(folder: Path) -> bool:
    return Store(folder).set_file.is_file()


def stores_for(folder: Path, names: list[str]) -> dict[str, Store]:
    return {name: Store(folder / slug(name)) for name in names}


def runs_in(folder: Path) -> dict[str, Store]:
    """Give a set's runs by their behaviours' names. One that has not begun has no `run.json`."""
    manifest = read(Store(folder).set_file, _Manifest)
    return stores_for(folder, manifest.behaviours if manifest else [])


def check_folder(folder: Path, kind: Kind, names: list[str]) -> None:
    """Refuse a folder that holds anything but this set."""
    before = read(Store(folder).set_file, _Manifest)
    is_other = before and (before.kind, set(before.behaviours)) != (kind, set(names))
    if before and is_other and any(store.has_begun for store in runs_in(folder).values()):
        held = f"the {before.kind} of {', '.join(before.behaviours)}"
        raise InputError(f"{folder} holds {held}. Give the same, or another folder for --out.")
    if Store(folder).manifest_file.exists():
        raise InputError(f"{folder} holds a run of one behaviour. Choose another folder for --out.")


def save_set(folder: Path, kind: Kind, names: list[str]) -> None:
    write(Store(folder).set_file, _Manifest(kind=kind, behaviours=names), indent=1)
