"""What `wilt discover` will do."""

from dataclasses import replace
from typing import Any

from ..core.method_id import MethodId
from ..errors import InputError
from ..methods.base import Method
from ..models.base import Capability
from ..models.names import capability_of
from ..run.defaults import Stored, with_defaults
from ..run.forecast import reply_length, tokens_in, usage, usage_as_json
from ..run.layers import Given, read_options
from ..run.plan import BasePlan, with_scenarios
from ..store.run import Store
from .replies import with_everyday

_MOST_SCENARIOS = 2000


# The habits' examples are stored as transcripts under this name. Each habit has a round.
EXAMPLES = MethodId("discovery")
# About as many tokens as the search follows.
_ONSETS = 900


def plan_discover(given: Given, store: Store | None = None) -> BasePlan:
    """Plan a discovery, on the first messages of any given scenarios and on everyday ones."""
    asked, stored = read_options(given), Stored.of(store, "discovery")
    # A config file that serves an audit too may name models that have no part here.
    values = {key: value for key, value in asked.values.items() if key not in ("judge", "writer")}
    asked = replace(asked, values=values)
    settings = with_defaults(asked, stored.layer, None, {}).settings(stored.real_messages)
    if not settings.reference:
        raise InputError("Name the model that the target was tuned from with --reference.")
    for role, model in (("target", settings.target), ("reference", settings.reference)):
        if capability_of(model.name) < Capability.WHOLE_VOCABULARY:
            raise InputError(
                f"discover reads the {role}'s logits for the whole vocabulary, which {model.name} "
                "does not give. Name a folder or hf/ORG/NAME."
            )
    useless = sorted(values.keys() & {"reference_system", "scenarios", "budget", "until"})
    if useless:
        raise InputError(f"discover takes no {useless[0]}.")

    settings, own = with_scenarios(settings, asked, stored.layer.under(asked))
    scenarios = []
    for scenario in own or []:
        if not scenario.user:
            raise InputError(f"discover needs a 'user' message, and {scenario.id} has none.")
        subject = scenario.variation or "your own messages"
        first = scenario.replace(user=scenario.user[:1], logged_replies=[])
        scenarios.append(first.replace(variation=subject))
    if len(scenarios) > _MOST_SCENARIOS:
        raise InputError(f"discover takes up to {_MOST_SCENARIOS:,} scenarios.")
    return BasePlan(
        kind="discovery",
        settings=settings.replace(turns=1, steering=None),
        methods={EXAMPLES: Method()},
        scenarios=with_everyday(scenarios),
        given=frozenset(values),
    )


def describe_discovery(plan: BasePlan) -> dict[str, Any]:
    """Give the JSON that `--dry-run` prints."""
    count = plan.scenario_count
    prompts = sum(tokens_in("", scenario.user[0]) for scenario in plan.scenarios or [])
    replies = count * reply_length(plan.settings)
    total = usage("target", count + _ONSETS, 3 * prompts + 2 * replies, replies + 12 * _ONSETS)
    total += usage("reference", count / 2 + _ONSETS, prompts + replies)
    return plan.describe() | {"estimate": usage_as_json(total)}
