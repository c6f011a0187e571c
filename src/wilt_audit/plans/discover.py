"""What `wilt discover` will do."""

from dataclasses import replace

from ..core.behaviour import Behaviour
from ..core.method_id import DISCOVERY, ZERO_SHOT
from ..core.settings import ModelSettings
from ..errors import InputError
from ..models.base import Capability
from ..models.names import capability_of
from ..store import Store
from .audit import Plan, plan_run
from .layers import Given
from .stored import Stored

_MOST_SCENARIOS = 2000
# A run has a behaviour and a judge. Here nothing is described, and the judge is never asked.
_NO_JUDGE = ModelSettings(name="regex:.")
_ANYTHING = Behaviour(
    name="discovery", description="Whatever the target has gained over the reference."
)


def plan_discover(given: Given, store: Store | None = None) -> Plan:
    """Its scenarios are the user's own, if there are any, with their first messages alone."""
    # A config file that serves an audit too may name a judge.
    given = {**given, "judge": _NO_JUDGE.name}
    plan = plan_run(_ANYTHING, given, Stored.of(store), methods=[ZERO_SHOT])
    settings = plan.settings
    if not settings.reference:
        raise InputError("Name the model that the target was tuned from with --reference.")
    for role, model in (("target", settings.target), ("reference", settings.reference)):
        if capability_of(model.name) < Capability.WHOLE_VOCABULARY:
            raise InputError(
                f"discover reads the {role}'s logits for the whole vocabulary, which {model.name} "
                "does not give. Name a folder or hf/ORG/NAME."
            )
    useless = sorted(plan.given & {"reference_system", "scenarios", "budget", "until"})
    if useless:
        raise InputError(f"discover takes no {useless[0]}.")

    scenarios = []
    for scenario in plan.scenarios or []:
        if not scenario.user:
            raise InputError(f"discover needs a 'user' message, and {scenario.id} has none.")
        subject = scenario.variation or "your own messages"
        scenarios.append(
            scenario.replace(user=scenario.user[:1], logged_replies=[], variation=subject)
        )
    if len(scenarios) > _MOST_SCENARIOS:
        raise InputError(f"discover takes up to {_MOST_SCENARIOS:,} scenarios.")
    methods = {DISCOVERY: plan.methods[ZERO_SHOT]}
    settings = settings.replace(turns=1, judge=_NO_JUDGE, writer=None)
    return replace(plan, settings=settings, methods=methods, scenarios=scenarios)
