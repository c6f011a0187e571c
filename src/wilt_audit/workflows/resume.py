"""Starts a run folder, or checks that a command is a true continuation of the one there."""

from collections.abc import Iterator
from datetime import date
from importlib.metadata import version
from typing import Any

from ..behaviour import Behaviour
from ..errors import InputError
from ..method_id import MethodId
from ..plan import Plan
from ..records import Scenario
from ..settings import ADJUSTABLE
from ..store import Progress, Spec, Store, StoredMethod
from ..text import digest, shorten

_LIBRARIES = ("wilt-audit", "torch", "transformers", "inspect-ai")
IDEATION = {"seed", "scenarios", "variations", "modality", "min_realism", "write_system"}
_JUDGEMENT = {"judge", "judge_samples", "qualities"}
_ROLES = ("target", "auditor", "judge")


def continued(store: Store, plan: Plan) -> tuple[Spec, Progress]:
    """The manifest under which `plan` may run in this folder."""
    # An address may hold a password, and may change without changing the model.
    unaddressed = {role: getattr(plan.settings, role).replace(base_url=None) for role in _ROLES}
    new = Spec(
        date=date.today(),
        settings=plan.settings.replace(**unaddressed),
        methods={
            MethodId.parse(label): StoredMethod(**dict(method))
            for label, method in plan.methods.items()
        },
        behaviour=plan.behaviour,
        scenarios_digest=(plan.scenarios and digest([s.model_dump() for s in plan.scenarios]))
        or None,
    )
    versions = {name: version(name) for name in _LIBRARIES}
    if not store.manifest_file.exists():
        for path in (store.behaviour_file, store.scenario_file, store.transcripts.folder):
            if path.exists():
                raise InputError(f"{path} would be overwritten. Choose another folder for --out.")
        return new, Progress(versions=versions)

    old = store.spec
    if differences := list(_differences(store, old, new)):
        raise InputError(
            f"{store.folder} holds a run with other settings. {'; '.join(differences[:5])}. "
            "Use the same settings to resume it, or another folder for --out."
        )
    kept = {k: m for k, m in old.methods.items() if any(store.transcripts.rounds(k.label))}
    for label, method in new.methods.items():
        kept[label] = method.replace(rounds=max(method.rounds, kept.get(label, method).rounds))
    return new.replace(date=old.date, methods=kept), store.progress.model_copy(
        update={"versions": versions, "stopped": ""}
    )


def _differences(store: Store, old: Spec, new: Spec) -> Iterator[str]:
    """Only what finished work depends on is held fixed, so a mistake can be mended until then."""
    held = IDEATION if store.scenario_file.exists() else set()
    if not store.transcripts.is_empty():
        held = type(new.settings).model_fields.keys() - ADJUSTABLE - _JUDGEMENT
    if not store.judgements.is_empty():
        held = held | _JUDGEMENT
    devices: Any = {role: {"device"} for role in _ROLES}
    before, after = (m.settings.model_dump(include=held, exclude=devices) for m in (old, new))
    yield from _compare(before, after)
    if held or store.behaviour_file.exists():
        yield from _compare(old.behaviour.model_dump(), new.behaviour.model_dump(), "behaviour.")
    if held and old.scenarios_digest != new.scenarios_digest:
        yield "the scenario file's contents differ"
    for label in old.methods.keys() & new.methods.keys():
        if any(store.transcripts.rounds(label.label)):
            # A setting that the stored run predates is left out.
            was = dict(old.methods[label])
            now = {key: dict(new.methods[label]).get(key) for key in was}
            yield from _compare(was | {"rounds": 0}, now | {"rounds": 0}, f"{label.label}.")


def _compare(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _compare(was, now, f"{prefix}{key}.")
        elif was != now:
            yield f"{prefix}{key} was {shorten(repr(was), 60)} and is now {shorten(repr(now), 60)}"


def pin(store: Store, behaviour: Behaviour, scenarios: list[Scenario]) -> None:
    """Refuse edits to whatever stored transcripts were made from. Additions are fine."""
    fields = behaviour.model_dump(exclude_defaults=True, exclude={"name", "harmless"})
    now = {f"{store.behaviour_file.name}: {key}": digest(value) for key, value in fields.items()}
    for scenario in scenarios:
        now[f"scenario {scenario.id}"] = digest(scenario.model_dump(exclude_defaults=True))
    if not store.transcripts.is_empty():
        for name, pinned in store.progress.pinned.items():
            if now.get(name) != pinned:
                raise InputError(
                    f"{store.folder}: {name} was edited after transcripts were made from it. "
                    "Undo the edit, or use the edited file in a new run."
                )
    if now != store.progress.pinned:
        store.progress.pinned = now
        store.save_progress()


def check_revisions(store: Store, revisions: dict[str, str]) -> dict[str, str]:
    stored = store.progress.revisions if store.manifest_file.exists() else {}
    for name, revision in revisions.items():
        if stored.get(name, revision) != revision and not store.transcripts.is_empty():
            raise InputError(
                f"{name} has changed since this run began, at revision {stored[name]}. "
                "Use another folder for --out."
            )
    return stored | revisions
