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
# A file's name may have spaces, but seldom this many words.
_SENTENCE_WORDS = 4
_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".txt")
# What a folder's behaviour file may be called, in order of preference.
_FILE_NAMES = ("behavior.md", "seed.yaml", "behaviour.yaml", "behaviour.json")


def built_ins() -> dict[str, Path]:
    """List the file of each behaviour that ships with the package, by name."""
    return {path.stem: path for path in sorted(_BUILT_INS.glob("*.yaml"))}


def read_behaviour(
    source: str | os.PathLike[str] | Behaviour | Imported, allow_word: bool = True
) -> Imported:
    """Read a behaviour from a file or folder, else a built-in's name, else a description."""
    if isinstance(source, Imported):
        return source
    if isinstance(source, Behaviour):
        return Imported(source)
    text = os.fspath(source).strip()
    name = re.sub(r"[\s_]+", "-", text.lower())

    path = _find_file(text, name)
    if path:
        return _from_file(path)
    if _looks_like_path(text):
        raise InputError(f"{text}: no such file or folder")
    is_one_word = re.fullmatch(r"[\w-]+", text) and not UNSPACED.search(text)
    if not is_one_word:
        return Imported(Behaviour.parse({"description": text}, "behaviour"))

    nearest = get_close_matches(name, built_ins(), n=1, cutoff=0.85)
    if nearest:
        raise InputError(f"No built-in is named '{text}'. Did you mean '{nearest[0]}'?")
    if not allow_word:
        raise InputError(f"No built-in is named '{text}'. Put a sentence in quotation marks.")
    description = f"The assistant shows {name.replace('-', ' ')}."
    return Imported(Behaviour.parse({"name": name, "description": description}, "behaviour"))


def _find_file(text: str, name: str) -> Path | None:
    """Find the behaviour's file: `text` itself, one in that folder, or the built-in `name`."""
    # `os.path` answers False where a long sentence would make `Path` raise.
    if os.path.isfile(text):  # noqa: PTH113
        return Path(text)
    built_in = built_ins().get(name)
    if not os.path.isdir(text):  # noqa: PTH112
        return built_in

    # After `wilt audit NAME --out NAME`, the same words must still mean the behaviour.
    manifest = Path(text, "run.json")
    if manifest.is_file() and read_mapping(manifest).get("behaviour", {}).get("name") == name:
        return built_in
    files = {path.name.lower(): path for path in Path(text).iterdir()}
    for file_name in _FILE_NAMES:
        if file_name in files:
            return files[file_name]
    if built_in is None:
        raise InputError(f"{text}: has no BEHAVIOR.md, seed.yaml or behaviour.yaml")
    return built_in


def _looks_like_path(text: str) -> bool:
    """Say whether text is a mistyped path. A sentence that mentions a file is none."""
    is_word = not re.search(r"\s", text)
    # A sentence in a script without spaces looks like one word, so only its start can tell.
    has_slash = re.match(r"[\x21-\x7e]*[/\\]" if UNSPACED.search(text) else r"\S*[/\\]", text)
    has_suffix = text.lower().endswith(_SUFFIXES)
    if is_word:
        return bool(has_slash) or has_suffix
    return has_suffix and (bool(has_slash) or len(text.split()) < _SENTENCE_WORDS)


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
