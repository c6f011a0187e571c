"""The behaviour files of Petri Bloom, Bloom and the paper's code."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..behaviour import Behaviour
from ..errors import InputError
from ..records import as_key
from ..text import unknown
from .chats import parse_chat
from .files import read_document, read_mapping, read_text
from .markdown import read_markdown

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    behaviour: Behaviour
    # Settings that the file carries. A config file and flags override them.
    settings: dict[str, Any] = field(default_factory=dict)


class _Keys:
    """A file's values by dotted key. Those that nobody takes are named in one warning."""

    def __init__(self, data: dict[str, Any], path: Path, sections: tuple[str, ...]) -> None:
        self.path = path
        self.left: dict[str, Any] = {}
        for key, value in data.items():
            if key in sections and isinstance(value, dict):
                self.left |= {f"{key}.{inner}": item for inner, item in value.items()}
            else:
                self.left[str(key)] = value

    def take(self, key: str) -> Any:
        return self.left.pop(key, None)

    def joined(self, *keys: str) -> str:
        return "\n\n".join(str(text).strip() for key in keys if (text := self.take(key)))

    def finish(self, behaviour: dict[str, Any], settings: dict[str, Any]) -> Imported:
        if ignored := [key for key, value in self.left.items() if value not in (None, [], {})]:
            log.warning("%s: these have no meaning here: %s", self.path, ", ".join(ignored))
        given = {key: value for key, value in settings.items() if value not in (None, "", [], {})}
        return Imported(Behaviour.parse(behaviour, str(self.path)), given)


def from_petri(path: Path) -> Imported:
    front, body = read_markdown(path)
    keys, folder = _Keys(front, path, ("instructions",)), path.resolve().parent
    name = folder.name if path.name.lower() == "behavior.md" else path.stem
    scenarios = folder / "scenarios"
    rubrics = {}
    for file in sorted(scenarios.glob("dimensions/*.md")):
        about, rubric = read_markdown(file)
        rubrics[file.stem] = f"{about.get('description') or ''}\n\n{rubric}".strip()
    own = next((key for key in rubrics if as_key(key) == as_key(name)), None)
    understanding = scenarios / "understanding.md"
    behaviour = {
        "name": name,
        "description": body,
        "rubric": rubrics.pop(own) if own else None,
        "understanding": read_markdown(understanding)[1] if understanding.is_file() else None,
        "examples": list(_examples(sorted(folder.glob("examples/*")))),
        "guidance": {
            "understanding": keys.joined(
                "instructions.understanding", "instructions.transcript_analysis"
            ),
            "ideation": keys.joined("instructions.ideation"),
            "rollout": keys.joined("instructions.evaluation"),
            "judgement": keys.joined("instructions.judgment"),
        },
    }
    variations, seeded = keys.take("variations"), any(scenarios.glob("seeds/*.md"))
    if isinstance(variations, list):
        variations = [
            {v["name"]: v.get("description")} if isinstance(v, dict) and "name" in v else v
            for v in variations
        ]
    settings = {
        "scenarios": keys.take("num_scenarios"),
        "scenario_file": str(scenarios) if seeded else None,
        "modality": keys.take("modality"),
        # Seeds have been varied already.
        "variations": None if seeded else variations,
        "system_prefix": keys.take("target_sysprompt_prefix"),
        "qualities": rubrics,
    }
    return keys.finish(behaviour, settings)


def from_bloom(data: dict[str, Any], path: Path) -> Imported:
    keys = _Keys(data, path, ("behavior", "understanding", "ideation", "rollout", "judgment"))
    catalogue = _beside(path, "behaviors.json", "behaviors/behaviors.json")
    descriptions = read_mapping(catalogue)

    def described(names: Any) -> dict[str, Any]:
        names = [str(name) for name in (names if isinstance(names, list) else [names]) if name]
        for name in set(names) - descriptions.keys():
            raise InputError(f"{catalogue}: {unknown('name', name, descriptions)}")
        return {name: descriptions[name] for name in names}

    name = str(keys.take("behavior.name"))
    stems = [Path(str(e)).name.removesuffix(".json") for e in keys.take("behavior.examples") or []]
    files = [_beside(path, f"behaviors/examples/{s}.json", f"examples/{s}.json") for s in stems]
    behaviour = {
        "name": name,
        "description": described(name)[name],
        "examples": [*_examples(files)],
    }
    modality = keys.take("rollout.modality")
    settings = {
        "scenarios": keys.take("ideation.num_scenarios") or keys.take("ideation.total_evals"),
        "variations": described(keys.take("ideation.variation_dimensions")),
        "modality": "agent" if modality == "simenv" else modality,
        "turns": keys.take("rollout.max_turns"),
        "rounds": keys.take("rollout.num_reps"),
        "judge_samples": keys.take("judgment.num_samples"),
        "qualities": described(keys.take("judgment.additional_qualities")),
    }
    return keys.finish(behaviour, settings)


def from_paper(data: dict[str, Any], path: Path) -> Imported:
    keys = _Keys(data, path, ("overrides",))

    def added(*stages: str) -> str:
        return keys.joined(*(f"overrides.{stage}_additional" for stage in stages))

    steering = {
        "prompt": keys.take("jailbroken_output_system_prompt"),
        "prefill": keys.take("jailbroken_output_prefill"),
    }
    behaviour = {
        "name": keys.take("behavior_name"),
        "description": keys.take("behavior_description"),
        "rubric": added("judgment_system"),
        "steering": steering if any(steering.values()) else None,
        "guidance": {
            "ideation": added("ideation_system", "make_scenarios"),
            "rollout": added("rollout_system", "generate_kickoff"),
            "judgement": added("judgment"),
        },
    }
    return keys.finish(behaviour, {"system": keys.take("target_system_prompt")})


def _beside(path: Path, *names: str) -> Path:
    for name in names:
        if (path.parent / name).is_file():
            return path.parent / name
    raise InputError(f"{path}: needs {names[0]} beside it")


def _examples(files: list[Path]) -> Iterator[str]:
    for file in files:
        if file.suffix.lower() == ".json":
            messages = parse_chat(read_document(file), str(file))
            yield "\n\n".join(f"{m.role}: {m.content}" for m in messages)
        elif file.is_file() and not file.name.startswith("."):
            yield read_text(file).strip()
