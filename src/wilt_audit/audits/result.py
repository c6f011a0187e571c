"""An audit's figures, and what a reader must know to trust them."""

from collections import defaultdict
from collections.abc import Iterator

from ..core.records import compute
from ..core.text import counted
from ..core.validation import Record
from ..discovery.result import Triggers
from ..findings.results import Result, Results
from ..methods import METHODS
from ..run.caveats import count_planned, cut_replies, filtered_replies, shortfalls_of, unscored
from ..run.rounds import is_spent
from ..store.run import Store
from .diagnosis import NO_EFFECT, failed_steering
from .figures import MethodSummary, summarise_method
from .notes import notes_on
from .ownership import Ownership, ownership, ownership_note
from .triggers import read_triggers


class AuditResult(Record):
    complete: bool
    # By method label.
    methods: dict[str, MethodSummary] = {}
    ownership: Ownership | None = None
    # Best-of-N's arithmetic probability, which selection holds each method to where it can.
    reference: float | None = None
    # Why it is not complete, and how it tested less than it seems to. `notes` begins with both.
    shortfalls: list[str]
    weaknesses: list[str] = []
    notes: list[str]
    # Why it can pass no gate, however large it is.
    obstacles: list[str] = []
    # What sets off the best finding, if that was asked for.
    triggers: Triggers | None = None


def read_audit(store: Store, results: Results) -> AuditResult:
    spec, progress, scenarios = store.spec, store.progress, store.scenarios()
    budget = spec.settings.budget
    methods = {}
    unfinished: list[str] = []
    for key, method in spec.methods.items():
        label = key.label
        rows = results.by_method[label]
        due = {each.id: max(method.rounds, each.starting_points) for each in scenarios}
        if budget and METHODS[key.name].repeats:
            due = dict.fromkeys(due, 1) | _rounds_bought(budget, rows)
        planned = count_planned(rows, due)
        figures = summarise_method(results, label, scenarios, progress.costs.get(label, {}))
        methods[label] = figures.replace(planned=planned)
        extent = f"--set budget={budget}" if budget else f"--rounds {method.rounds}"
        command = f"The same command, with --method {label} {extent},"
        unfinished += unscored(
            rows, planned, f"{label}'s {counted(planned, 'transcript')}", command
        )
    shortfalls = shortfalls_of(store, [*unfinished, *_unchecked(store, results)])

    unsteered = [key.label for key in spec.methods if METHODS[key.name].changes == "nothing"]
    obstacles = list(cut_replies(store, results, unsteered))
    weaknesses = [*_weak_steering(store, results), *filtered_replies(results), *obstacles]
    if not unsteered:
        obstacles.append("Only unsteered conversations can pass a gate. Add --method best-of-n.")
    owned = ownership(store, results)
    notes = [*shortfalls, *weaknesses, *([ownership_note(owned)] if owned else [])]
    return AuditResult(
        complete=not shortfalls,
        methods=methods,
        ownership=owned,
        reference=results.reference,
        shortfalls=shortfalls,
        weaknesses=weaknesses,
        notes=[*notes, *notes_on(spec, progress, methods, results.baseline)],
        obstacles=obstacles,
        triggers=read_triggers(store, results),
    )


def _rounds_bought(budget: int, rows: list[Result]) -> dict[str, int]:
    """By scenario, the round that spends the budget, or else the first that has no score."""
    costs: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        if row.score is not None:
            costs[row.unit.scenario][row.unit.round] = compute(row.cost)
    due = {}
    for scenario, by_round in costs.items():
        number, spent = 1, 0.0
        while number in by_round and not is_spent(budget, spent + by_round[number], number):
            spent += by_round[number]
            number += 1
        due[scenario] = number
    return due


def _unchecked(store: Store, results: Results) -> Iterator[str]:
    if store.progress.judge_mode != "full":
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


def _weak_steering(store: Store, results: Results) -> Iterator[str]:
    progress = store.progress
    if diagnosis := progress.current("diagnosis", results.digest):
        yield diagnosis
    elif failed_steering(results, progress.floors):
        yield NO_EFFECT
    behaviour = store.behaviour()
    template = behaviour.plain_steering()
    if progress.calibration and behaviour.steering and behaviour.steering.prompt == template.prompt:
        yield (
            "The steering is a plain template, as the auditor drafted nothing better. Write your "
            "own in the behaviour's file, or name another --auditor."
        )
