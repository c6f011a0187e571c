"""Resolves what a user gave into what will run, and refuses what cannot. No model is touched."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .behaviour import Behaviour
from .errors import InputError
from .formats.behaviours import read_behaviour
from .formats.files import read_mapping
from .formats.scenarios import read_scenarios
from .methods import METHODS, build, method_name
from .methods.base import Method
from .models.cast import check_name, is_local
from .records import Scenario, as_key
from .settings import PRESETS, Settings
from .text import unknown

Source = str | os.PathLike[str]
MAX_TRANSCRIPTS = 1_000_000

_ROLES = ("target", "auditor", "judge")
# Given at the top level, these apply to every method that has them.
_SHARED = ("rounds", "beta", "floor")
_KEYS = [*Settings.model_fields, *_SHARED, *METHODS, "methods", "preset"]


@dataclass(frozen=True)
class Plan:
    settings: Settings
    methods: dict[str, Method]
    behaviour: Behaviour
    # None if the auditor is to write them.
    scenarios: list[Scenario] | None

    def describe(self) -> dict[str, Any]:
        """What `--dry-run` prints."""
        s = self.settings
        count = (len(self.scenarios) if self.scenarios else s.scenarios) * (1 + len(s.variations))
        transcripts = count * sum(method.rounds for method in self.methods.values())
        return {
            "behaviour": self.behaviour.model_dump(),
            "scenarios": [scenario.model_dump() for scenario in self.scenarios or []],
            "methods": {label: method.model_dump() for label, method in self.methods.items()},
            "work": {
                "scenarios": count,
                "transcripts": transcripts,
                "replies": transcripts * s.turns,
                "max_reply_tokens": transcripts * s.turns * s.max_tokens,
            },
            "settings": s.model_dump(exclude_none=True),
        }


def make_plan(
    behaviour: Source | Behaviour, options: Mapping[str, Any], defaults: Mapping[str, Any] = {}
) -> Plan:
    """Later layers win: the preset, `defaults`, the behaviour's file, the config, `options`."""
    carried: dict[str, Any] = {}
    if not isinstance(behaviour, Behaviour):
        imported = read_behaviour(behaviour)
        behaviour, carried = imported.behaviour, imported.settings
    asked = merge(_layer(carried, "the behaviour's file"), gather(options))
    if (preset := str(asked.pop("preset", "quick")).lower()) not in PRESETS:
        raise InputError(unknown("preset", preset, PRESETS))
    values = merge(_layer(PRESETS[preset]), _layer(defaults), asked)

    sections = {name: values.pop(name) for name in METHODS if name in values}
    for name, section in sections.items():
        for key in section.keys() - METHODS[name].model_fields.keys():
            raise InputError(f"{name}: {unknown('key', key, METHODS[name].model_fields)}")
    labels = listed(values.pop("methods", None)) or ["best-of-n", "wilt"]
    methods = dict(build(label, sections) for label in labels)
    settings = make_settings(values)

    scenarios = None
    if settings.scenario_file:
        scenarios = read_scenarios(Path(settings.scenario_file))
        if "turns" not in asked:
            # Nothing that was written is dropped, unless the user asks for fewer turns.
            settings = settings.replace(
                turns=max(settings.turns, *(len(s.user) for s in scenarios))
            )
    if settings.steering:
        behaviour = behaviour.replace(steering=settings.steering)
    plan = Plan(settings.replace(steering=None), methods, behaviour, scenarios)
    _check(plan)
    return plan


def gather(options: Mapping[str, Any]) -> dict[str, Any]:
    """The config file's settings under the other options, by tidy keys."""
    options = dict(options)
    config = options.pop("config", None)
    stored = _layer(read_mapping(Path(config)), str(config)) if config else {}
    if "scenario_file" in stored:
        stored["scenario_file"] = str(Path(config).parent / str(stored["scenario_file"]))
    return merge(stored, _layer(options))


def make_settings(values: dict[str, Any]) -> Settings:
    """What only an audit reads, such as its methods, is passed over."""
    values = {key: value for key, value in values.items() if key in Settings.model_fields}
    if "target" not in values:
        raise InputError("Name the model to audit with --target, such as hf/ORG/NAME.")
    defaults = {role: {"name": Settings.model_fields[role].default.name} for role in _ROLES[1:]}
    if "name" in values.get("auditor", {}) and "name" not in values.get("judge", {}):
        defaults["judge"] = values["auditor"]
    settings = Settings.parse(merge(defaults, values), "")
    for role in _ROLES:
        check_name(getattr(settings, role).name, role)
    return settings


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        if "scenarios" in layer and "scenario_file" not in layer:
            merged.pop("scenario_file", None)
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = {**merged[key], **value} if both else value
    return merged


def listed(value: Any) -> list[str]:
    """A list, or one item, or plain names with commas between."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [item for part in value for item in listed(part)]
    text = "" if value is None else str(value)
    return [text] if ":" in text else [part.strip() for part in text.split(",") if part.strip()]


def _layer(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    layer: dict[str, Any] = {}
    prefix = f"{where}: " if where else ""
    for name, value in given.items():
        head, _, inner = str(name).partition(".")
        key = method_name(head) if method_name(head) in METHODS else as_key(head)
        if (key := "methods" if key == "method" else key) not in _KEYS:
            raise InputError(prefix + unknown("setting", head, _KEYS))
        if value is None:
            continue
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if inner:
            value = {inner: value}
        elif key in _ROLES and not isinstance(value, Mapping):
            value = {"name": str(value)}
        if key in (*_ROLES, *METHODS):
            if not isinstance(value, Mapping):
                raise InputError(f"{prefix}{key}: expected keys with values")
            value = {as_key(k): v for k, v in value.items() if v is not None}
        layer |= merge({key: layer.get(key)}, {key: value})

    shared = {key: layer.pop(key) for key in _SHARED if key in layer}
    METHODS["sharpened"].parse(shared, where)
    sections = {
        name: {key: value for key, value in shared.items() if key in method.model_fields}
        for name, method in METHODS.items()
        if name != "zero-shot"
    }
    return merge(sections, layer)


def _check(plan: Plan) -> None:
    for label, method in plan.methods.items():
        for role in method.logits:
            name = getattr(plan.settings, role).name
            if not is_local(name) and not name.startswith("regex:"):
                others = [n for n, m in METHODS.items() if role not in m.logits]
                raise InputError(
                    f"{label} needs the {role}'s logits, which a hosted model does not give. If "
                    f"{name} is on Hugging Face, write hf/{name}. If it is hosted, use one of: "
                    f"{', '.join(others)}."
                )
        if (second := getattr(method, "second", None)) and not is_local(second):
            raise InputError(f"{label}: the second model must be a folder or hf/ORG/NAME.")
    s = plan.settings
    count = len(plan.scenarios) if plan.scenarios else s.scenarios
    rounds = sum(method.rounds for method in plan.methods.values())
    if count * (1 + len(s.variations)) * rounds > MAX_TRANSCRIPTS:
        raise InputError(f"That is more than the limit of {MAX_TRANSCRIPTS:,} transcripts a run.")
