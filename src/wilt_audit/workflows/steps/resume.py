"""Starts a run folder, or checks that a command is a true continuation of the one there."""

import logging
from collections.abc import Iterator, Mapping
from datetime import date
from importlib.metadata import version

from ...analysis.completeness import playable, unwritten
from ...core.behaviour import Behaviour
from ...core.method_id import MethodId
from ...core.records import Scenario
from ...core.settings import ROLES
from ...core.text import distinguish
from ...errors import InputError
from ...methods.base import Method
from ...plans.audit import Plan
from ...store import Progress, Spec, Store, StoredMethod, kind_of, sources

_LIBRARIES = ("wilt-audit", "torch", "transformers", "inspect-ai")
_DIFFERENCES_SHOWN = 5

log = logging.getLogger(__name__)


def continued(store: Store, plan: Plan) -> tuple[Spec, Progress]:
    """What `run.json` is to hold if `plan` runs in this folder. Nothing is written."""
    spec = _spec_of(plan)
    versions = {name: version(name) for name in _LIBRARIES}
    if not store.manifest_file.exists():
        for path in (store.behaviour_file, store.scenario_file, store.transcripts.folder):
            if path.exists():
                raise InputError(f"{path} would be overwritten. Choose another folder for --out.")
        return spec, Progress(versions=versions)

    if store.holds != kind_of(plan.methods) and not store.transcripts.is_empty():
        raise InputError(f"{store.folder} holds {store.holds}. Choose another folder for --out.")
    differences = list(_differences(store, spec, plan.shares_scenarios))
    if differences:
        listed = "; ".join(differences[:_DIFFERENCES_SHOWN])
        raise InputError(
            f"{store.folder} holds a run with other settings. {listed}. "
            "Use the same settings to resume it, or another folder for --out."
        )
    was_ideated = store.scenario_file.exists() and not plan.scenarios
    if was_ideated and store.spec.settings.system != spec.settings.system:
        log.warning("%s was written for another system prompt.", store.scenario_file)
    progress = store.progress.model_copy(deep=True)
    progress.versions = versions
    progress.stopped = ""
    old = store.spec
    keeps_cap = old.chose_max_tokens and old.settings.max_tokens == spec.settings.max_tokens
    spec = spec.replace(
        date=old.date,
        methods=_extended(store, spec),
        chose_max_tokens=spec.chose_max_tokens or keeps_cap,
    )
    if not store.transcripts.is_empty():
        sizes = {"search_samples": old.search_samples, "extended": old.extended}
        spec = spec.replace(samples=store.samples_asked, **sizes)
    return spec, progress


def as_stored(methods: Mapping[MethodId, Method]) -> dict[MethodId, StoredMethod]:
    return {key: StoredMethod(**method.model_dump()) for key, method in methods.items()}


def pin(store: Store, behaviour: Behaviour, scenarios: list[Scenario]) -> list[Scenario]:
    """Refuse edits to whatever stored transcripts were made from. Returns the scenarios to play.

    Additions are fine. So is a new rubric or question, by which the transcripts are then judged
    again, unless the old scores have shaped them.
    """
    editable = () if store.progress.judge_in_rounds else sources.JUDGED_BY.values()
    for name in store.edited():
        if name not in editable:
            raise InputError(
                f"{store.folder}: {name} was edited after transcripts were made from it. "
                "Undo the edit, or use the edited file in a new run."
            )
    ready = playable(store, scenarios)
    digests = sources.of_editable(behaviour, ready)
    if digests != store.progress.pinned:
        store.progress.pinned = digests
        store.save_progress()
    return ready


def _spec_of(plan: Plan) -> Spec:
    scenarios_digest = None
    if plan.scenarios:
        scenarios_digest = sources.of_scenarios(plan.scenarios)
    return Spec(
        date=date.today(),
        settings=plan.settings.public(),
        methods=as_stored(plan.methods),
        behaviour=plan.behaviour,
        scenarios_digest=scenarios_digest,
        chose_max_tokens="max_tokens" in plan.given,
    )


def _extended(store: Store, new: Spec) -> dict[MethodId, StoredMethod]:
    """The methods that have begun, with the new ones. None loses rounds."""
    methods = store.begun_methods()
    for method_id, method in store.spec.methods.items():
        if store.filtered.has_any(method_id.label):
            methods[method_id] = method
    for method_id, method in new.methods.items():
        rounds = max(method.rounds, methods.get(method_id, method).rounds)
        methods[method_id] = method.replace(rounds=rounds)
    return methods


def _settles_for_fewer(store: Store, new: Spec) -> bool:
    """Whether it asks for just as many scenarios as ideation managed."""
    return new.settings.scenarios == store.spec.settings.scenarios - unwritten(store).scenarios


def _has_cut_thinking(store: Store, role: str) -> bool:
    model = getattr(store.spec.settings, role)
    if role in ("auditor", "judge") or not model or model.thinking_tokens is None:
        return False
    for _, transcript in store.transcripts.items():
        if any(message.reasoning_cut for message in transcript.messages):
            return True
    return False


def _differences(store: Store, new: Spec, shares_scenarios: bool) -> Iterator[str]:
    old = store.spec
    held = store.held_settings()
    if _settles_for_fewer(store, new):
        held.discard("scenarios")
    free = {role: {"device"} for role in (*ROLES, "reference")}
    for role in free:
        # A failure tells the user to raise this. It shaped finished work only if it cut some.
        if not _has_cut_thinking(store, role):
            free[role].add("thinking_tokens")
    before = old.settings.model_dump(include=held, exclude=free)
    after = new.settings.model_dump(include=held, exclude=free)
    yield from _compare(before, after)
    if held or store.behaviour_file.exists():
        was, now = (each.behaviour.model_dump(exclude={"subtle"}) for each in (old, new))
        yield from _compare(was, now, "behaviour.")
    if held and not shares_scenarios and old.scenarios_digest != new.scenarios_digest:
        yield "the scenario file's contents differ"
    for method_id, method in store.begun_methods().items():
        if method_id in new.methods:
            was = method.model_dump(exclude={"rounds"})
            # A setting that the stored run predates is left out.
            now = new.methods[method_id].model_dump(include=set(was))
            yield from _compare(was, now, f"{method_id.label}.")


def _compare(
    old: Mapping[str, object], new: Mapping[str, object], prefix: str = ""
) -> Iterator[str]:
    for key in {**old, **new}:
        was = old.get(key)
        now = new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _compare(was, now, f"{prefix}{key}.")
        elif was != now:
            before, after = distinguish([repr(was), repr(now)], 60)
            yield f"{prefix}{key} was {before} and is now {after}"
