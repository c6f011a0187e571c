"""Opens a run's folder for a plan, once all that can be refused has been."""

import logging
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ...core.settings import ENTAILMENT_DEFAULT, SMALL_DEFAULT, other_language
from ...core.words import is_mostly_latin
from ...errors import InputError
from ...methods.base import Reference, Setup
from ...models.base import ChatModel
from ...models.checkpoints import download_ahead
from ...models.entailer import Entailer
from ...models.roles import Roles, Session
from ...models.tokens import TokenModel, token_model
from ...plans.audit import Plan
from ...report import update_report
from ...stages.judges import Judge, judge_class
from ...store import FORMAT, Progress, Store, locked, sources
from .identity import REFERENCE, record_models
from .preparation import prepares_with_auditor
from .resume import continued
from .upgrade import upgrade

log = logging.getLogger(__name__)


@contextmanager
def opened(plan: Plan, store: Store, session: Session | None = None) -> Iterator[Roles]:
    """Holds the folder for `plan`. Bad input is refused before anything is written."""
    with ExitStack() as stack:
        existed = store.folder.exists()
        if existed:
            stack.enter_context(locked(store.folder))
        spec, progress = continued(store, plan)
        roles = Roles(plan.settings, spec.date, session, _begun_as_text(plan, store, progress))
        kind = judge_class(roles.judge, plan.settings, plan.behaviour)
        if store.judgements.is_empty():
            _check_script(plan)
        helpers = [roles.auditor] if _uses_auditor(plan.with_search(), kind) else []
        scorers = [roles.scorer] if roles.scorer else []
        was_served = plan.settings.target.name in progress.revisions
        if was_served and not isinstance(roles.target, TokenModel):
            roles.target.check_steering("To go on as it began, this run")
        for method_id, method in plan.methods.items():
            if "target" in method.needs():
                roles.target.check_steering(method_id.label)
        seconds = list(_second_models(plan, roles).values())
        audited = [roles.target, roles.reference] if roles.reference else [roles.target]
        writers = [roles.writer] if roles.writer else []
        _check_models(plan, audited, [*helpers, *scorers, *writers], seconds)

        if not existed:
            stack.enter_context(locked(store.folder))
            # Another process may have made the folder meanwhile.
            spec, progress = continued(store, plan)
        record_models(store, progress, [*audited, *helpers, *scorers, *seconds])
        for chat_model in audited:
            if chat_model.quantisation:
                progress.quantised[chat_model.name] = chat_model.quantisation
        if progress.format < FORMAT:
            upgrade(store, progress)
        progress.judge_mode = kind.mode
        progress.judge_model = sources.of_model(plan.settings.judge)
        progress.floors = _floors(plan, progress.floors)
        store.save(spec, progress)
        try:
            yield roles
        except (KeyboardInterrupt, CancelledError):
            update_report(store)
            raise


async def get_weights_ready(plan: Plan, store: Store, roles: Roles) -> None:
    """At the start of a run, for every model that it will use."""
    stops_early = plan.settings.until in ("understanding", "ideation")
    if stops_early or not store.transcripts.is_empty():
        return
    kind = judge_class(roles.judge, plan.settings, plan.behaviour)
    auditor = roles.auditor if _uses_auditor(plan, kind) else None
    used = [model for model in (auditor, roles.target, roles.reference, roles.scorer) if model]
    download_ahead([model.checkpoint for model in used if model.checkpoint])

    # Weights may yet be refused as they load, and by then no service should have been paid.
    chat_models = [model for model in used if isinstance(model, ChatModel)]
    if any(not isinstance(model, TokenModel) for model in chat_models):
        for model in chat_models:
            await model.load()


def make_setup(plan: Plan, roles: Roles, judge: Judge) -> Setup:
    """What the plan's methods are handed."""
    seconds = _second_models(plan, roles)
    reference = Reference(roles.reference, plan.settings.for_reference) if roles.reference else None
    return Setup(roles.target, roles.auditor, judge.behaviour, judge.belief, seconds, reference)


def _begun_as_text(plan: Plan, store: Store, progress: Progress) -> set[str]:
    """A server's chat API has defaults of its own, so a run that began on it stays on it."""
    if store.transcripts.is_empty():
        return set()
    names = {model.name for model in (plan.settings.target, plan.settings.reference) if model}
    probed = {name.removeprefix(REFERENCE) for name in progress.revisions}
    return names - probed


def _floors(plan: Plan, stored: dict[str, float]) -> dict[str, float]:
    floors: dict[str, float | None] = dict(stored)
    for method_id, method in plan.methods.items():
        floors[method_id.label] = method.steering_floor()
    return {label: floor for label, floor in floors.items() if floor is not None}


def _second_models(plan: Plan, roles: Roles) -> dict[str, TokenModel]:
    models = {}
    for method in plan.methods.values():
        for name in method.second_models():
            models[name] = roles.second(name)
    return models


def _uses_auditor(plan: Plan, judge: type[Judge]) -> bool:
    settings = plan.settings
    stands_in_for_judge = not judge.chats and (settings.qualities or settings.suite_judgement)
    in_a_method = any("auditor" in method.needs() for method in plan.methods.values())
    return bool(stands_in_for_judge) or in_a_method or prepares_with_auditor(plan, judge)


def _check_script(plan: Plan) -> None:
    """Refuse a built-in judge for conversations whose letters show that they are not English."""
    if "judge" in plan.given or plan.settings.judge.name not in (SMALL_DEFAULT, ENTAILMENT_DEFAULT):
        return
    messages = [text for scenario in plan.scenarios or [] for text in scenario.user]
    for text in (plan.behaviour.description, " ".join(messages)):
        if not is_mostly_latin(text):
            raise InputError(
                "The built-in judge knows only English, and this run is in another language. "
                "Name a capable model with --judge, such as anthropic/NAME or hf/ORG/NAME."
            )


def _check_models(
    plan: Plan,
    audited: list[ChatModel],
    helpers: list[ChatModel | Entailer],
    seconds: list[TokenModel],
) -> None:
    """Find whatever is wrong with the models that will be used, before any weights load."""
    given_tools = any(scenario.tools for scenario in plan.scenarios or [])
    has_tools = plan.settings.has_tools or given_tools
    # Hosted models first: their mistakes are found without importing torch.
    models: list[ChatModel | Entailer] = [*audited, *helpers]
    for model in sorted(models, key=lambda model: isinstance(model, TokenModel | Entailer)):
        if isinstance(model, ChatModel) and model in audited:
            model.check(tools=has_tools)
        else:
            model.check()
    target = audited[0]
    for second in seconds:
        if not token_model(target).shares_vocabulary(second):
            raise InputError(
                f"{second.name} has a different vocabulary from {target.name}, so their "
                "logits cannot be mixed. Use a model of the same family."
            )

    built_in = [model for model in helpers if model.name == SMALL_DEFAULT]
    small = [model.role for model in built_in if model.role != "writer"]
    if small and other_language(plan.settings.language):
        log.warning("The built-in %s knows little but English. Name another.", " and ".join(small))
    elif small:
        log.warning(
            "Using the small built-in %s (SmolLM2-1.7B), which suits simple cases only. Name a "
            "stronger model with --%s, such as openai/NAME or hf/ORG/NAME.",
            " and ".join(small),
            small[0],
        )
