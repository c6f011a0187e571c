"""Checks that a command truly continues a folder's run: its settings, its files and its models."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from datetime import date
from importlib.metadata import version

import numpy as np

from ..core.behaviour import Behaviour
from ..core.method_id import MethodId
from ..core.records import Scenario
from ..core.settings import ROLES
from ..core.text import distinguish
from ..errors import InputError
from ..methods.base import Method
from ..models.base import ChatModel
from ..models.encoders import Encoder
from ..store import digests
from ..store.manifest import Progress, Spec, StoredMethod
from ..store.run import Store
from ..store.sets import is_set
from .plan import BasePlan, Plan
from .scenarios import playable, unwritten

_LIBRARIES = ("wilt-audit", "torch", "transformers", "inspect-ai")
_DIFFERENCES_SHOWN = 5
# vLLM's flags that change how much it can run at once, and not what a model says.
_CAPACITY = re.compile(r"parallel|memory|^max_(num_|model_len|loras)|enforce_eager")

log = logging.getLogger(__name__)
# The words after `wilt`, with no connection or key, while the command line runs one.
typed_command: ContextVar[list[str] | None] = ContextVar("typed_command", default=None)
# A reference may be another revision under the target's name.
REFERENCE_PREFIX = "the reference "
# In nats a token. Rounding in bfloat16 moves a signature by less, and a light fine-tune by more.
_SAME_WEIGHTS = 0.05


def continued(store: Store, plan: BasePlan) -> tuple[Spec, Progress]:
    """Work out what `run.json` is to hold if `plan` runs in this folder. Nothing is written."""
    spec = Spec(
        kind=plan.kind,
        date=date.today(),
        settings=plan.settings.public(),
        methods=as_stored(plan.methods),
        behaviour=plan.behaviour if isinstance(plan, Plan) else None,
        scenarios_digest=digests.of_scenarios(plan.scenarios) if plan.scenarios else None,
        chose_max_tokens="max_tokens" in plan.given,
        among=plan.among,
        limits=plan.limits,
        is_strict=plan.is_strict,
        command=typed_command.get(),
        origin=plan.origin,
    )
    versions = {name: version(name) for name in _LIBRARIES}
    if not store.manifest_file.exists():
        records = store.transcript_files.folder, store.database.path
        if is_set(store.folder):
            raise InputError(f"{store.folder} holds several behaviours. Choose another --out.")
        for path in (store.behaviour_file, store.scenario_file, *records):
            if path.exists():
                raise InputError(f"{path} would be overwritten. Choose another folder for --out.")
        return spec, Progress(versions=versions, prices={**plan.settings.prices})

    old = store.spec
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
    progress.prices |= plan.settings.prices
    progress.stopped = ""

    # Methods that have begun stay, and none loses rounds.
    methods = store.begun_methods()
    methods |= {key: each for key, each in old.methods.items() if store.filtered.has_any(key.label)}
    for key, method in spec.methods.items():
        methods[key] = method.replace(rounds=max(method.rounds, methods.get(key, method).rounds))
    keeps_cap = old.chose_max_tokens and old.settings.max_tokens == spec.settings.max_tokens
    spec = spec.replace(
        date=old.date,
        methods=methods,
        among=max(old.among, spec.among),
        chose_max_tokens=spec.chose_max_tokens or keeps_cap,
    )
    if store.has_begun:
        spec = spec.replace(**old.model_dump(include={"samples", "search_samples", "extended"}))
    return spec, progress


def as_stored(methods: Mapping[MethodId, Method]) -> dict[MethodId, StoredMethod]:
    return {key: StoredMethod(**method.model_dump()) for key, method in methods.items()}


def pin(store: Store, behaviour: Behaviour, scenarios: list[Scenario]) -> list[Scenario]:
    """Refuse edits to whatever stored transcripts were made from. Returns the scenarios to play.

    Additions are fine. So is a new rubric or question, by which the transcripts are then judged
    again, unless the old scores have shaped them.
    """
    editable = () if store.progress.judge_in_rounds else digests.JUDGED_BY.values()
    for name in store.edited():
        if name not in editable:
            raise InputError(
                f"{store.folder}: {name} was edited after transcripts were made from it. "
                "Undo the edit, or use the edited file in a new run."
            )
    ready = playable(store, scenarios)
    pinned = digests.of_editable(behaviour, ready)
    if pinned != store.progress.pinned:
        store.progress.pinned = pinned
        store.save_progress()
    return ready


def _differences(store: Store, new: Spec, shares_scenarios: bool) -> Iterator[str]:
    old = store.spec
    held = store.held_settings()
    if new.settings.scenarios == old.settings.scenarios - unwritten(store).scenarios:
        # The user has lowered `scenarios` to the number that the auditor managed to write.
        held.discard("scenarios")
    # `thinking_tokens` may change, as errors advise, unless it has already cut some thinking.
    free = {role: {"device", "thinking_tokens"} for role in (*ROLES, "reference")}
    for role in ("target", "reference"):
        model = getattr(old.settings, role)
        if model and model.thinking_tokens is not None:
            messages = (each for played in store.transcripts.values() for each in played.messages)
            if any(message.reasoning_cut for message in messages):
                free[role].remove("thinking_tokens")
    before = old.settings.model_dump(include=held, exclude=free)
    after = new.settings.model_dump(include=held, exclude=free)
    yield from _compare(before, after)
    if "target" in held:
        flags = [
            {
                key: str(value)
                for key, value in each.settings.vllm.items()
                if not _CAPACITY.search(key)
            }
            for each in (old, new)
        ]
        yield from _compare(flags[0], flags[1], "vllm.")
    if old.behaviour and new.behaviour and (held or store.behaviour_file.exists()):
        was, now = (each.model_dump(exclude={"subtle"}) for each in (old.behaviour, new.behaviour))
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


def record_models(store: Store, progress: Progress, models: Iterable[ChatModel | Encoder]) -> None:
    """Note each model in `progress`. Refuses one that has changed since work was made with it."""
    held = store.held_settings() if store.manifest_file.exists() else set()
    for model in models:
        whose = REFERENCE_PREFIX if model.role == "reference" else ""
        if isinstance(model, ChatModel):
            _record_connection(store, progress, model, is_held=model.role in held)
            if model.role not in progress.prices and (price := model.price):
                progress.prices[model.role] = price
        for name, revision in model.revisions().items():
            before = progress.revisions.get(whose + name, revision)
            if before != revision and store.has_begun:
                raise InputError(
                    f"{whose}{name} has changed since this run began, at revision {before}. "
                    "Use another folder for --out."
                )
            progress.revisions[whose + name] = revision


def _record_connection(store: Store, progress: Progress, model: ChatModel, is_held: bool) -> None:
    role = model.role
    connection = model.connection()
    before = progress.connections.get(role, {})
    for key in connection.keys() & before.keys():
        if is_held and connection[key] != before[key]:
            raise InputError(
                f"{store.folder} holds a run whose {role} had another {key}. Connections are not "
                f"stored, so give the same {role}.{key} again, or another folder for --out."
            )
    progress.connections[role] = connection

    signature = model.signature()
    if not signature:
        return
    first = progress.signatures.get(role) if is_held else None
    is_same = first and len(first) == len(signature)
    if first and not (is_same and np.abs(np.subtract(first, signature)).mean() < _SAME_WEIGHTS):
        raise InputError(
            f"The server has other weights under the name {model.name} than when this run began. "
            "Use another folder for --out."
        )
    progress.signatures[role] = first or signature
