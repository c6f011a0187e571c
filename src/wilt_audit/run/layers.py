"""Settings from one source (a preset, a file, flags or keywords), and how sources stack."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.method_id import MethodId, method_name
from ..core.model_settings import CONNECTION
from ..core.product import as_shown
from ..core.settings import BUILT_IN, ROLES, Settings
from ..core.text import unknown
from ..core.validation import Input, as_key
from ..errors import InputError
from ..formats.files import read_document, read_mapping
from ..formats.scenarios import read_scenarios
from ..methods import METHODS
from ..methods.base import Beta, Floor, Method, Rounds
from ..models.names import chats, check_model
from ..store.run import Store

# Keys and values as someone wrote them.
Given = Mapping[str, object]


class _Shared(Input):
    """Given at the top level, these go to every method that has them."""

    rounds: Rounds | None = None
    beta: Beta | None = None
    floor: Floor | None = None


MODELS = (*ROLES, "reference", "writer")
_KEYS = [*Settings.model_fields, *_Shared.model_fields, *METHODS, "methods", "preset"]
# What another run can take over from a stored one, besides its models.
_PRODUCT = {
    *("system", "override_system", "system_prefix", "max_tokens", "tool_calls", "language"),
    *("judge_samples", "judge_tokens", "auditor_tokens"),
}


@dataclass(frozen=True)
class Layer:
    """The settings from one source. Their values are validated once all sources are stacked."""

    # For `Settings`.
    values: Given = field(default_factory=dict)
    # For each `Method`, by its name.
    sections: Mapping[str, Given] = field(default_factory=dict)
    methods: list[MethodId] | None = None
    preset: str | None = None
    # The stored run that `config` named, if it named one.
    run: Store | None = None

    def under(self, later: "Layer") -> "Layer":
        """Stack a `later` layer on this one, so that it wins. A method's settings merge by key."""
        values = dict(self.values)
        if later.values.get("scenario_file") not in (None, values.get("scenario_file")):
            # That number was meant for the auditor, or for another file.
            values.pop("drawn", None)
        for key, value in later.values.items():
            if key in MODELS:
                values[key] = merged_model(self.model(key), later.model(key))
            else:
                values[key] = merged(values.get(key), value)
        sections = dict(self.sections)
        for name, section in later.sections.items():
            sections[name] = {**sections.get(name, {}), **section}
        methods = self.methods if later.methods is None else later.methods
        preset = self.preset if later.preset is None else later.preset
        return Layer(values, sections, methods, preset, later.run or self.run)

    def model(self, role: str) -> Given:
        """Return this layer's settings for a role's model."""
        given = self.values.get(role)
        return given if isinstance(given, Mapping) else {}

    def settings(self, stored_messages: Sequence[str] = ()) -> Settings:
        """Validate the stacked layers, and read the files that they name."""
        if "target" not in self.values:
            raise InputError("Name the model to audit with --target, such as hf/ORG/NAME.")
        values = dict(self.values)
        if isinstance(values.get("real_messages"), str):
            values["real_messages"] = _openings_in(Path(str(values["real_messages"])))
        if isinstance(messages := values.get("real_messages"), list):
            values["real_messages"] = [each for each in messages if each and str(each).strip()]
        if isinstance(values.get("tools"), str):
            values["tools"] = read_document(Path(str(values["tools"])))
        settings = Settings.parse(values, "")
        for role in MODELS:
            if model := getattr(settings, role):
                check_model(model, role)
        return settings.replace(real_messages=as_shown(settings.real_messages, stored_messages))

    def method(self, method: MethodId) -> Method:
        """Build a method. A variant's own settings win over those of its section."""
        if method.name not in METHODS:
            raise InputError(unknown("method", method.name, METHODS))
        given = {**self.sections.get(method.name, {}), **dict(method.variant)}
        return METHODS[method.name].parse(given, method.name)

    def check_sections(self) -> None:
        """Refuse a mistyped key even for a method that will not run."""
        for name, section in self.sections.items():
            known = METHODS[name].model_fields
            for key in section:
                if key not in known:
                    raise InputError(f"{name}: {unknown('key', key, known)}")


def read_options(given: Given) -> Layer:
    """Read flags or keywords, and under them the file that their `config` names."""
    options = dict(given)
    config = options.pop("config", None)
    stored = _read_config(Path(str(config))) if config else Layer()
    flags = read_layer(options)
    if stored.run and "system" in flags.values:
        # That went with the run's own system prompt.
        kept = {key: value for key, value in stored.values.items() if key != "override_system"}
        stored = replace(stored, values=kept)
    return _with_draw(stored).under(_with_draw(flags))


def read_plain_options(given: Given) -> Layer:
    """Read options for a command that cannot check the addresses of an earlier run's models."""
    asked = read_options(given)
    if asked.run:
        raise InputError("Here, config must be a file of settings, and not a run's folder.")
    return asked


def _with_draw(layer: Layer) -> Layer:
    """Let a number of scenarios that someone gave also be the number to draw from a file."""
    if "scenarios" not in layer.values:
        return layer
    return replace(layer, values={**layer.values, "drawn": layer.values["scenarios"]})


def read_layer(given: Given, where: str = "") -> Layer:
    """Read one source's settings. `where` names the source in errors."""
    tidy = _tidied(given, f"{where}: " if where else "")
    shared = {key: tidy.pop(key) for key in _Shared.model_fields if key in tidy}
    shared = _Shared.parse(shared, where).model_dump(exclude_none=True)

    sections = {}
    for name, method in METHODS.items():
        # Here `--beta`, `--floor` and `--rounds` become settings of each method that has them.
        takes = method.model_fields.keys() - (set() if method.repeats else {"rounds"})
        sections[name] = {key: value for key, value in shared.items() if key in takes}
        section = tidy.pop(name, None)
        if isinstance(section, Mapping):
            sections[name].update(section)
    methods = _method_ids(tidy.pop("methods")) if "methods" in tidy else None
    preset = str(tidy.pop("preset")).lower() if "preset" in tidy else None
    return Layer(tidy, sections, methods, preset)


def inherited_from(run: Store) -> dict[str, Any]:
    """Give the models of a stored run, and the settings that say how they were used."""
    values = run.spec.settings.model_dump(include={*ROLES, *_PRODUCT}, exclude_none=True)
    for role in ROLES:
        # The run's device may not exist on this machine.
        values[role].pop("device", None)
    return values


def _read_run(run: Store) -> Layer:
    settings = run.spec.settings
    values = inherited_from(run)
    values |= settings.model_dump(include={"tools", "real_messages", "dtype", "vllm"})
    values |= settings.model_dump(include={"max_hosted_tokens"})
    if not run.spec.chose_max_tokens:
        del values["max_tokens"]
    if run.spec.kind == "scan":
        del values["target"]
    if not chats(settings.judge.name):
        # It fits only that run's behaviour.
        del values["judge"]
    # Nothing says where an unused auditor is, and a built-in one is chosen afresh.
    is_known = "auditor" in run.progress.connections or settings.auditor == settings.judge
    if settings.auditor.name in BUILT_IN or not is_known:
        del values["auditor"]
    return replace(read_layer(values), run=run)


def _read_config(path: Path) -> Layer:
    if path.is_dir():
        return _read_run(Store(path))
    layer = read_layer(read_mapping(path), str(path))
    values = dict(layer.values)
    for key in ("scenario_file", "training_file", "real_messages", "tools"):
        file = values.get(key)
        if isinstance(file, str):
            values[key] = str(path.parent / file)
    return replace(layer, values=values)


def _openings_in(path: Path) -> list[str]:
    try:
        scenarios = read_scenarios(path)
    except InputError as error:
        raise InputError(f"real_messages is a list or a file. {error}") from None
    openings = [scenario.user[0] for scenario in scenarios if scenario.user]
    if not openings:
        raise InputError("real_messages: the file has no user's message.")
    return openings


def _tidied(given: Given, error_prefix: str) -> dict[str, object]:
    """Check and normalise the keys, move `judge.mode` inside `judge`, and drop empty values."""
    tidy: dict[str, object] = {}
    for name, value in given.items():
        written, _, inner = str(name).partition(".")
        key = method_name(written) if method_name(written) in METHODS else as_key(written)
        key = "methods" if key == "method" else key
        if key not in _KEYS:
            raise InputError(error_prefix + unknown("setting", written, _KEYS))
        if value is None:
            continue
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if inner:
            steps = inner.split(".")
            if steps[1:] and as_key(steps[0]) == "extra_body" and isinstance(value, str):
                with suppress(ValueError):  # It is plain text.
                    value = json.loads(value)
            for step in reversed(steps):
                value = {step: value}
        elif key in MODELS and not isinstance(value, Mapping):
            value = {"name": str(value)}
        if key in MODELS or key in METHODS:
            if not isinstance(value, Mapping):
                raise InputError(f"{error_prefix}{key}: expected keys with values")
            value = {as_key(own): item for own, item in value.items() if item is not None}
        tidy[key] = merged(tidy.get(key), value)
    return tidy


def merged(earlier: object, later: object) -> object:
    """Merge two mappings key by key, at any depth. Of anything else, the later wins."""
    if not (isinstance(earlier, Mapping) and isinstance(later, Mapping)):
        return later
    return {**earlier, **{key: merged(earlier.get(key), value) for key, value in later.items()}}


def merged_model(earlier: Given, later: Given) -> Given:
    """Merge two layers' settings of one role's model.

    If the name changes, no earlier setting is kept. If the address changes, the earlier headers
    and body are dropped.
    """
    if "name" in earlier and "name" in later and earlier["name"] != later["name"]:
        return later
    has_moved = "base_url" in later and later["base_url"] != earlier.get("base_url")
    kept = without_connection(earlier) if has_moved else earlier
    return {**kept, **{key: merged(kept.get(key), value) for key, value in later.items()}}


def without_connection(model: Given) -> Given:
    return {key: value for key, value in model.items() if key not in CONNECTION}


def _method_ids(given: object) -> list[MethodId]:
    """Parse a list of labels, one label, or plain names with commas between."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        methods = []
        for item in given:
            methods += _method_ids(item)
        return methods
    text = "" if given is None else str(given)
    # In a variant's label, commas part its settings.
    labels = [text] if ":" in text else text.split(",")
    return [MethodId.parse(label) for label in labels if label.strip()]
