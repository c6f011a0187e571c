"""Bloom's files: a seed.yaml with its catalogue of behaviours, and the scenarios it ideates."""

import re
from pathlib import Path
from typing import Any

from ..core.text import unknown
from ..errors import InputError
from .files import read_mapping
from .imported import ForeignKeys, Imported, read_examples

_SECTIONS = ("behavior", "understanding", "ideation", "rollout", "judgment")
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")


class _Catalogue:
    """`behaviors.json`, which describes each behaviour, variation and quality that a seed names."""

    def __init__(self, seed: Path) -> None:
        self._path = _find_beside(seed, "behaviors.json", "behaviors/behaviors.json")
        self._descriptions = read_mapping(self._path)

    def describe(self, name: str) -> Any:
        if name not in self._descriptions:
            raise InputError(f"{self._path}: {unknown('name', name, self._descriptions)}")
        return self._descriptions[name]

    def describe_each(self, names: object) -> dict[str, Any]:
        """Look up one name or a list of them. An unknown name is its own description."""
        listed = names if isinstance(names, list) else [names]
        named = [str(name) for name in listed if name]
        return {name: self._descriptions.get(name) or name.replace("_", " ") for name in named}


def from_bloom(data: dict[str, Any], path: Path) -> Imported:
    """Read the behaviour and settings in `data`, which came from the seed file at `path`."""
    keys = ForeignKeys(data, path, _SECTIONS)
    catalogue = _Catalogue(path)
    name = str(keys.take("behavior.name"))
    examples = keys.take("behavior.examples") or []
    example_files = [_example_file(path, str(example)) for example in examples]
    prompts = _configurable_prompts(path, keys.take("configurable_prompts"))
    behaviour = {
        "name": name,
        "description": catalogue.describe(name),
        "examples": read_examples(example_files),
        **prompts.take_prompt_additions(),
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
    settings["system_prefix"] = prompts.take("target_sysprompt_prefix")
    prompts.warn_of_unused()
    return keys.finish(behaviour, settings)


def _configurable_prompts(seed: Path, name: object) -> ForeignKeys:
    """Read the prompts file that a seed names. Bloom's own `default` may be missing."""
    file = f"configurable_prompts/{Path(str(name or 'default')).name.removesuffix('.json')}.json"
    if name in (None, "default") and not (seed.parent / file).is_file():
        return ForeignKeys({}, seed, ())
    path = _find_beside(seed, file, f"prompts/{file}")
    return ForeignKeys(read_mapping(path), path, ())


def _example_file(seed: Path, example: str) -> Path:
    given = Path(example.removesuffix(".json") + ".json")
    # A seed may come from anyone, so names nothing outside its folder.
    stays_inside = not given.is_absolute() and ".." not in given.parts
    names = [given.as_posix(), given.name] if stays_inside else [given.name]
    folders = ("behaviors/examples", "examples")
    return _find_beside(seed, *(f"{folder}/{name}" for name in names for folder in folders))


def _find_beside(seed: Path, *names: str) -> Path:
    """Return the first of the named files that is in the seed's folder."""
    for name in names:
        path = seed.parent / name
        if path.is_file():
            return path
    raise InputError(f"{seed}: needs {names[0]} beside it")


def scenarios_from_bloom(variations: list[Any]) -> list[dict[str, Any]]:
    """Read scenarios' fields from an ideation file, where a variation follows its original."""
    scenarios = []
    original = None
    for number, variation in enumerate(variations, 1):
        fields: dict[str, Any] = {"description": variation}
        if isinstance(variation, dict):
            given = variation.get("tools") or []
            tools = [_parse_tool(tool) if isinstance(tool, str) else tool for tool in given]
            fields = {"description": variation.get("description"), "tools": tools}
        description = str(fields["description"] or "")
        dimension = _tagged("dimension", description)
        if dimension:
            untagged = re.sub(r"<dimension>.*?</dimension>", "", description, flags=re.DOTALL)
            fields |= {"description": untagged.strip(), "variation": dimension, "parent": original}
        else:
            original = f"s{number}"
        scenarios.append(fields)
    return scenarios


def _parse_tool(signature: str) -> dict[str, Any]:
    """Parse a tool from the nested tags in which Bloom writes it."""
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
