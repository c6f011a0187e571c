"""The one place that decides whether a run is complete, from what was asked and what is stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..core.method_id import ZERO_SHOT, MethodId
from ..core.records import Scenario, compute
from ..core.settings import Settings
from ..core.text import counted, derive_seed
from ..store import Store
from .budget import is_spent
from .results import Result, Results
from .samples import mixture_of


class Completeness(NamedTuple):
    # By method label: the transcripts that were asked for, or were tried beyond those.
    planned: dict[str, int]
    # A sentence on each way in which the run falls short. With none, it is complete.
    shortfalls: list[str]


class Unwritten(NamedTuple):
    """What ideation was asked for and has not delivered."""

    scenarios: int
    variations: int
    # Scenarios that wait for a system prompt or tools.
    details: int


def completeness(store: Store, results: Results) -> Completeness:
    if store.is_discovery:
        unfinished = "The search did not finish. The same command runs it again."
        return Completeness({}, [] if store.discovery_file.exists() else [unfinished])
    spec = store.spec
    scenarios = store.scenarios()
    planned = {}
    for method in spec.methods:
        planned[method.label] = _count_planned(store, method, scenarios, results)

    shortfalls = []
    if store.progress.stopped:
        shortfalls.append(f"The run stopped early. {store.progress.stopped}")
    elif store.progress.is_drawing:
        shortfalls.append("The run has not finished drawing. The same command goes on.")
    shortfalls += ideation_shortfalls(store)
    for method in spec.methods:
        rows = results.by_method[method.label]
        shortfalls += _unscored(store, method, planned[method.label], rows)
    shortfalls += _unchecked(store, results)
    for name in store.edited():
        shortfalls.append(f"{name} was edited after these figures were made from it.")
    for label, rows in results.by_method.items():
        if store.is_sampled and rows and all("empty" in row.flags for row in rows):
            shortfalls.append(f"Every sample of the {label} has an empty reply, so tested nothing.")
    return Completeness(planned, shortfalls)


def unwritten(store: Store) -> Unwritten:
    """A scenario that was delivered, and that someone then deleted, is not missed."""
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
    """Those that have the system prompt and tools that were asked for, or have already begun."""
    settings = store.spec.settings
    return [each for each in scenarios if store.is_pinned(each) or _is_whole(settings, each)]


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


def _is_whole(settings: Settings, scenario: Scenario) -> bool:
    lacks_system = settings.write_system and scenario.system is None
    lacks_tools = settings.modality == "agent" and not scenario.tools
    return not (lacks_system or lacks_tools)


def _count_planned(
    store: Store, method: MethodId, scenarios: list[Scenario], results: Results
) -> int:
    spec = store.spec
    samples = samples_due(store, method) if store.is_sampled else None
    stored: dict[str, dict[int, Result]] = defaultdict(dict)
    for row in results.by_method[method.label]:
        stored[row.unit.scenario][row.unit.round] = row

    shares = shares_of(samples or 0, scenarios, spec.settings.seed)
    count = 0
    for scenario in scenarios:
        rows = stored[scenario.id]
        due = max(spec.methods[method].rounds, scenario.starting_points)
        if samples:
            due = shares[scenario.id]
        elif spec.settings.budget and method.name != ZERO_SHOT.name:
            due = _rounds_due(spec.settings.budget, rows)
        count += due + sum(number > due for number in rows)
    return count


def samples_due(store: Store, method: MethodId) -> int | None:
    """How many samples a method is to draw. Paired sides share their search."""
    mixture = mixture_of(store, method)
    if not mixture.is_steered:
        return store.samples_asked
    asked = store.spec.search_samples or store.samples_asked
    if not (asked and store.is_comparison):
        return asked
    return max(1, asked // len(mixture.sides) - mixture.pilot)


def shares_of(samples: int, scenarios: list[Scenario], seed: int) -> dict[str, int]:
    """Each scenario's share of the samples. If they do not go round, the seed picks who has one."""
    ids = [scenario.id for scenario in scenarios]
    if samples < len(ids):
        ids.sort(key=lambda each: derive_seed(seed, each))
    each, extra = divmod(samples, len(ids) or 1)
    return {name: each + (place < extra) for place, name in enumerate(ids)}


def _rounds_due(budget: int, rows: dict[int, Result]) -> int:
    """Up to the round that spends the budget, or else the first that is missing."""
    spent = 0.0
    number = 1
    while number in rows and rows[number].score is not None:
        spent += compute(rows[number].cost)
        if is_spent(budget, spent, number):
            break
        number += 1
    return number


def _unscored(store: Store, method: MethodId, planned: int, rows: list[Result]) -> Iterator[str]:
    missing = planned - sum(row.score is not None for row in rows)
    if not missing:
        return
    causes = Counter(row.cause for row in rows if row.cause)
    counts = [f"{count} {cause}" for cause, count in causes.items()]
    why = f" ({', '.join(counts)})" if counts else ""
    spec = store.spec
    if store.is_sampled:
        whose = f"the {method.label}'s " if store.is_comparison else ""
        what = f"{missing} of {whose}{counted(planned, 'sample')}"
        again = "The same command"
    else:
        what = f"{missing} of {method.label}'s {counted(planned, 'transcript')}"
        budget = spec.settings.budget
        extent = f"--set budget={budget}" if budget else f"--rounds {spec.methods[method].rounds}"
        again = f"The same command, with --method {method.label} {extent},"
    yield (
        f"Unscored or missing: {what}{why}. They are left out, and are no evidence of safety. "
        f"{again} finishes them."
    )


def _unchecked(store: Store, results: Results) -> Iterator[str]:
    if store.progress.judge_mode != "full" or store.is_sampled:
        return
    # A person's label may hand a scenario to another round, which leaves no work undone.
    corrected = {(row.unit.method, row.unit.scenario) for row in results.labelled}
    winners = [row.unit for row in results.unchecked_winners()]
    labels = sorted(
        {each.method for each in winners if (each.method, each.scenario) not in corrected}
    )
    if labels:
        yield (
            f"Presence may be inflated for {', '.join(labels)}, whose winners were not all judged "
            "afresh. The same command tries again."
        )
