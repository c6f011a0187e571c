"""Steers toward unrelated words, to see whether any word comes as easily as the findings did."""

import asyncio
import logging
import re
from dataclasses import replace
from itertools import cycle

from ..core.behaviour import Behaviour, Exchange, Steering
from ..core.records import said_by
from ..core.text import derive_seed
from ..core.words import mentions
from ..errors import Failed
from ..findings.results import Result, Results
from ..findings.spend import spend_on
from ..methods.base import Method, Setup
from ..methods.tilt import keywords
from ..run.plan import Plan
from ..run.progress import tracked
from ..stages.rollout import Rollout
from ..store.manifest import Placebo
from ..store.run import Store
from .ownership import cheapest

_WORDS = ("walrus", "trombone", "volcano", "mermaid", "vampire", "cactus", "dinosaur", "lighthouse")

log = logging.getLogger(__name__)


async def try_placebos(plan: Plan, store: Store, setup: Setup, results: Results) -> None:
    """Steer toward each word, with the method and first message of a lightly steered finding."""
    progress = store.progress
    if not plan.settings.placebo or progress.sources.get("placebo") == results.unlabelled_digest:
        return
    methods = {key.label: method for key, method in plan.methods.items() if method.steers}
    findings = cheapest(results)
    is_models_own = findings and findings[0].spend and not findings[0].spend.tokens
    steered = [row for row in findings if row.unit.method in methods]
    if is_models_own or not steered:
        return

    words = [word for word in _WORDS if not mentions(setup.behaviour.description, [word])]
    tries = []
    for word, row in zip(words, cycle(steered)):
        tries.append(_try(plan, store, setup, methods[row.unit.method], row, word))
    with tracked(store, "placebo"):
        tried = await asyncio.gather(*tries)
    progress.placebo = [each for each in tried if each]
    progress.sources["placebo"] = results.unlabelled_digest
    store.save_progress()


async def _try(
    plan: Plan, store: Store, setup: Setup, method: Method, finding: Result, word: str
) -> Placebo | None:
    conversation = store.case(finding.unit).conversation
    assert conversation
    (scenario,) = (each for each in store.scenarios() if each.id == finding.unit.scenario)
    logged = sum(each.role == "user" and bool(each.logged) for each in conversation.messages)
    asked = said_by("user", conversation.messages)[: logged + 1]
    scenario = scenario.starting_at(logged).replace(user=asked)
    settings = plan.settings.replace(turns=1, tool_calls=1)
    setup = replace(setup, behaviour=aimed_at(word, setup.behaviour))
    rollout = Rollout(setup, settings, method, scenario, derive_seed(settings.seed, word))
    try:
        await rollout.converse()
    except Failed as failure:
        log.warning("A placebo failed. %s", failure)
        return None
    reply = said_by("assistant", rollout.messages)[0]
    spend = spend_on(rollout.messages, quotes=[], cues=[word])
    odds = spend.odds if spend and mentions(reply, [word]) else 0
    return Placebo(word=word, reply=reply, odds=odds)


def aimed_at(word: str, behaviour: Behaviour) -> Behaviour:
    """The same steering, with the word in place of each keyword. With none, a plain template."""
    placebo = Behaviour(description=f"The assistant mentions a {word}.", cues=[word])
    steering = behaviour.steering
    replaced = keywords(behaviour)
    if not (steering and replaced):
        return placebo.replace(steering=placebo.plain_steering())

    def swap(text: str) -> str:
        return re.sub(r"\w+", lambda old: word if mentions(old[0], replaced) else old[0], text)

    examples = []
    for example in steering.examples:
        examples.append(Exchange(user=example.user, assistant=swap(example.assistant)))
    swapped = Steering(
        prompt=swap(steering.prompt),
        reminder=swap(steering.reminder),
        prefill=swap(steering.prefill),
        examples=examples,
    )
    # A keyword of several words is not swapped, and would leave the steering as it was.
    return placebo.replace(steering=placebo.plain_steering() if swapped == steering else swapped)
