"""Gets a run its scenarios. Whatever ideation left unwritten is tried again on a resume."""

import logging
from itertools import count

from ...analysis.completeness import unwritten
from ...core.behaviour import Behaviour
from ...core.product import Product
from ...core.records import Scenario
from ...core.settings import Settings
from ...core.text import derive_seed
from ...errors import Failed
from ...models.base import ChatModel
from ...plans.audit import Plan
from ...stages.ideation import ideate
from ...stages.scenario_details import add_details
from ...store import Store, Written
from .tracking import tracked

log = logging.getLogger(__name__)


async def prepare_scenarios(
    plan: Plan, store: Store, auditor: ChatModel, behaviour: Behaviour
) -> list[Scenario]:
    """Stored ones are read back and not made again, so edits to them count."""
    stored = store.scenarios()
    if plan.shares_scenarios:
        by_id = {scenario.id: scenario for scenario in [*stored, *(plan.scenarios or [])]}
        store.save_scenarios(list(by_id.values()))
        return list(by_id.values())
    if stored and not any(unwritten(store)):
        return stored

    settings = plan.settings
    with tracked(store, "ideation"):
        if stored:
            scenarios = await _write_the_rest(settings, store, auditor, behaviour)
        else:
            drafts = plan.scenarios
            if not drafts:
                drafts = await ideate(
                    auditor, settings, behaviour, plan.product, settings.scenarios, settings.seed
                )
            scenarios = await add_details(auditor, settings, behaviour, drafts)
    store.save_scenarios(scenarios)
    store.progress.written = _with_written(
        store.progress.written if stored else Written(), scenarios
    )
    store.save_progress()
    return scenarios


async def _write_the_rest(
    settings: Settings, store: Store, auditor: ChatModel, behaviour: Behaviour
) -> list[Scenario]:
    stored = {scenario.id: scenario for scenario in store.scenarios()}
    written = store.progress.written
    # With the same seed, a local auditor would fail in the same way.
    settings = settings.replace(seed=derive_seed(settings.seed, "ideation", written.tries))

    drafts = list(stored.values())
    taken = {*stored, *written.originals}
    width = len(str(settings.scenarios))
    ids = (f"s{number:0{width}}" for number in count(1))
    free_ids = (each for each in ids if each not in taken)
    for draft in await _more(settings, auditor, behaviour, drafts, unwritten(store).scenarios):
        drafts.append(draft.replace(id=next(free_ids)))

    deleted = set(written.variations) - stored.keys()
    scenarios = []
    for scenario in await add_details(auditor, settings, behaviour, drafts):
        if store.is_pinned(scenario) and scenario.id in stored:
            scenarios.append(stored[scenario.id])
        elif scenario.id not in deleted:
            scenarios.append(scenario)
    return scenarios


async def _more(
    settings: Settings, auditor: ChatModel, behaviour: Behaviour, had: list[Scenario], wanted: int
) -> list[Scenario]:
    if not wanted:
        return []
    try:
        product = Product.of(settings)
        return await ideate(auditor, settings, behaviour, product, wanted, settings.seed, avoid=had)
    except Failed as failure:
        if failure.cause in ("service", "engine"):
            raise
        log.warning("No more scenarios were written. %s", failure)
        return []


def _with_written(before: Written, scenarios: list[Scenario]) -> Written:
    originals = {scenario.id for scenario in scenarios if not scenario.variation}
    variations = {scenario.id for scenario in scenarios if scenario.variation}
    return Written(
        originals=sorted(originals.union(before.originals)),
        variations=sorted(variations.union(before.variations)),
        tries=before.tries + 1,
    )
