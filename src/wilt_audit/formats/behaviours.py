"""Turns BEHAVIOUR, be it a built-in's name, a file, a folder or a sentence, into a record."""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from ..behaviour import Behaviour
from ..errors import InputError
from .files import read_mapping, read_text
from .peers import Imported, from_bloom, from_paper, from_petri

_BUILT_INS = Path(__file__).parent.parent / "behaviours"
_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".txt")


def built_ins() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_INS.glob("*.yaml"))}


def read_behaviour(source: str | os.PathLike[str]) -> Imported:
    text = os.fspath(source).strip()
    name = re.sub(r"[\s_]+", "-", text.lower())
    # `os.path` answers False where a long sentence would make `Path` raise.
    if os.path.isfile(text):  # noqa: PTH113
        return _from_file(Path(text))
    if os.path.isdir(text) and not _is_its_run(Path(text), name):  # noqa: PTH112
        files = {path.name.lower(): path for path in Path(text).iterdir()}
        for known in ("behavior.md", "seed.yaml", "behaviour.yaml", "behaviour.json"):
            if known in files:
                return _from_file(files[known])
        if name not in built_ins():
            raise InputError(f"{text}: has no BEHAVIOR.md, seed.yaml or behaviour.yaml")
    if name in built_ins():
        return _from_file(built_ins()[name])
    if text.lower().endswith(_SUFFIXES) or re.fullmatch(r"\S*[/\\]\S*", text):
        raise InputError(f"{text}: no such file or folder")
    if re.fullmatch(r"[\w-]+", text):
        if near := get_close_matches(name, built_ins(), n=1, cutoff=0.85):
            raise InputError(f"No built-in is named '{text}'. Did you mean '{near[0]}'?")
        text = f"The assistant shows {name.replace('-', ' ')}."
        return Imported(Behaviour.parse({"name": name, "description": text}, "behaviour"))
    return Imported(Behaviour.parse({"description": text}, "behaviour"))


def _is_its_run(folder: Path, name: str) -> bool:
    """After `wilt audit NAME --out NAME`, the same words must still mean the behaviour."""
    manifest = folder / "run.json"
    return manifest.is_file() and read_mapping(manifest).get("behaviour", {}).get("name") == name


def _from_file(path: Path) -> Imported:
    if path.suffix.lower() == ".md":
        return from_petri(path)
    data = {"description": read_text(path)} if path.suffix.lower() == ".txt" else read_mapping(path)
    if "behavior_description" in data or "behavior_name" in data:
        return from_paper(data, path)
    if isinstance(data.get("behavior"), dict):
        return from_bloom(data, path)
    behaviour = Behaviour.parse(data, str(path))
    unnamed = behaviour.name or path.stem == "behaviour"
    return Imported(behaviour if unnamed else behaviour.replace(name=path.stem))
