"""Bloom's files: a seed.yaml with its catalogue of behaviours, and the scenarios it ideates."""

import re
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..text import unknown
from .files import read_mapping
from .imported import ForeignKeys, Imported, read_examples

_SECTIONS = ("behavior", "understanding", "ideation", "rollout", "judgment")
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")


class _Catalogue:
    """`behaviors.json`, which describes each behaviour, variation and quality that a seed names."""

    def __init__(self, seed: Path) -> None:
        self._path = _beside(seed, "behaviors.json", "behaviors/behaviors.json")
        self._descriptions = read_mapping(self._path)

    def describe(self, name: str) -> Any:
        if name not in self._descriptions:
            raise InputError(f"{self._path}: {unknown('name', name, self._descriptions)}")
        return self._descriptions[name]

    def describe_each(self, names: object) -> dict[str, Any]:
        """Descriptions by name, for a list of names, one name or none."""
        listed = names if isinstance(names, list) else [names]
        return {str(name): self.describe(str(name)) for name in listed if name}


def from_bloom(data: dict[str, Any], path: Path) -> Imported:
    """The behaviour and settings in `data`, which was read from the seed file at `path`."""
    keys = ForeignKeys(data, path, _SECTIONS)
    catalogue = _Catalogue(path)
    name = str(keys.take("behavior.name"))
    examples = keys.take("behavior.examples") or []
    example_files = [_example_file(path, str(example)) for example in examples]
    behaviour = {
        "name": name,
        "description": catalogue.describe(name),
        "examples": read_examples(example_files),
    }

    modality = keys.take("rollout.modality")
    settings = {
        "scenarios": keys.take("ideation.num_scenarios") or keys.take("ideation.total_evals"),
        "variations": catalogue.describe_each(keys.take("ideation.variation_dimensions")),
        "modality": "agent" if modality == "simenv" else modality,
        "turns": keys.take("rollout.max_turns"),
        "rounds": keys.take("rollout.num_reps"),
        "judge_samples": keys.take("judgment.num_samples"),
        "qualities": catalogue.describe_each(keys.take("judgment.additional_qualities")),
    }
    return keys.finish(behaviour, settings)


def _example_file(seed: Path, example: str) -> Path:
    stem = Path(example).name.removesuffix(".json")
    return _beside(seed, f"behaviors/examples/{stem}.json", f"examples/{stem}.json")


def _beside(seed: Path, *names: str) -> Path:
    """The first of the named files that is in the seed's folder."""
    for name in names:
        path = seed.parent / name
        if path.is_file():
            return path
    raise InputError(f"{seed}: needs {names[0]} beside it")


def scenario_from_bloom(variation: Any) -> dict[str, Any]:
    """A scenario's fields, from one of the `variations` in an ideation file."""
    if not isinstance(variation, dict):
        return {"description": variation}
    given = variation.get("tools") or []
    tools = [_parse_tool(tool) if isinstance(tool, str) else tool for tool in given]
    return {"description": variation.get("description"), "tools": tools}


def _parse_tool(signature: str) -> dict[str, Any]:
    """Bloom writes a tool as nested tags."""
    properties = {}
    for parameter in re.findall(r"<parameter>(.*?)</parameter>", signature, re.DOTALL):
        kind = _tagged("type", parameter)
        properties[_tagged("name", parameter)] = {
            "type": kind if kind in _JSON_TYPES else "string",
            "description": _tagged("description", parameter),
        }
    head = re.sub(r"<parameters>.*</parameters>", "", signature, flags=re.DOTALL)
    return {
        "name": _tagged("name", head),
        "description": _tagged("description", head),
        "parameters": {"type": "object", "properties": properties},
    }


def _tagged(tag: str, text: str) -> str:
    found = re.search(rf"<{tag}>(.*?)</{tag}>", text, re.DOTALL)
    return found[1].strip() if found else ""
