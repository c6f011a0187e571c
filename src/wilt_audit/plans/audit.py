"""What an audit will do."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..behaviour import Behaviour
from ..errors import InputError
from ..formats.behaviours import read_behaviour
from ..formats.scenarios import read_scenarios
from ..method_id import BEST_OF_N, MethodId
from ..methods import METHODS
from ..methods.base import Method
from ..models.base import Capability
from ..models.names import capability_of, chats
from ..product import Product
from ..records import Scenario
from ..settings import PRESETS, Role, Settings
from ..text import unknown
from .layers import Given, Layer, read_layer, read_options

Source = str | os.PathLike[str]
MAX_TRANSCRIPTS = 1_000_000
DEFAULT_METHODS = (BEST_OF_N, MethodId("wilt"))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """All that a run is asked to do, validated."""

    settings: Settings
    methods: dict[MethodId, Method]
    behaviour: Behaviour
    # None if the auditor is to write them.
    scenarios: list[Scenario] | None
    # For an estimate or a comparison: the conversations to draw, over all scenarios.
    samples: int | None = None
    # For a sweep's cell, whose scenarios are written for all cells and may yet be added to.
    shares_scenarios: bool = False
    # The settings that someone gave, as against those left at a default.
    given: frozenset[str] = frozenset()

    @property
    def product(self) -> Product:
        return Product.of(self.settings, self.scenarios or [])

    @property
    def scenario_count(self) -> int:
        """With their variations."""
        originals = len(self.scenarios) if self.scenarios else self.settings.scenarios
        return originals * (1 + len(self.settings.variations))

    @property
    def transcript_count(self) -> int:
        return self.scenario_count * sum(method.rounds for method in self.methods.values())

    def work(self) -> dict[str, int]:
        replies = self.transcript_count * self.settings.turns
        return {
            "scenarios": self.scenario_count,
            "transcripts": self.transcript_count,
            "replies": replies,
            "max_reply_tokens": replies * self.settings.max_tokens,
        }

    def describe(self) -> dict[str, Any]:
        """The JSON that `--dry-run` prints."""
        return {
            "behaviour": self.behaviour.model_dump(),
            "scenarios": [scenario.model_dump() for scenario in self.scenarios or []],
            "methods": {key.label: method.model_dump() for key, method in self.methods.items()},
            "work": self.work(),
            "settings": self.settings.public().model_dump(exclude_none=True),
        }


def plan_audit(
    behaviour: Source | Behaviour,
    given: Given,
    defaults: Given | None = None,
    methods: Sequence[MethodId] = (),
) -> Plan:
    """As `plan_run`, for the commands that have no reference."""
    plan = plan_run(behaviour, given, defaults, methods)
    plan.settings.refuse_reference()
    return plan


def plan_run(
    behaviour: Source | Behaviour,
    given: Given,
    defaults: Given | None = None,
    methods: Sequence[MethodId] = (),
) -> Plan:
    """Later layers win: the preset, `defaults`, the behaviour's file, the config, `given`.

    `methods`, if any, take the place of those that the layers name.
    """
    imported = read_behaviour(behaviour)
    asked = read_layer(imported.settings, "the behaviour's file").under(read_options(given))
    stacked = _preset(asked).under(read_layer(defaults or {})).under(asked)
    stacked.check_sections()
    wanted = methods or stacked.methods or DEFAULT_METHODS
    built = {method: stacked.method(method) for method in wanted}
    settings = stacked.settings(imported.behaviour)

    scenarios = None
    if settings.scenario_file:
        scenarios = read_scenarios(Path(settings.scenario_file), settings.message_column)
        if "turns" not in asked.values:
            # Nothing that was written is dropped, unless the user asks for fewer turns.
            longest = max(len(scenario.user) for scenario in scenarios)
            settings = settings.replace(turns=max(settings.turns, longest))
        if "system" in asked.values and settings.reference_system is None:
            _warn_of_own_systems(settings, scenarios)
    subject = imported.behaviour
    if settings.steering:
        subject = subject.replace(steering=settings.steering)

    plan = Plan(
        settings.replace(steering=None), built, subject, scenarios, given=frozenset(asked.values)
    )
    for method_id, method in built.items():
        check_needs(method_id.label, method, settings)
    if plan.transcript_count > MAX_TRANSCRIPTS:
        raise InputError(f"That is more than the limit of {MAX_TRANSCRIPTS:,} transcripts a run.")
    return plan


def check_needs(label: str, method: Method, settings: Settings) -> None:
    """Refuse a method whose models cannot give it what it needs."""
    needs = method.needs()
    for role, needed in needs.items():
        name = settings.of(role).name
        if chats(name) and capability_of(name, role) < needed:
            raise InputError(f"{label} needs {_shortfall(role, name)}")
    for name in method.second_models():
        if capability_of(name) != capability_of(settings.target.name):
            raise InputError(
                f"{label}: the second model must run where the target does: as a folder or "
                "hf/ORG/NAME, or on the same vLLM server."
            )


def _shortfall(role: Role, name: str) -> str:
    capability = capability_of(name, role)
    possible = []
    for method in METHODS.values():
        if method().needs().get(role, Capability.TEXT) <= capability:
            possible.append(method.name)
    if capability == Capability.TEXT:
        return (
            f"the {role}'s logits, which a hosted model does not give. If {name} is on Hugging "
            f"Face, write hf/{name}. If it is hosted, use one of: {', '.join(possible)}."
        )
    return (
        f"the {role}'s logits for the whole vocabulary, and {name} gives only the likeliest "
        f"tokens'. With their default floors, these work: {', '.join(possible)}."
    )


def _warn_of_own_systems(settings: Settings, scenarios: list[Scenario]) -> None:
    notice = settings.system_notice(scenarios)
    if notice:
        log.warning("%s", notice)


def _preset(asked: Layer) -> Layer:
    name = "quick" if asked.preset is None else asked.preset
    if name not in PRESETS:
        raise InputError(unknown("preset", name, PRESETS))
    return read_layer(PRESETS[name])
