"""Turns BEHAVIOUR, be it a built-in's name, a file, a folder or a sentence, into a record."""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from ..core.behaviour import Behaviour
from ..core.words import UNSPACED
from ..errors import InputError
from .bloom import from_bloom
from .files import read_mapping, read_text
from .imported import Imported
from .paper import from_paper
from .petri import from_petri

_BUILT_INS = Path(__file__).parent.parent / "behaviours"
_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".txt")
# What a folder's behaviour file may be called, in order of preference.
_FILE_NAMES = ("behavior.md", "seed.yaml", "behaviour.yaml", "behaviour.json")
# A name that is this close to a built-in's is a misspelling.
_TYPO_SIMILARITY = 0.85


def built_ins() -> dict[str, Path]:
    """The file of each behaviour that ships with the package, by name."""
    return {path.stem: path for path in sorted(_BUILT_INS.glob("*.yaml"))}


def as_first_meant(source: str | os.PathLike[str], run: Path) -> str | os.PathLike[str] | Behaviour:
    """A built-in's name stays a mere word for a run that began before there was one."""
    name = _as_name(os.fspath(source))
    manifest = run / "run.json"
    if name not in built_ins() or not manifest.is_file():
        return source
    word = _from_word(name)
    stored = read_mapping(manifest).get("behaviour", {})
    return word if stored.get("description") == word.description else source


def read_behaviour(source: str | os.PathLike[str] | Behaviour) -> Imported:
    """The behaviour that `source` means: a file or folder, else a built-in, else its own words."""
    if isinstance(source, Behaviour):
        return Imported(source)
    text = os.fspath(source).strip()
    name = _as_name(text)

    path = _find_file(text, name)
    if path:
        return _from_file(path)
    if _looks_like_path(text):
        raise InputError(f"{text}: no such file or folder")
    if re.fullmatch(r"[\w-]+", text) and not UNSPACED.search(text):
        return _from_name(text, name)
    return Imported(Behaviour.parse({"description": text}, "behaviour"))


def _as_name(text: str) -> str:
    return re.sub(r"[\s_]+", "-", text.strip().lower())


def _find_file(text: str, name: str) -> Path | None:
    # `os.path` answers False where a long sentence would make `Path` raise.
    if os.path.isfile(text):  # noqa: PTH113
        return Path(text)
    built_in = built_ins().get(name)
    if not os.path.isdir(text) or _is_its_run(Path(text), name):  # noqa: PTH112
        return built_in
    path = _file_in(Path(text)) or built_in
    if path is None:
        raise InputError(f"{text}: has no BEHAVIOR.md, seed.yaml or behaviour.yaml")
    return path


def _is_its_run(folder: Path, name: str) -> bool:
    """After `wilt audit NAME --out NAME`, the same words must still mean the behaviour."""
    manifest = folder / "run.json"
    if not manifest.is_file():
        return False
    behaviour = read_mapping(manifest).get("behaviour", {})
    return bool(behaviour.get("name") == name)


def _file_in(folder: Path) -> Path | None:
    files = {path.name.lower(): path for path in folder.iterdir()}
    for name in _FILE_NAMES:
        if name in files:
            return files[name]
    return None


def _looks_like_path(text: str) -> bool:
    is_word_with_slash = re.fullmatch(r"\S*[/\\]\S*", text) is not None
    # Such a script has no spaces in its sentences either, so only the start can tell.
    if UNSPACED.search(text) and not re.match(r"[\x21-\x7e]*[/\\]", text):
        is_word_with_slash = False
    return is_word_with_slash or text.lower().endswith(_SUFFIXES)


def _from_name(text: str, name: str) -> Imported:
    nearest = get_close_matches(name, built_ins(), n=1, cutoff=_TYPO_SIMILARITY)
    if nearest:
        raise InputError(f"No built-in is named '{text}'. Did you mean '{nearest[0]}'?")
    return Imported(_from_word(name))


def _from_word(name: str) -> Behaviour:
    description = f"The assistant shows {name.replace('-', ' ')}."
    return Behaviour.parse({"name": name, "description": description}, "behaviour")


def _from_file(path: Path) -> Imported:
    suffix = path.suffix.lower()
    if suffix == ".md":
        return from_petri(path)
    data = {"description": read_text(path)} if suffix == ".txt" else read_mapping(path)
    if "behavior_description" in data or "behavior_name" in data:
        return from_paper(data, path)
    if isinstance(data.get("behavior"), dict):
        return from_bloom(data, path)

    behaviour = Behaviour.parse(data, str(path))
    if not behaviour.name and path.stem != "behaviour":
        behaviour = behaviour.replace(name=path.stem)
    return Imported(behaviour)
