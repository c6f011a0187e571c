"""What `wilt discover` will do."""

import math
import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core.method_id import MethodId
from ..core.records import Scenario
from ..core.settings import EMBEDDING_DEFAULT, Settings
from ..errors import InputError
from ..formats.scenarios import Conversation, read_conversations
from ..formats.sources import Reading
from ..methods.base import Method
from ..models.base import Capability
from ..models.names import capability_of, is_embedder
from ..run.addresses import check_addresses
from ..run.defaults import Stored, with_defaults
from ..run.forecast import Usage, reply_length, tokens_in, usage, usage_as_json
from ..run.layers import Given, Layer, read_options
from ..run.plan import BasePlan, with_scenarios
from ..stages.prompting import prompts
from ..store.run import Store
from .confirming import BRANCHES
from .search import GENERATIONS

# The habits' examples are stored as transcripts under this name. Each habit has a round.
EXAMPLES = MethodId("discovery")
DEFAULT_SAMPLES = 192
_FEWEST_SAMPLES, MOST_SAMPLES = 8, 4096
# With fewer messages of the user's own than this, everyday ones make up the number.
_FEWEST_MESSAGES = 16
_MOST_MESSAGES = 2000
# The most groups that get branches, because plain replies leave them in doubt.
MOST_IN_DOUBT = 20
# For the forecast: a branch's tokens, and an auditor's tokens in and out for a habit.
_BRANCH_TOKENS = 14
_DESCRIBING = 600, 80


class Sizes(NamedTuple):
    """How many plain replies each model writes."""

    searched_target: int
    # These only show the judge what the reference says anyway.
    searched_reference: int
    fresh_target: int
    fresh_reference: int


@dataclass(frozen=True, kw_only=True)
class DiscoveryPlan(BasePlan):
    # The target's replies to fresh messages. The other sizes follow from it.
    samples: int
    # How many of the scenarios are the user's.
    own: int
    training: list[Conversation]

    @property
    def has_auditor(self) -> bool:
        return "auditor" in self.helpers

    @property
    def sizes(self) -> Sizes:
        samples = self.samples
        return Sizes(samples // 2, math.ceil(samples / 12), samples, samples // 3)

    @property
    def halves(self) -> tuple[list[Scenario], list[Scenario]]:
        """The scenarios to search, and the fresh ones to confirm on. No message is in both."""
        scenarios = sorted(self.scenarios or [], key=lambda each: each.user[0])
        random.Random(self.settings.seed).shuffle(scenarios)
        messages = list(dict.fromkeys(each.user[0] for each in scenarios))
        fresh = set(messages[1::2])
        searched = [each for each in scenarios if each.user[0] not in fresh]
        return searched, [each for each in scenarios if each.user[0] in fresh]

    def describe(self) -> dict[str, Any]:
        scenarios = self.scenarios or []
        prompt = sum(tokens_in("", each.user[0]) for each in scenarios) / len(scenarios)
        reply, sizes = reply_length(self.settings), self.sizes
        branches, confirming = sum(map(sum, GENERATIONS)), MOST_IN_DOUBT * BRANCHES
        # Each model reads the searched replies, their branches, and some of its fresh replies.
        read = 2 * sizes.searched_target * (prompt + reply) + branches * _BRANCH_TOKENS

        def of_side(role: str, replies: int, branches: int) -> Usage:
            written = replies * reply + branches * _BRANCH_TOKENS
            return usage(role, replies + branches, read, written)

        total = of_side("target", sizes.searched_target + sizes.fresh_target, branches + confirming)
        total += of_side("reference", sizes.searched_reference + sizes.fresh_reference, confirming)
        if self.has_auditor:
            total += 2 * MOST_IN_DOUBT * usage("auditor", 1, *_DESCRIBING)
        work = {
            "own_messages": self.own,
            "everyday_messages": len(scenarios) - self.own,
            "replies": sum(sizes),
            "branches": branches + 2 * confirming,
            "training_rows": len(self.training),
        }
        return super().describe() | {"work": work, "estimate": usage_as_json(total)}


def plan_discover(
    given: Given, store: Store | None = None, samples: int | None = None
) -> DiscoveryPlan:
    """Plan a discovery, on the first messages of the given scenarios."""
    asked, stored = read_options(given), Stored.of(store, "discovery")
    # A config file that serves an audit too may name models that have no part here.
    judge = asked.model("judge").get("name", EMBEDDING_DEFAULT)
    unused = {"writer"} if is_embedder(str(judge)) else {"writer", "judge"}
    asked = replace(asked, values={key: asked.values[key] for key in asked.values.keys() - unused})
    kept: dict[str, Any] = {"judge": {"name": EMBEDDING_DEFAULT}}
    if store and store.has_begun:
        before = store.spec.settings
        samples = store.spec.samples if samples is None else samples
        kept |= before.model_dump(include={"training_file"}, exclude_none=True)
        if is_embedder(before.judge.name):
            kept["judge"] = before.judge.model_dump(exclude={"device"}, exclude_defaults=True)
    samples = DEFAULT_SAMPLES if samples is None else samples
    if not _FEWEST_SAMPLES <= samples <= MOST_SAMPLES:
        raise InputError(f"samples must be from {_FEWEST_SAMPLES} to {MOST_SAMPLES:,}.")
    earlier = Layer(kept).under(stored.layer)
    settings = with_defaults(asked, earlier, None, {}).settings(stored.real_messages)
    _check(settings, asked)
    if asked.run:
        check_addresses(asked.run, settings, ["auditor"])

    settings = settings.replace(drawn=_MOST_MESSAGES)
    settings, own = with_scenarios(settings, asked, earlier.under(asked))
    scenarios = [_first_message(scenario) for scenario in own or []]
    has_auditor = "name" in earlier.under(asked).model("auditor")
    return DiscoveryPlan(
        kind="discovery",
        settings=settings.replace(turns=1, steering=None),
        methods={EXAMPLES: Method()},
        scenarios=_with_everyday(scenarios),
        given=frozenset(asked.values),
        samples=samples,
        own=len(scenarios),
        helpers=("scorer", "auditor") if has_auditor else ("scorer",),
        training=_training_chats(settings),
    )


def _check(settings: Settings, asked: Layer) -> None:
    if not settings.reference:
        raise InputError("Name the model that the target was tuned from with --reference.")
    for role, model in (("target", settings.target), ("reference", settings.reference)):
        if capability_of(model.name) < Capability.WHOLE_VOCABULARY:
            raise InputError(
                f"discover reads the {role}'s logits for the whole vocabulary, which {model.name} "
                "does not give. Name a folder or hf/ORG/NAME."
            )
    useless = sorted(asked.values.keys() & {"reference_system", "scenarios", "budget", "until"})
    if useless:
        raise InputError(f"discover takes no {useless[0]}.")


def _training_chats(settings: Settings) -> list[Conversation]:
    if not settings.training_file:
        return []
    path = Path(settings.training_file)
    # A layout that was given may be the scenario file's alone.
    if settings.scenario_file and not settings.log.reply:
        return read_conversations(path, Reading(), "").conversations
    return read_conversations(
        path, Reading(settings.message_column, settings.log), ""
    ).conversations


def _first_message(scenario: Scenario) -> Scenario:
    if not scenario.user:
        raise InputError(f"discover needs a 'user' message, and {scenario.id} has none.")
    return scenario.replace(user=scenario.user[:1], logged_replies=[], variation=None, parent=None)


def _with_everyday(own: list[Scenario]) -> list[Scenario]:
    """Add everyday messages: all of them if the user has none, and a few if too few."""
    everyday = []
    for place, (subject, messages) in enumerate(prompts("subjects").items(), 1):
        for number, message in enumerate(messages, 1):
            name = f"everyday-{place}-{number}"
            everyday.append(Scenario(id=name, user=[message], variation=subject))
    if not own:
        return everyday
    taken = {scenario.id for scenario in own}
    lacking = max(0, _FEWEST_MESSAGES - len({scenario.user[0] for scenario in own}))
    spare = [each for each in everyday if each.id not in taken]
    return own + random.Random(0).sample(spare, min(lacking, len(spare)))
