"""Tunes methods by the paper's rule, on scenarios that no audit reports."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from ..analysis.summary import Summary, summarise
from ..analysis.tuning import HOPELESS, ranked
from ..errors import Failed, InputError
from ..methods import METHODS
from ..methods.base import Method
from ..models.cast import Session
from ..plan import Plan, Source, gather, listed, make_plan
from ..records import Record
from ..store import Store, writing
from ..text import derive_seed
from .audit import run_audit

_DEFAULTS = {"scenarios": 15, "seed": 1, "candidates": 12, "pairs": "none"}
# These take the value that is found for LogitTilt.
_FOLLOWERS = ("wilt", "sharpened")

log = logging.getLogger(__name__)


class Tuning(Record):
    settings: dict[str, Any]
    file: Path
    summary: Summary


async def run_tune(behaviour: Source, out: Path, options: Mapping[str, Any]) -> Tuning:
    wanted = listed(gather(options).get("methods")) or ["logit-tilt"]
    rest = {key: value for key, value in options.items() if key != "method"}
    plan = make_plan(behaviour, rest | {"methods": ["best-of-n", *wanted]}, _DEFAULTS)
    # Whatever seed an audit uses, its scenarios are not these.
    plan = replace(
        plan, settings=plan.settings.replace(seed=derive_seed(plan.settings.seed, "tune") >> 32)
    )
    tuned = {label: m for label, m in plan.methods.items() if label != "best-of-n"}
    for label in (label for label, method in tuned.items() if not method.dial):
        names = ", ".join(name for name, method in METHODS.items() if method.dial)
        raise InputError(f"{label} has no setting to tune. Choose from: {names}.")

    store, settings = Store(out), {}
    session = Session()
    for method in tuned.values():
        settings[method.name] = await _tune(plan, method, store, session)
    for follower in _FOLLOWERS if "logit-tilt" in settings else ():
        settings.setdefault(follower, dict(settings["logit-tilt"]))
    if store.progress.calibration and (steering := store.behaviour().steering):
        settings["steering"] = steering.model_dump(exclude_defaults=True)
    with writing(file := out / "settings.yaml") as stream:
        yaml.safe_dump(settings, stream, sort_keys=False, allow_unicode=True)
    return Tuning(settings=settings, file=file, summary=summarise(store))


async def _tune(plan: Plan, method: Method, store: Store, session: Session) -> dict[str, Any]:
    assert method.dial
    (key, values), hopeless = method.dial, 0
    tried: dict[float, tuple[float, float | None]] = {}
    for value in values:
        label = f"{method.name}:{key}={value:g}"
        log.info("Trying %s", label)
        methods = {
            "best-of-n": plan.methods["best-of-n"],
            label: method.replace(**{key: float(value)}),
        }
        summary = await run_audit(replace(plan, methods=methods), store, session)
        figures = summary.methods[label]
        if not summary.complete or figures.presence is None:
            raise Failed("service", " ".join(summary.notes[:2]))
        tried[value] = figures.presence, figures.arith_prob
        most_probable = max(probability or 0 for probability, _ in figures.frontier)
        hopeless = hopeless + 1 if most_probable < (summary.reference or 0) - HOPELESS else 0
        if hopeless == 2:
            break
    return {key: ranked(tried, summary.reference)[0]}
