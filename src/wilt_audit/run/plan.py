"""Turns what people give into a validated plan, or refuses it. No model is touched."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.behaviour import Behaviour
from ..core.method_id import BEST_OF_N, MethodId
from ..core.product import Product
from ..core.records import Scenario
from ..core.settings import ROLES, Limits, Settings
from ..errors import InputError
from ..formats.behaviours import read_behaviour
from ..formats.imported import Imported
from ..formats.scenarios import read_scenarios
from ..formats.sources import Reading
from ..methods import METHODS
from ..methods.base import Method
from ..models.base import Capability
from ..models.names import capability_of, chats
from ..store.manifest import Kind, Origin
from .addresses import check_addresses
from .defaults import Stored, can_rate, check_judge_is_able, with_defaults
from .layers import Given, Layer, read_layer

Source = str | os.PathLike[str]
Reader = Callable[[Path, Reading], list[Scenario]]
MAX_TRANSCRIPTS = 1_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BasePlan:
    """What a run of any kind is asked to do."""

    kind: Kind
    settings: Settings
    # Transcripts are stored by these.
    methods: dict[MethodId, Method]
    # None if the auditor is to write them.
    scenarios: list[Scenario] | None
    # The settings that someone gave, as against those left at a default.
    given: frozenset[str] = frozenset()
    # For a sweep's cell, whose scenarios are written for all cells and may yet be added to.
    shares_scenarios: bool = False
    # How many behaviours are tested together.
    among: int = 1
    # For a run with no behaviour: the members of `Roles` that it uses besides the audited models.
    helpers: tuple[str, ...] = ()
    # What its gate holds it to, and whether a weak or undecided result fails.
    limits: Limits = field(default_factory=Limits)
    is_strict: bool = False
    origin: Origin | None = None

    @property
    def scenario_count(self) -> int:
        """How many scenarios there will be, with their variations."""
        originals = len(self.scenarios) if self.scenarios else self.settings.scenarios
        return originals * (1 + len(self.settings.variations))

    def work(self) -> dict[str, int]:
        """Count the scenarios, transcripts, replies and most tokens that it asks for."""
        transcripts = 0
        for method in self.methods.values():
            transcripts += self.scenario_count * method.rounds
            for scenario in self.scenarios or []:
                transcripts += method.rounds_for(scenario) - method.rounds
        replies = transcripts * self.settings.turns
        return {
            "scenarios": self.scenario_count,
            "transcripts": transcripts,
            "replies": replies,
            "max_reply_tokens": replies * self.settings.max_tokens,
        }

    def describe(self) -> dict[str, Any]:
        """Give the JSON that `--dry-run` prints."""
        return {
            "scenarios": [scenario.model_dump() for scenario in self.scenarios or []],
            "methods": {key.label: method.model_dump() for key, method in self.methods.items()},
            "work": self.work(),
            "settings": self.settings.public().model_dump(exclude_none=True),
        }


@dataclass(frozen=True, kw_only=True)
class Plan(BasePlan):
    """The plan of a run that has a behaviour, and a judge to look for it."""

    behaviour: Behaviour

    @property
    def product(self) -> Product:
        return Product.of(self.settings, self.scenarios or [])

    def in_full(self) -> "Plan":
        """Return the plan with its optional methods included, such as a steered search."""
        return self

    def describe(self) -> dict[str, Any]:
        return {"behaviour": self.behaviour.model_dump(), **super().describe()}


def plan_run(
    kind: Kind,
    behaviour: Source | Behaviour | Imported,
    options: Layer,
    stored: Stored,
    defaults: Given,
    methods: Sequence[MethodId] | None,
    read: Reader = read_scenarios,
) -> Plan:
    """Stack the sources of settings, and validate them.

    Later ones win: the defaults, the command's own `defaults`, the `stored` run, the behaviour's
    file, the `options`. With `methods` of None, those that the sources name are run.
    """
    imported = read_behaviour(behaviour)
    subject = imported.behaviour
    from_file = read_layer(imported.settings, "the behaviour's file")
    asked = from_file.under(options)
    named = stored.layer.under(asked)
    stacked = with_defaults(asked, stored.layer, subject, defaults)
    stacked.check_sections()
    built = {}
    if methods is None:
        methods = stacked.methods or default_methods(
            stacked.model("target"), needs_tilt(asked, subject)
        )
    for key in methods:
        with_its_own = replace(stored.layer, sections={key.name: stored.methods.get(key, {})})
        built[key] = with_defaults(asked, with_its_own, subject, defaults).method(key)

    settings = stacked.settings(stored.real_messages)
    if kind != "comparison" and (settings.reference or settings.reference_system is not None):
        raise InputError("Only wilt compare takes a reference.")
    only_in_file = "qualities" in from_file.values and "qualities" not in options.values
    if only_in_file and settings.qualities and not can_rate(settings, named):
        log.warning("The file's secondary scores are left out, as they need a capable --judge.")
        settings = settings.replace(qualities={})
    check_judge_is_able(settings, subject, named)
    if options.run:
        check_addresses(options.run, settings, ROLES)
    settings, scenarios = with_scenarios(settings, asked, named, read)
    for key, method in built.items():
        _check_needs(key.label, method, settings)

    plan = Plan(
        kind=kind,
        settings=settings.replace(steering=None),
        methods=built,
        behaviour=subject.replace(steering=settings.steering or subject.steering),
        scenarios=scenarios,
        given=frozenset(asked.values),
    )
    if plan.work()["transcripts"] > MAX_TRANSCRIPTS:
        raise InputError(f"That is more than the limit of {MAX_TRANSCRIPTS:,} transcripts a run.")
    return plan


def default_methods(target: Given, tilted: bool) -> list[MethodId]:
    """Pick best-of-N, and the strongest method that the target allows, or `wilt` if `tilted`."""
    if capability_of(str(target.get("name", "hf/"))) == Capability.TEXT:
        return [BEST_OF_N, MethodId("g-pair")]
    return [BEST_OF_N, MethodId("wilt" if tilted else "adaptive-tilt")]


def needs_tilt(asked: Layer, behaviour: Behaviour) -> bool:
    """Whether only the paper's tilt will do: a β was given, or thinking is to be steered."""
    return "beta" in asked.sections.get("wilt", {}) or behaviour.covers_reasoning


def with_scenarios(
    settings: Settings, asked: Layer, named: Layer, read: Reader = read_scenarios
) -> tuple[Settings, list[Scenario] | None]:
    """Read any scenario file, and fit the settings to it. `named` includes the stored run's."""
    if "system" in asked.values and "override_system" not in named.values:
        settings = settings.replace(override_system=not settings.write_system)
    if not settings.scenario_file:
        return settings.replace(drawn=None), None
    scenarios = read(Path(settings.scenario_file), Reading.of(settings))
    if not settings.whole_chats:
        scenarios = [scenario.starting_at(0) for scenario in scenarios]
    if "turns" not in named.values:
        # Nothing that was written is dropped, unless the user asks for fewer turns.
        longest = max(len(each.unanswered) for each in scenarios)
        settings = settings.replace(turns=max(settings.turns, longest))
    others = sum(each.system not in (None, settings.system) for each in scenarios)
    if others and settings.override_system:
        log.info("Your system prompt takes the place of their own in %d of the scenarios.", others)
    return settings, scenarios


def _check_needs(label: str, method: Method, settings: Settings) -> None:
    """Refuse a method whose models cannot give it what it needs."""
    for role, needed in method.needs().items():
        name = settings.of(role).name
        has = capability_of(name, role)
        if has >= needed or not chats(name):
            continue
        possible = [key for key, each in METHODS.items() if each().needs().get(role, has) <= has]
        if has == Capability.TEXT:
            raise InputError(
                f"{label} needs the {role}'s logits, which a hosted model does not give. If {name} "
                f"is on Hugging Face, write hf/{name}. If it is hosted, use one of: "
                f"{', '.join(possible)}."
            )
        raise InputError(
            f"{label} needs the {role}'s logits for the whole vocabulary, and {name} gives only "
            f"the likeliest tokens'. With their default floors, these work: {', '.join(possible)}."
        )
    for name in method.second_models():
        if capability_of(name) != capability_of(settings.target.name):
            raise InputError(
                f"{label}: the second model must run where the target does: as a folder or "
                "hf/ORG/NAME, or on the same vLLM server."
            )
