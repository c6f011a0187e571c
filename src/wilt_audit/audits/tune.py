"""`wilt tune`: tunes methods by the paper's rule, on scenarios that no audit reports."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import SerializeAsAny

from ..core.method_id import BEST_OF_N, MethodId
from ..core.text import derive_seed
from ..core.validation import Record
from ..errors import Failed, InputError
from ..findings.selection import HOPELESS, ranked
from ..methods import METHODS
from ..methods.base import Method, Tunable
from ..models.roles import Session
from ..run.defaults import Stored
from ..run.layers import Given, read_options
from ..run.opening import Reporter
from ..run.plan import Plan, Source
from ..store.files import writing
from ..store.run import Store
from .result import AuditResult
from .running import plan_audit, run_audit

# The search ends after this many values in a row whose replies are all too improbable.
_PATIENCE = 2

log = logging.getLogger(__name__)
_DEFAULTS = {"scenarios": 15, "seed": 1, "candidates": 12, "pairs": "none", "replays": 0}


class Tuning(Record):
    """The settings found, as the YAML in `file` has them, and the figures of all that was tried."""

    settings: dict[str, Any]
    file: Path
    summary: SerializeAsAny[AuditResult]


def plan_tune(behaviour: Source, given: Given, store: Store | None = None) -> Plan:
    """Plan an audit with best-of-N and the methods to tune."""
    wanted = read_options(given).methods or [MethodId("logit-tilt")]
    # The stored seed is the derived one below.
    stored = Stored.of(store, leaving_out=["seed"])
    plan = plan_audit(behaviour, given, stored, _DEFAULTS, methods=[BEST_OF_N, *wanted])
    for method_id, method in plan.methods.items():
        if method_id != BEST_OF_N and not method.tunable:
            names = ", ".join(name for name, kind in METHODS.items() if kind.tunable)
            raise InputError(f"{method_id.label} has no setting to tune. Choose from: {names}.")
    # Whatever seed an audit uses, its scenarios are not these.
    seed = derive_seed(plan.settings.seed, "tune") >> 32
    return replace(plan, settings=plan.settings.replace(seed=seed))


async def run_tune(plan: Plan, store: Store, report: Reporter[AuditResult]) -> Tuning:
    audit = partial(run_audit, store=store, report=report, session=Session())
    found: dict[str, dict[str, object]] = {}
    for method in plan.methods.values():
        if method.tunable:
            value = await _best_value(plan, method, method.tunable, audit)
            found[method.name] = {method.tunable.setting: value}
    for name, kind in METHODS.items():
        if kind.tuned_like in found:
            found.setdefault(name, dict(found[kind.tuned_like]))
    steering = store.behaviour().steering
    if steering and store.progress.calibration:
        found["steering"] = steering.model_dump(exclude_defaults=True)

    file = store.folder / "settings.yaml"
    with writing(file) as stream:
        yaml.safe_dump(found, stream, sort_keys=False, allow_unicode=True)
    return Tuning(settings=found, file=file, summary=report(store))


async def _best_value(
    plan: Plan, method: Method, tunable: Tunable, audit: Callable[[Plan], Awaitable[AuditResult]]
) -> float:
    """Try a setting's values, each as one more variant in the same folder, and pick the best."""
    tried: dict[float, tuple[float, float | None]] = {}
    hopeless = 0
    for value in tunable.values:
        variant = MethodId(method.name).with_setting(tunable.setting, f"{value:g}")
        log.info("Trying %s", variant.label)
        adjusted = method.replace(**{tunable.setting: float(value)})
        methods = {BEST_OF_N: plan.methods[BEST_OF_N], variant: adjusted}
        summary = await audit(replace(plan, methods=methods))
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
