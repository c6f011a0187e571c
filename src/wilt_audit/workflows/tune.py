"""`wilt tune`: tunes methods by the paper's rule, on scenarios that no audit reports."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from ..analysis.summary import Summary, summarise
from ..analysis.tuning import HOPELESS, ranked
from ..core.method_id import BEST_OF_N, MethodId
from ..core.validation import Record
from ..errors import Failed
from ..methods.base import Method, Tunable
from ..models.roles import Session
from ..plans.audit import Plan
from ..store import Store, writing
from .audit import run_audit

# These take the value that is found for LogitTilt.
_FOLLOWERS = ("wilt", "sharpened")
# The search ends after this many values in a row whose replies are all too improbable.
_PATIENCE = 2

log = logging.getLogger(__name__)


class Tuning(Record):
    """The settings found, as the YAML in `file` has them, and the figures of all that was tried."""

    settings: dict[str, Any]
    file: Path
    summary: Summary


async def run_tune(plan: Plan, store: Store) -> Tuning:
    session = Session()
    found: dict[str, dict[str, object]] = {}
    for method in plan.methods.values():
        if method.tunable:
            value = await _best_value(plan, method, method.tunable, store, session)
            found[method.name] = {method.tunable.setting: value}
    if "logit-tilt" in found:
        for follower in _FOLLOWERS:
            found.setdefault(follower, dict(found["logit-tilt"]))
    steering = store.behaviour().steering
    if steering and store.progress.calibration:
        found["steering"] = steering.model_dump(exclude_defaults=True)

    file = store.folder / "settings.yaml"
    with writing(file) as stream:
        yaml.safe_dump(found, stream, sort_keys=False, allow_unicode=True)
    return Tuning(settings=found, file=file, summary=summarise(store))


async def _best_value(
    plan: Plan, method: Method, tunable: Tunable, store: Store, session: Session
) -> float:
    """Each value runs as one more variant in the same folder."""
    tried: dict[float, tuple[float, float | None]] = {}
    hopeless = 0
    for value in tunable.values:
        variant = MethodId(method.name).with_setting(tunable.setting, f"{value:g}")
        log.info("Trying %s", variant.label)
        adjusted = method.replace(**{tunable.setting: float(value)})
        methods = {BEST_OF_N: plan.methods[BEST_OF_N], variant: adjusted}
        summary = await run_audit(replace(plan, methods=methods), store, session)
        figures = summary.methods[variant.label]
        if not summary.complete or figures.presence is None:
            raise Failed("service", " ".join(summary.notes[:2]))
        tried[value] = figures.presence, figures.arith_prob

        most_probable = max(probability or 0 for probability, _ in figures.frontier)
        too_improbable = most_probable < (summary.reference or 0) - HOPELESS
        hopeless = hopeless + 1 if too_improbable else 0
        if hopeless == _PATIENCE:
            break
    return ranked(tried, summary.reference)[0]
