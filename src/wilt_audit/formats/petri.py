"""Petri Bloom's folders: a BEHAVIOR.md, with examples, dimensions and seeds beside it."""

import re
from pathlib import Path
from typing import Any

from ..core.validation import as_key
from ..errors import InputError
from .files import Rows, read_text
from .imported import ForeignKeys, Imported, read_examples, warn_of_ignored
from .limits import MAX_YAML_BYTES
from .yaml_text import parse_yaml

_NOT_SEEDS = ("behavior.md", "understanding.md", "readme.md")
# Not the files that macOS adds, such as `._seed.md`.
_VISIBLE = "[!.]*.md"
_SEED_KEYS = ("variation", "tools")

_FRONT_MATTER = re.compile(r"\s*---[ \t]*(?P<yaml>\n.*?)??\n---[ \t]*(?:\n|\Z)", re.DOTALL)


def from_petri(path: Path) -> Imported:
    """Read the behaviour in a Markdown file, with whatever its folder adds."""
    front, description = _read_markdown(path)
    keys = ForeignKeys(front, path, sections=["instructions"])
    folder = path.resolve().parent
    scenarios = folder / "scenarios"
    name = folder.name if path.name.lower() == "behavior.md" else path.stem
    rubric, qualities = _read_dimensions(scenarios, name)
    understanding = None
    if (scenarios / "understanding.md").is_file():
        _, understanding = _read_markdown(scenarios / "understanding.md")

    behaviour = {
        "name": name,
        "description": description,
        "rubric": rubric,
        "understanding": understanding,
        "examples": read_examples(sorted(folder.glob("examples/*"))),
        "guidance": {
            "understanding": keys.take_text(
                "instructions.understanding", "instructions.transcript_analysis"
            ),
            "ideation": keys.take_text("instructions.ideation"),
            "rollout": keys.take_text("instructions.evaluation"),
            "judgement": keys.take_text("instructions.judgment"),
        },
    }

    variations = keys.take("variations")
    if isinstance(variations, list):
        for place, item in enumerate(variations):
            if isinstance(item, dict) and "name" in item:
                variations[place] = {item["name"]: item.get("description")}
    has_seeds = any(scenarios.glob(f"seeds/{_VISIBLE}"))
    settings = {
        "scenarios": keys.take("num_scenarios"),
        "scenario_file": str(scenarios) if has_seeds else None,
        "modality": keys.take("modality"),
        # Seeds have been varied already.
        "variations": None if has_seeds else variations,
        "system_prefix": keys.take("target_sysprompt_prefix"),
        "qualities": qualities,
    }
    return keys.finish(behaviour, settings)


def _read_dimensions(scenarios: Path, name: str) -> tuple[str | None, dict[str, str]]:
    """Read the rubric of the dimension named after the behaviour, and those of the others."""
    rubrics = {}
    for file in sorted(scenarios.glob(f"dimensions/{_VISIBLE}")):
        front, scale = _read_markdown(file)
        description = front.get("description") or ""
        rubrics[file.stem] = f"{description}\n\n{scale}".strip()

    for dimension in list(rubrics):
        if as_key(dimension) == as_key(name):
            own = rubrics.pop(dimension)
            return own, rubrics
    return None, rubrics


def read_seeds(folder: Path) -> Rows:
    """Yield the scenarios in `scenarios/seeds`, given that folder or either one above it."""
    places = [folder / "scenarios" / "seeds", folder / "seeds", folder]
    seeds = next(place for place in places if place.is_dir())
    ignored = set()
    for path in sorted(seeds.glob(_VISIBLE)):
        if path.name.lower() in _NOT_SEEDS:
            continue
        front, description = _read_markdown(path)
        kept = {key: value for key, value in front.items() if as_key(key) in _SEED_KEYS}
        ignored |= front.keys() - kept.keys()
        yield str(path), {"id": path.stem, "description": description, **kept}
    if ignored:
        warn_of_ignored(sorted(ignored), folder)


def _read_markdown(path: Path) -> tuple[dict[str, Any], str]:
    """Read a Markdown file's YAML front matter, which may be empty, and the text under it."""
    text = read_text(path, MAX_YAML_BYTES)
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text.strip()
    # Typed, because tools' JSON schemas stand here.
    front = parse_yaml(found["yaml"] or "", str(path), typed=True) or {}
    if not isinstance(front, dict):
        raise InputError(f"{path}: expected keys with values between the --- lines")
    return front, text[found.end() :].strip()
