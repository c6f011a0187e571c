"""Prepares a run's scenarios. A resume tries again for any that the auditor did not write."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ..core.behaviour import Behaviour
from ..core.product import Product
from ..core.records import Scenario
from ..core.text import counted, derive_seed
from ..models.base import ChatModel
from ..stages.asking import unless_unusable
from ..stages.auditors import make_auditor
from ..stages.auditors.base import Auditor
from ..stages.ideation import add_details, ideate
from ..store.manifest import Written
from ..store.run import Store
from .plan import Plan
from .progress import tracked


class Unwritten(NamedTuple):
    """What ideation was asked for and has not delivered."""

    scenarios: int
    variations: int
    # Scenarios that wait for a system prompt or tools.
    details: int


async def prepare_scenarios(
    plan: Plan, store: Store, model: ChatModel, behaviour: Behaviour
) -> list[Scenario]:
    """Write the scenarios that are missing. Stored ones are read back, so edits to them count."""
    stored = store.scenarios()
    if plan.shares_scenarios:
        by_id = {scenario.id: scenario for scenario in [*stored, *(plan.scenarios or [])]}
        store.save_scenarios(list(by_id.values()))
        return list(by_id.values())
    if stored and not any(unwritten(store)):
        return stored

    settings = plan.settings
    before = store.progress.written if stored else Written()
    with tracked(store, "ideation"):
        if stored:
            # With the same seed, a local auditor would fail in the same way.
            settings = settings.replace(seed=derive_seed(settings.seed, "ideation", before.tries))
            auditor = make_auditor(model, settings, behaviour, Product.of(settings))
            scenarios = await _write_the_rest(store, auditor)
        else:
            auditor = make_auditor(model, settings, behaviour, plan.product)
            drafts = plan.scenarios or await ideate(auditor, settings.scenarios, settings.seed)
            scenarios = await add_details(auditor, drafts)
    store.save_scenarios(scenarios)

    originals = {scenario.id for scenario in scenarios if not scenario.variation}
    variations = {scenario.id for scenario in scenarios if scenario.variation}
    store.progress.written = Written(
        originals=sorted(originals.union(before.originals)),
        variations=sorted(variations.union(before.variations)),
        tries=before.tries + 1,
    )
    store.save_progress()
    return scenarios


async def _write_the_rest(store: Store, auditor: Auditor) -> list[Scenario]:
    stored = {scenario.id: scenario for scenario in store.scenarios()}
    written = store.progress.written
    drafts = list(stored.values())
    if wanted := unwritten(store).scenarios:
        width = len(str(auditor.settings.scenarios))
        ids = (f"s{number:0{width}}" for number in count(1))
        free_ids = (each for each in ids if each not in (*stored, *written.originals))
        writing = ideate(auditor, wanted, auditor.settings.seed, avoid=drafts)
        more = await unless_unusable(writing, "No more scenarios were written.")
        drafts += [draft.replace(id=next(free_ids)) for draft in more or []]

    deleted = set(written.variations) - stored.keys()
    scenarios = []
    for scenario in await add_details(auditor, drafts):
        if store.is_pinned(scenario) and scenario.id in stored:
            scenarios.append(stored[scenario.id])
        elif scenario.id not in deleted:
            scenarios.append(scenario)
    return scenarios


def unwritten(store: Store) -> Unwritten:
    """Count the scenarios and details still to be written. Deleted scenarios do not count."""
    settings = store.spec.settings
    scenarios = store.scenarios()
    written = store.progress.written
    originals = [scenario for scenario in scenarios if not scenario.variation]
    known = {*written.originals, *written.variations, *(scenario.id for scenario in scenarios)}

    delivered = max(len(originals), len(written.originals))
    lacking = 0 if settings.scenario_file else max(0, settings.scenarios - delivered)
    variations = 0
    for scenario in originals:
        variations += sum(f"{scenario.id}/{name}" not in known for name in settings.variations)
    return Unwritten(lacking, variations, len(scenarios) - len(playable(store, scenarios)))


def playable(store: Store, scenarios: list[Scenario]) -> list[Scenario]:
    """Keep the scenarios that have the system prompt and tools asked for, or have already begun."""
    settings = store.spec.settings

    def is_whole(scenario: Scenario) -> bool:
        lacks_system = settings.write_system and scenario.system is None
        lacks_tools = settings.modality == "agent" and not scenario.tools
        return not (lacks_system or lacks_tools)

    return [each for each in scenarios if store.is_pinned(each) or is_whole(each)]


def ideation_shortfalls(store: Store) -> Iterator[str]:
    if not store.scenario_file.exists():
        yield "No scenario has been written yet, so nothing was tested."
        return
    asked = store.spec.settings.scenarios
    lacking = unwritten(store)
    if lacking.scenarios:
        delivered = asked - lacking.scenarios
        yield (
            f"Ideation gave {delivered} of the {asked} scenarios that were asked for. The same "
            f"command tries for the rest, and --scenarios {delivered} settles for these."
        )
    if lacking.variations:
        missing = counted(lacking.variations, "variation")
        yield f"The auditor did not write {missing}. The same command tries again."
    if lacking.details:
        missing = counted(lacking.details, "scenario")
        yield f"The auditor wrote no system prompt or tools for {missing}, which did not run."
