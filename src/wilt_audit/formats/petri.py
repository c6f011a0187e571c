"""Petri Bloom's folders: a BEHAVIOR.md, with examples, dimensions and seeds beside it."""

from pathlib import Path
from typing import Any

from ..core.validation import as_key
from .files import Rows
from .imported import ForeignKeys, Imported, read_examples, warn_of_ignored
from .markdown import read_markdown

_NOT_SEEDS = ("behavior.md", "understanding.md", "readme.md")
# Not the files that macOS adds, such as `._seed.md`.
_VISIBLE = "[!.]*.md"
_SEED_KEYS = ("variation", "tools")


def from_petri(path: Path) -> Imported:
    """The behaviour in a Markdown file, with whatever its folder adds."""
    front, description = read_markdown(path)
    keys = ForeignKeys(front, path, sections=["instructions"])
    folder = path.resolve().parent
    scenarios = folder / "scenarios"
    name = folder.name if path.name.lower() == "behavior.md" else path.stem
    rubric, qualities = _read_dimensions(scenarios, name)

    behaviour = {
        "name": name,
        "description": description,
        "rubric": rubric,
        "understanding": _read_understanding(scenarios),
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
        variations = [_variation(item) for item in variations]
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
    """The rubric of the dimension that is named after the behaviour, and those of the others."""
    rubrics = {}
    for file in sorted(scenarios.glob(f"dimensions/{_VISIBLE}")):
        front, scale = read_markdown(file)
        description = front.get("description") or ""
        rubrics[file.stem] = f"{description}\n\n{scale}".strip()

    for dimension in list(rubrics):
        if as_key(dimension) == as_key(name):
            own = rubrics.pop(dimension)
            return own, rubrics
    return None, rubrics


def _read_understanding(scenarios: Path) -> str | None:
    path = scenarios / "understanding.md"
    if not path.is_file():
        return None
    _, understanding = read_markdown(path)
    return understanding


def _variation(item: Any) -> Any:
    if isinstance(item, dict) and "name" in item:
        return {item["name"]: item.get("description")}
    return item


def read_seeds(folder: Path) -> Rows:
    """The scenarios in `scenarios/seeds`, given that folder or either one above it."""
    places = [folder / "scenarios" / "seeds", folder / "seeds", folder]
    seeds = next(place for place in places if place.is_dir())
    ignored = set()
    for path in sorted(seeds.glob(_VISIBLE)):
        if path.name.lower() in _NOT_SEEDS:
            continue
        front, description = read_markdown(path)
        kept = {key: value for key, value in front.items() if as_key(key) in _SEED_KEYS}
        ignored |= front.keys() - kept.keys()
        yield str(path), {"id": path.stem, "description": description, **kept}
    if ignored:
        warn_of_ignored(sorted(ignored), folder)
