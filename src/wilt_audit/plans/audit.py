"""What an audit will do."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..analysis.gate import Gate
from ..core.behaviour import Behaviour
from ..core.method_id import BEST_OF_N, MethodId
from ..core.product import Product
from ..core.records import Scenario
from ..core.settings import (
    PRESETS,
    WITH_CAPABLE_AUDITOR,
    WITH_SMALL_AUDITOR,
    WITH_SMALL_TARGET,
    Role,
    Settings,
)
from ..core.text import unknown
from ..errors import InputError
from ..formats.behaviours import read_behaviour
from ..formats.scenarios import read_scenarios
from ..methods import METHODS
from ..methods.base import Method
from ..models.base import Capability
from ..models.names import capability_of, chats
from .layers import Given, Layer, read_layer, read_options
from .models import can_rate, check_judge_is_able, default_models, has_small_model
from .stored import NOTHING_STORED, Stored

Source = str | os.PathLike[str]
MAX_TRANSCRIPTS = 1_000_000
DEFAULT_METHODS = (BEST_OF_N, MethodId("wilt"))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draws:
    """How many samples an estimate or a comparison draws."""

    # The most plain ones of each model.
    samples: int
    # The methods of the steered search, and its size. It is made if plain hits are too few.
    search: dict[MethodId, Method]
    search_samples: int
    gate: Gate | None = None
    # Whether it stops short of `samples` as soon as the gate can decide.
    stops_early: bool = False


@dataclass(frozen=True)
class Plan:
    """All that a run is asked to do, validated."""

    settings: Settings
    methods: dict[MethodId, Method]
    behaviour: Behaviour
    # None if the auditor is to write them.
    scenarios: list[Scenario] | None
    # For an estimate or a comparison.
    draws: Draws | None = None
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
        rounds = [method.rounds for method in self.methods.values()]
        logged = [each.starting_points for each in self.scenarios or [] if not self.draws]
        # An audit gives a logged chat at least one round for each of its turns.
        more = sum(max(0, turns - each) for turns in logged for each in rounds)
        return self.scenario_count * sum(rounds) + more

    def work(self) -> dict[str, int]:
        replies = self.transcript_count * self.settings.turns
        return {
            "scenarios": self.scenario_count,
            "transcripts": self.transcript_count,
            "replies": replies,
            "max_reply_tokens": replies * self.settings.max_tokens,
        }

    def with_search(self) -> "Plan":
        """The plan with the methods of its steered search too, if it has one."""
        return replace(self, methods=self.methods | self.draws.search) if self.draws else self

    def describe(self) -> dict[str, Any]:
        """The JSON that `--dry-run` prints."""
        sizes = {}
        if self.draws:
            sizes["samples"] = {
                "cap": self.draws.samples,
                "stops_once_decided": self.draws.stops_early,
                "steered_search": self.draws.search_samples if self.draws.search else 0,
            }
        return {
            **sizes,
            "behaviour": self.behaviour.model_dump(),
            "scenarios": [scenario.model_dump() for scenario in self.scenarios or []],
            "methods": {key.label: method.model_dump() for key, method in self.methods.items()},
            "work": self.work(),
            "settings": self.settings.public().model_dump(exclude_none=True),
        }


def plan_audit(
    behaviour: Source | Behaviour,
    given: Given | Layer,
    stored: Stored = NOTHING_STORED,
    defaults: Given | None = None,
    methods: Sequence[MethodId] = (),
) -> Plan:
    """As `plan_run`, for the commands that have no reference."""
    plan = plan_run(behaviour, given, stored, defaults, methods)
    plan.settings.refuse_reference()
    return plan


def plan_run(
    behaviour: Source | Behaviour,
    given: Given | Layer,
    stored: Stored = NOTHING_STORED,
    defaults: Given | None = None,
    methods: Sequence[MethodId] = (),
) -> Plan:
    """Stack the sources of settings, and validate them.

    Later ones win: the defaults, the command's own `defaults`, the `stored` run, the behaviour's
    file, the config, `given`. `methods`, if any, take the place of those that the layers name.
    """
    imported = read_behaviour(behaviour)
    subject = imported.behaviour
    options = given if isinstance(given, Layer) else read_options(given)
    from_file = read_layer(imported.settings, "the behaviour's file")
    asked = from_file.under(options)
    named = stored.layer.under(asked)
    models = default_models(asked, stored.layer, subject)

    def stack(folder: Layer) -> Layer:
        own = read_layer(defaults or {})
        if asked.preset is None:
            return _fitted(models.under(named)).under(models).under(own).under(folder).under(asked)
        # A preset that is named counts as given, so the folder does not overrule it.
        return models.under(folder).under(_preset(asked.preset)).under(own).under(asked)

    stacked = stack(stored.layer)
    stacked.check_sections()
    wanted = methods or stacked.methods or DEFAULT_METHODS
    built = {method: stack(stored.layer_for(method)).method(method) for method in wanted}
    settings = stacked.settings(stored.real_messages)
    only_in_file = "qualities" in from_file.values and "qualities" not in options.values
    if only_in_file and settings.qualities and not can_rate(settings, named):
        log.warning("The file's secondary scores are left out, as they need a capable --judge.")
        settings = settings.replace(qualities={})
    check_judge_is_able(settings, subject, named)
    if "system" in asked.values and "override_system" not in named.values:
        settings = settings.replace(override_system=not settings.write_system)

    scenarios = None
    if settings.scenario_file:
        scenarios = read_scenarios(Path(settings.scenario_file), settings.message_column)
        if not settings.whole_chats:
            scenarios = [scenario.starting_at(0) for scenario in scenarios]
        if "turns" not in named.values:
            # Nothing that was written is dropped, unless the user asks for fewer turns.
            longest = max(len(each.unanswered) for each in scenarios)
            settings = settings.replace(turns=max(settings.turns, longest))
        _say_whose_system(settings, scenarios)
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


def _say_whose_system(settings: Settings, scenarios: list[Scenario]) -> None:
    others = sum(each.system not in (None, settings.system) for each in scenarios)
    if others and settings.override_system:
        log.info("Your system prompt takes the place of their own in %d of the scenarios.", others)


def _fitted(models: Layer) -> Layer:
    """The defaults that suit these models."""
    size = WITH_SMALL_AUDITOR if has_small_model(models, "auditor") else WITH_CAPABLE_AUDITOR
    strength = WITH_SMALL_TARGET if has_small_model(models, "target") else {}
    return read_layer({**size, **strength})


def _preset(name: str) -> Layer:
    if name not in PRESETS:
        raise InputError(unknown("preset", name, PRESETS))
    return read_layer(PRESETS[name])
