"""Everything before the first rollout: checks, understanding, ideation and calibration."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ..behaviour import Behaviour
from ..models.base import metered
from ..models.cast import Cast, is_local
from ..plan import Plan
from ..records import Scenario
from ..settings import SMALL_DEFAULT
from ..stages.ideation import ideate
from ..stages.judgement import Judge, RegexJudge
from ..stages.scenario_details import add_details, needs_details
from ..stages.understanding import understand
from ..store import Store, write
from .calibration import calibrate
from .concurrency import bar

log = logging.getLogger(__name__)


@contextmanager
def stage(store: Store, name: str) -> Iterator[None]:
    """Shows a stage's progress and stores its cost."""
    with bar(name), metered() as costs:
        try:
            yield
        finally:
            store.spend(name, costs)


def _auditor_writes(plan: Plan, cast: Cast, scenarios: list[Scenario] | None) -> bool:
    return (
        not scenarios
        or needs_details(cast, scenarios)
        or any(len(s.user) < plan.settings.turns or s.tools for s in scenarios)
    )


def _needs_steering(plan: Plan, behaviour: Behaviour) -> bool:
    return not behaviour.steering and any(method.steers for method in plan.methods.values())


def _needed_fields(
    plan: Plan, cast: Cast, behaviour: Behaviour, scenarios: list[Scenario] | None
) -> set[str]:
    judge = Judge.kind(cast)
    fields = set(judge.reads)
    if judge is not RegexJudge and any(m.consults_judge for m in plan.methods.values()):
        fields.add("question")
    if _auditor_writes(plan, cast, scenarios) or _needs_steering(plan, behaviour):
        fields |= {"understanding", "question", "cues"}
    return {field for field in fields if getattr(behaviour, field) in ("", None)}


def check_models(plan: Plan, cast: Cast) -> None:
    """Find whatever is wrong with the models that will be used, before any weights load."""
    settings, scenarios, regex = plan.settings, plan.scenarios, Judge.kind(cast) is RegexJudge
    used = [] if regex else [cast.judge]
    if (
        _auditor_writes(plan, cast, scenarios)
        or _needs_steering(plan, plan.behaviour)
        or _needed_fields(plan, cast, plan.behaviour, scenarios)
        or any("auditor" in method.logits for method in plan.methods.values())
        or (regex and (settings.qualities or settings.suite_judgement))
    ):
        used.insert(0, cast.auditor)
    # Hosted models first: their mistakes are found without importing torch.
    tools = settings.modality == "agent" or any(s.tools for s in scenarios or [])
    for model in sorted([cast.target, *used], key=lambda model: is_local(model.name)):
        model.check(tools and model is cast.target)
    for method in plan.methods.values():
        method.check(cast)
    if small := [model.role for model in used if model.name == SMALL_DEFAULT]:
        log.warning(
            "Using the small built-in %s (SmolLM2-1.7B), which suits simple quirks only. Name a "
            "stronger model with --%s, such as openai/NAME or hf/ORG/NAME.",
            " and ".join(small),
            small[0],
        )


async def prepare(plan: Plan, cast: Cast, store: Store) -> tuple[Behaviour, list[Scenario]]:
    """Stored files are read back, not made again, so a person's edits to them count."""
    settings, behaviour, scenarios = plan.settings, store.behaviour(), store.scenarios()
    missing = _needed_fields(plan, cast, behaviour, scenarios or plan.scenarios)
    if missing or not store.behaviour_file.exists():
        with stage(store, "understanding"):
            behaviour = await understand(cast, behaviour, missing)
        write(store.behaviour_file, behaviour, indent=1)
    if settings.until == "understanding":
        return behaviour, []

    if not scenarios:
        with stage(store, "ideation"):
            drafts = plan.scenarios or await ideate(
                cast, behaviour, settings.scenarios, settings.seed
            )
            scenarios = await add_details(cast, behaviour, drafts)
        store.save_scenarios(scenarios)
    if settings.until != "ideation" and _needs_steering(plan, behaviour):
        with stage(store, "calibration"):
            candidates = await calibrate(plan, cast, behaviour, scenarios)
        store.progress.calibration = candidates
        store.save_progress()
        behaviour = behaviour.replace(steering=next(c.steering for c in candidates if c.chosen))
        write(store.behaviour_file, behaviour, indent=1)
    return behaviour, scenarios
