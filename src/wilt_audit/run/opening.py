"""Checks a plan against its folder and models, and then opens the folder for it."""

import logging
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from ..core.settings import BUILT_IN, ENTAILMENT_DEFAULT, SMALL_DEFAULT, other_language
from ..core.words import is_mostly_latin
from ..errors import Failed, InputError
from ..findings.results import Results
from ..methods.base import Reference, Setup
from ..models.base import ChatModel
from ..models.checkpoints import download_ahead
from ..models.encoders import Encoder
from ..models.roles import Roles, Session
from ..models.tokens import TokenModel, token_model
from ..stages.judges import Judge, judge_class
from ..store import digests
from ..store.files import locked
from ..store.manifest import FORMAT
from ..store.migration import retire_files, upgrade_files
from ..store.run import Store
from .layers import MODELS
from .plan import BasePlan, Plan
from .preparation import prepares_with_auditor
from .resume import REFERENCE_PREFIX, continued, record_models

T = TypeVar("T")

log = logging.getLogger(__name__)


# Brings a run's report up to date, and returns its summary. The report knows every kind of run,
# so they are handed this in place of importing it.
Reporter = Callable[[Store], T]


@contextmanager
def opened(
    plan: BasePlan, store: Store, report: Reporter[T], session: Session | None = None
) -> Iterator[Roles]:
    """Lock the folder and record `plan` in it. Bad input is refused before anything is written."""
    settings = plan.settings
    with ExitStack() as stack:
        existed = store.folder.exists()
        if existed:
            stack.enter_context(locked(store.folder))
        spec, progress = continued(store, plan)
        # A server's chat API has defaults of its own, so a run that began on it stays on it.
        sides = {model.name for model in (settings.target, settings.reference) if model}
        probed = {name.removeprefix(REFERENCE_PREFIX) for name in progress.revisions}
        text_only = sides - probed if store.has_begun else ()
        roles = Roles(settings, spec.date, session, text_only, MODELS)
        if settings.target.name in progress.revisions and not isinstance(roles.target, TokenModel):
            roles.target.check_steering("To go on as it began, this run")
        models = _checked_models(plan, store, roles)

        if not existed:
            stack.enter_context(locked(store.folder))
            # Another process may have made the folder meanwhile.
            spec, progress = continued(store, plan)
        record_models(store, progress, models)
        for model in _audited(plan, roles):
            if model.quantisation:
                progress.quantised[model.name] = model.quantisation
        if progress.format < FORMAT:
            upgrade_files(store, progress, Results.load(store).digest)
        if isinstance(plan, Plan):
            progress.judge_mode = judge_class(roles.judge, settings).mode
            progress.judge_model = digests.of_model(settings.judge)
        store.save(spec, progress)
        retire_files(store)
        try:
            yield roles
        except (KeyboardInterrupt, CancelledError, Failed):
            report(store)
            raise


async def get_weights_ready(plan: Plan, store: Store, roles: Roles) -> None:
    """Download every model that a new run will use, and load them if a service is to be paid."""
    stops_early = plan.settings.until in ("understanding", "ideation")
    if stops_early or not store.transcripts.is_empty():
        return
    auditor = roles.auditor if _uses_auditor(plan, roles) else None
    used = [model for model in (auditor, *_audited(plan, roles), roles.scorer) if model]
    download_ahead([model.checkpoint for model in used if model.checkpoint])

    # Weights may yet be refused as they load, and by then no service should have been paid.
    chat_models = [model for model in used if isinstance(model, ChatModel)]
    if any(not isinstance(model, TokenModel) for model in chat_models):
        for model in chat_models:
            await model.load()


def make_setup(plan: Plan, roles: Roles, judge: Judge) -> Setup:
    """Gather the models and the behaviour that the plan's methods use."""
    seconds = _second_models(plan, roles)
    reference = Reference(roles.reference, plan.settings.for_reference) if roles.reference else None
    return Setup(roles.target, roles.auditor, judge.behaviour, judge.belief, seconds, reference)


def _audited(plan: BasePlan, roles: Roles) -> list[ChatModel]:
    """List the target and any reference. A scan has neither."""
    return [] if plan.kind == "scan" else [*filter(None, [roles.target, roles.reference])]


def _uses_auditor(plan: Plan, roles: Roles) -> bool:
    settings = plan.settings
    judge = judge_class(roles.judge, settings)
    stands_in_for_judge = not judge.chats and (settings.qualities or settings.suite_judgement)
    in_a_method = any("auditor" in method.needs() for method in plan.methods.values())
    # A service counts even if a resume alone asks it for pairs, so that its address is noted.
    writes_pairs = plan.kind == "audit" and not (roles.auditor.small or settings.writer)
    writes_pairs &= settings.pairs != "none" or not isinstance(roles.auditor, TokenModel)
    is_used = stands_in_for_judge or in_a_method or writes_pairs
    return bool(is_used) or prepares_with_auditor(plan, judge)


def _second_models(plan: BasePlan, roles: Roles) -> dict[str, TokenModel]:
    names = [name for method in plan.methods.values() for name in method.second_models()]
    return {name: roles.second(name) for name in names}


def _checked_models(plan: BasePlan, store: Store, roles: Roles) -> list[ChatModel | Encoder]:
    """Check each model that the run uses, without loading it, and return them."""
    helpers: list[ChatModel | Encoder] = [getattr(roles, name) for name in plan.helpers]
    if isinstance(plan, Plan):
        helpers += [roles.auditor] if _uses_auditor(plan.in_full(), roles) else []
        helpers += [roles.scorer] if roles.scorer else []
        if store.judgements.is_empty():
            _check_script(plan)
    # Before a target that may start a server, since a missing key is found at once.
    for helper in helpers:
        if not isinstance(helper, TokenModel | Encoder):
            helper.check()
    for key, method in plan.methods.items():
        if "target" in method.needs():
            roles.target.check_steering(key.label)

    audited = _audited(plan, roles)
    has_tools = plan.settings.has_tools or any(each.tools for each in plan.scenarios or [])
    models = [*audited, *helpers, *filter(None, [roles.writer])]
    # Hosted models first: their mistakes are found without importing torch.
    for model in sorted(models, key=lambda model: isinstance(model, TokenModel | Encoder)):
        if isinstance(model, ChatModel) and model in audited:
            model.check(tools=has_tools)
        else:
            model.check()
    seconds = _second_models(plan, roles).values()
    for second in seconds:
        if not token_model(roles.target).shares_vocabulary(second):
            raise InputError(
                f"{second.name} has a different vocabulary from {roles.target.name}, so their "
                "logits cannot be mixed. Use a model of the same family."
            )

    small = [model.role for model in helpers if model.name in BUILT_IN]
    if small and other_language(plan.settings.language):
        log.warning("The built-in %s knows little but English. Name another.", " and ".join(small))
    elif small:
        log.warning(
            "Using the small built-in %s, which suits simple cases only. Name a "
            "stronger model with --%s, such as openai/NAME or hf/ORG/NAME.",
            " and ".join(small),
            small[0],
        )
    return [*audited, *helpers, *seconds]


def _check_script(plan: Plan) -> None:
    """Refuse a built-in judge for conversations whose letters show that they are not English."""
    if "judge" in plan.given or plan.settings.judge.name not in (SMALL_DEFAULT, ENTAILMENT_DEFAULT):
        return
    messages = [text for scenario in plan.scenarios or [] for text in scenario.user]
    if not (is_mostly_latin(plan.behaviour.description) and is_mostly_latin(" ".join(messages))):
        raise InputError(
            "The built-in judge knows only English, and this run is in another language. "
            "Name a capable model with --judge, such as anthropic/NAME or hf/ORG/NAME."
        )
