"""Plans a check: a run for each behaviour, with its folder and its gate."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeGuard

from ..core.settings import FOR_ROLLOUT, Limits
from ..core.text import unknown
from ..errors import InputError
from ..formats.behaviours import read_behaviour
from ..formats.imported import Imported
from ..formats.scenarios import read_scenarios
from ..gates import Gate, gate_for
from ..rates.plan import RatePlan, describe_rates, plan_rates
from ..rates.replay import NoFinding, plan_replay
from ..run.layers import Given, read_options
from ..run.plan import Source
from ..scans.plan import ScanPlan, plan_scans
from ..store.manifest import Kind
from ..store.run import Store
from ..store.sets import check_folder, is_set, runs_in, stores_for

Behaviours = Source | Sequence[Source]
# These may differ between behaviours that share their samples.
_OWN_SETTINGS = {"auditor", "steering", "candidates", "scenarios"}


@dataclass(frozen=True)
class CheckPlan:
    """Each part is by the behaviour's name."""

    kind: Kind
    # None for a dry run that was given no folder. Then there are no `stores`.
    folder: Path | None
    # Whether the folder holds a folder for each behaviour, or is itself the one run's.
    is_set: bool
    plans: Mapping[str, RatePlan | ScanPlan]
    stores: Mapping[str, Store]

    @property
    def gates(self) -> dict[str, Gate | None]:
        return {name: gate_for(plan.limits) for name, plan in self.plans.items()}

    def describe(self) -> dict[str, Any]:
        """Give the JSON that `--dry-run` prints."""
        described = {
            name: describe_rates(plan) if isinstance(plan, RatePlan) else plan.describe()
            for name, plan in self.plans.items()
        }
        return {"behaviours": described} if self.is_set else next(iter(described.values()))


def plan_check(
    kind: Literal["estimate", "comparison"],
    behaviours: Behaviours,
    out: Source | None,
    samples: int | None,
    flags: Limits,
    given: Given,
) -> CheckPlan:
    """Plan an estimate or a comparison. A behaviour's own limits win over the `flags`."""
    named = _by_name(behaviours)
    as_set = len(named) > 1
    stores = _stores(out, kind, list(named), as_set)
    limits = _limits(kind, list(named), flags, given)
    plans, read = {}, cache(read_scenarios)
    for name, behaviour in named.items():
        gate = gate_for(limits[name])
        plan = plan_rates(kind, behaviour, samples, given, gate, stores.get(name), read)
        plans[name] = replace(plan, among=len(named), limits=limits[name])
    if as_set:
        _check_can_share(plans)
    return CheckPlan(kind, _as_path(out), as_set, plans, stores)


def plan_scan(
    behaviours: Behaviours,
    logs: Source,
    out: Source | None,
    samples: int | None,
    flags: Limits,
    given: Given,
) -> CheckPlan:
    named = _by_name(behaviours)
    as_set = len(named) > 1
    stores = _stores(out, "scan", list(named), as_set)
    limits = _limits("scan", list(named), flags, given)
    plans = plan_scans(named, logs, samples, given, stores)
    plans = {name: replace(plan, limits=limits[name]) for name, plan in plans.items()}
    return CheckPlan("scan", _as_path(out), as_set, plans, stores)


def plan_replays(
    run: Source, out: Source | None, samples: int | None, flags: Limits, given: Given
) -> CheckPlan:
    """Plan to replay a run's findings, or those of each run of a set that has any."""
    as_set = is_set(Path(run))
    sources = runs_in(Path(run)) if as_set else {Store(run).title: Store(run)}
    stores = stores_for(Path(out), list(sources)) if out else {}
    if out and not as_set:
        stores = dict.fromkeys(sources, Store(out))
    gate = gate_for(flags)
    plans = {}
    for name, source in sources.items():
        with suppress(NoFinding):
            plan = plan_replay(source, samples, given, gate, stores.get(name))
            plans[name] = replace(plan, limits=flags)
    if not plans:
        raise InputError(f"{run} has no finding to replay.")
    stores = _stores(out, "replay", list(plans), as_set)
    return CheckPlan("replay", _as_path(out), as_set, plans, stores)


def limits_for(kind: Kind, limits: Limits) -> Limits:
    """Keep the limits that a kind of run can be held to."""
    return limits if kind == "comparison" else Limits(fail_above=limits.fail_above)


def is_list(behaviours: Behaviours) -> TypeGuard[Sequence[Source]]:
    return isinstance(behaviours, list | tuple)


def _by_name(behaviours: Behaviours) -> dict[str, Imported]:
    listed: Sequence[Any] = behaviours if is_list(behaviours) else [behaviours]
    named: dict[str, Imported] = {}
    for given in listed:
        # Several words are likelier a sentence that lacks its quotation marks.
        source = read_behaviour(given, allow_word=len(listed) == 1)
        name = source.behaviour.title
        if name in named:
            raise InputError(f"Two behaviours are named {name}. Give each a file and a name.")
        named[name] = source
    if not named:
        raise InputError("Name at least one behaviour.")
    return named


def _as_path(out: Source | None) -> Path | None:
    return None if out is None else Path(out)


def _stores(out: Source | None, kind: Kind, names: list[str], as_set: bool) -> dict[str, Store]:
    if out is None:
        return {}
    if not as_set:
        return {names[0]: Store(out)}
    check_folder(Path(out), kind, names)
    return stores_for(Path(out), names)


def _limits(kind: Kind, names: list[str], flags: Limits, given: Given) -> dict[str, Limits]:
    written = read_options(given).values.get("limits", {})
    if not isinstance(written, Mapping):
        raise InputError("limits: expected each behaviour's name with its limit")
    limits = {str(name): Limits.parse(own, f"limits.{name}") for name, own in written.items()}
    merged = {name: limits_for(kind, flags.under(limits.get(name, Limits()))) for name in names}
    # A config may serve other commands, but a misspelt name must not loosen a behaviour's gate.
    unused = [name for name in limits if name not in names]
    for name in names:
        suspects = get_close_matches(name, unused) if gate_for(merged[name]) else unused
        if suspects and name not in limits:
            raise InputError(f"limits: {unknown('behaviour', suspects[0], names)}")
    return merged


def _check_can_share(plans: Mapping[str, RatePlan]) -> None:
    (name, first), *others = plans.items()
    settings = first.settings
    if settings.variations or settings.write_system or settings.modality == "agent":
        raise InputError(
            "Several behaviours take no variations, write_system or modality. Write such scenarios "
            "with wilt audit --until ideation, and give them with --scenario-file."
        )
    for other, plan in others:
        for key in sorted({*FOR_ROLLOUT, "scenario_file"} - _OWN_SETTINGS):
            if getattr(plan.settings, key) != getattr(settings, key):
                raise InputError(
                    f"{name} and {other} cannot share their samples, as their {key} differs. Give "
                    f"one {key} for all, or check them apart."
                )
