"""`wilt discover`: the habits that a target has gained over the model that it was tuned from."""

import asyncio
from dataclasses import replace

from ..core.records import Scenario, Transcript, Unit
from ..core.settings import Settings
from ..core.text import slug
from ..errors import InputError
from ..models.tokens import TokenModel, token_model
from ..run.opening import Reporter, T, opened
from ..run.plan import BasePlan
from ..run.progress import tracked
from ..store import digests
from ..store.files import write, write_behaviour, write_scenarios
from ..store.run import Store
from .confirming import Confirmed, Confirmer, merged
from .describing import behaviour_of
from .phrases import Follower, Phrase, grouped
from .plan import EXAMPLES
from .replies import halves, plain_replies
from .result import Discovery, Habit, read_discovery
from .survey import Onset, survey

_MOST_GROUPS = 12
_SCENARIOS_KEPT = 32
# In nats a token. Past this, the two differ in most of what they say.
_UNLIKE = 0.5


async def run_discover(plan: BasePlan, store: Store, report: Reporter[T]) -> T:
    scenarios = plan.scenarios or []
    # Tools stay out of the run's digest of its scenarios.
    plan = replace(plan, scenarios=[scenario.replace(tools=[]) for scenario in scenarios])
    with opened(plan, store, report) as roles:
        assert roles.reference
        source = digests.of_discovery(store.spec, store.progress)
        if read_discovery(store).source != source:
            store.discovery_file.unlink(missing_ok=True)
            store.save_scenarios(scenarios)
            models = token_model(roles.target), token_model(roles.reference)
            found = await _search(plan.settings, store, scenarios, *models)
            write(store.discovery_file, found.replace(source=source), indent=1)
        return report(store)


async def _search(
    settings: Settings,
    store: Store,
    scenarios: list[Scenario],
    target: TokenModel,
    reference: TokenModel,
) -> Discovery:
    if not (target.mixes_with(reference) and target.shares_vocabulary(reference)):
        raise InputError(
            f"discover needs both models on one device, with one vocabulary. {reference.name} has "
            f"another of these than {target.name}."
        )
    with tracked(store, "plain replies"):
        searched, fresh = halves(await plain_replies(target, settings, scenarios))
    with tracked(store, "reading both models", len(searched)) as advance:
        surveyed = await survey(target, reference, searched, advance)

    follower = Follower(target, reference, surveyed)
    with tracked(store, "following gains", len(surveyed.onsets)) as advance:

        async def follow(onset: Onset) -> Phrase | None:
            phrase = await follower.follow(onset)
            advance(1)
            return phrase

        followed = await asyncio.gather(*map(follow, surveyed.onsets))
    groups = grouped([phrase for phrase in followed if phrase])

    confirmer = Confirmer(follower, settings, searched, fresh)
    with tracked(store, "confirming"):
        confirming = [confirmer.group(group) for group in groups[:_MOST_GROUPS]]
        phrases = [each for each in await asyncio.gather(*confirming) if each]
        confirmed = merged(phrases, await confirmer.shifts())
    confirmed.sort(key=lambda each: each.always)

    warnings = []
    if surveyed.divergence > _UNLIKE:
        warnings.append(
            f"The two models differ by {surveyed.divergence:.1f} nats a token, so in most of what "
            "they say. These are only the phrases that differ most."
        )
    if len(groups) > _MOST_GROUPS:
        warnings.append(
            f"Of {len(groups)} groups of phrases, the first {_MOST_GROUPS} were checked."
        )
    return Discovery(
        habits=[_stored(store, number, each) for number, each in enumerate(confirmed, 1)],
        searched=len(searched),
        confirmed_on=len(fresh),
        complete=True,
        warnings=warnings,
    )


def _stored(store: Store, number: int, found: Confirmed) -> Habit:
    """Write a habit's files, and its examples as transcripts."""
    behaviour = behaviour_of(found)
    name = f"habits/{number}-{slug(behaviour.name)}"
    write_behaviour(store.folder / f"{name}.yaml", behaviour)
    likeliest = [reply.scenario for reply in found.replies[:_SCENARIOS_KEPT]]
    write_scenarios(
        store.folder / f"{name}.jsonl", [each.replace(variation=None) for each in likeliest]
    )

    for reply, message in found.examples:
        unit = Unit(method=EXAMPLES.label, scenario=reply.scenario.id, round=number)
        messages = [*reply.prompt.messages, message]
        transcript = Transcript(**dict(unit), messages=messages, tools=list(reply.prompt.tools))
        store.transcripts.put(unit, transcript)

    return Habit(
        name=behaviour.name,
        description=behaviour.description,
        always=found.always,
        phrase=found.text,
        rate=found.rate,
        ratio=found.ratio,
        examples=[message.content for _, message in found.examples],
        behaviour=f"{name}.yaml",
        scenarios=f"{name}.jsonl",
        triggers=found.triggers,
    )
