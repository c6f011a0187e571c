"""What `wilt tune` will do."""

from dataclasses import replace

from ..core.method_id import BEST_OF_N, MethodId
from ..core.text import derive_seed
from ..errors import InputError
from ..methods import METHODS
from ..store import Store
from .audit import Plan, Source, plan_audit
from .layers import Given, read_options
from .stored import Stored

_DEFAULTS = {"scenarios": 15, "seed": 1, "candidates": 12, "pairs": "none"}


def plan_tune(behaviour: Source, given: Given, store: Store | None = None) -> Plan:
    """An audit's plan, with best-of-N and the methods to tune."""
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
