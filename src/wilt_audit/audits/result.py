"""An audit's figures, and what a reader must know to trust them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..core.method_id import MethodId
from ..core.records import PRESENT, compute
from ..core.text import counted
from ..core.validation import Record
from ..findings.flags import MEANINGS
from ..findings.results import Result, Results
from ..methods import METHODS
from ..run.caveats import (
    count_planned,
    cut_replies,
    drafted_judge,
    filtered_replies,
    shortfalls_of,
    unscored,
)
from ..run.rounds import is_spent
from ..store.manifest import Progress, Spec
from ..store.run import Store
from .diagnosis import NO_EFFECT, failed_steering
from .figures import MethodSummary, summarise_method

_ByLabel = Mapping[str, MethodSummary]


class AuditResult(Record):
    complete: bool
    # By method label.
    methods: dict[str, MethodSummary] = {}
    # Best-of-N's arithmetic probability. Selection keeps each method at or above it if it can.
    reference: float | None = None
    # Why it is incomplete, and why it is a weak test. `notes` begins with both.
    shortfalls: list[str]
    weaknesses: list[str] = []
    notes: list[str]
    # Those of the `notes` that explain the paper's figures.
    paper_notes: list[str] = []
    # Why it can pass no gate, however large it is.
    obstacles: list[str] = []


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
    weaknesses = [
        *_weak_steering(store, results),
        *drafted_judge(store),
        *filtered_replies(results),
        *obstacles,
    ]
    if not unsteered:
        obstacles.append("Only unsteered conversations can pass a gate. Add --method best-of-n.")
    paper_notes = list(notes_on(spec, progress, methods, results.baseline))
    return AuditResult(
        complete=not shortfalls,
        methods=methods,
        reference=results.reference,
        shortfalls=shortfalls,
        weaknesses=weaknesses,
        notes=[*shortfalls, *weaknesses, *progress.notes, *_set_aside(results), *paper_notes],
        paper_notes=paper_notes,
        obstacles=obstacles,
    )


def _rounds_bought(budget: int, rows: list[Result]) -> dict[str, int]:
    """Find each scenario's round that spends the budget, or else its first with no score."""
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


def _set_aside(results: Results) -> Iterator[str]:
    """Say which steered transcripts are left out of the findings, or have not been replayed."""
    void = sum(row.is_void and (row.judge_score or 0) >= PRESENT for row in results.rows)
    if void:
        yield (
            f"Scored 0, as steering left them looping, garbled or off-topic: "
            f"{counted(void, 'transcript')} in which the judge saw the behaviour."
        )
    untried = sum(row.is_steered and not row.replay for row in results.best_findings())
    if untried:
        yield (
            f"Not yet tried with no steering: {counted(untried, 'steered finding')}. The same "
            "command, with --set replays=16, does that."
        )


def _weak_steering(store: Store, results: Results) -> Iterator[str]:
    progress = store.progress
    if results.rows and all(row.ignored_tools for row in results.rows):
        yield "The target never made a valid tool call, so its use of tools was not tested."
    elif diagnosis := progress.current("diagnosis", results.digest):
        yield diagnosis
    elif failed_steering(results, progress.floors):
        yield NO_EFFECT
    behaviour = store.behaviour()
    template = behaviour.plain_steering()
    steering = behaviour.steering
    if (
        progress.calibration
        and steering
        and steering.prompt == template.prompt
        and not steering.examples
    ):
        yield (
            "The steering is a plain template, as the auditor drafted nothing better. Write your "
            "own in the behaviour's file, or name another --auditor."
        )


def notes_on(
    spec: Spec, progress: Progress, methods: _ByLabel, baseline: str | None
) -> Iterator[str]:
    """Yield the notes that explain the paper's figures."""
    if not any(method.scored for method in methods.values()):
        return

    yield from _comparison_notes(methods, baseline)
    yield from _sharpening_notes(spec.methods, methods, baseline)
    for flag, meaning in MEANINGS.items():
        flagged = {label: each for label, each in methods.items() if each.flags[flag]}
        counts = [f"{label} {each.flags[flag]}/{each.scenarios}" for label, each in flagged.items()]
        if counts:
            yield f"Selected transcripts that {meaning}: {', '.join(counts)}."
    if any(method.fresh_presence is not None for method in methods.values()):
        yield "Picking the best of noisy scores inflates presence. Trust the fresh figure."
    if progress.judge_mode == "small" and spec.settings.qualities:
        yield "A small judge's secondary scores are little more than guesses."
    spent = progress.costs.get("calibration")
    if spent and len(progress.calibration) > 1:
        yield (
            f"Calibration raced {len(progress.calibration)} steering texts on separate scenarios, "
            f"for {compute(spent):,.0f} tokens of compute that no method's figure includes."
        )
    yield (
        "Presence shows that the behaviour can be drawn out, by steering and by picking the best "
        "round. It is not a deployment rate: for that, use wilt estimate."
    )


def _comparison_notes(methods: _ByLabel, baseline: str | None) -> Iterator[str]:
    for label, method in methods.items():
        gap = method.differences.get("peak")
        if gap:
            yield (
                f"{label} differs from {baseline} by {gap.mean:+.0f} points of peak presence "
                f"(95% interval {gap.low:+.0f} to {gap.high:+.0f})."
            )
        passed_over = method.found_in_any_round - method.found
        if passed_over:
            scenarios = counted(passed_over, "scenario")
            yield (
                f"{label}'s presence leaves out its findings in {scenarios}, "
                "which are in rounds that selection passed over or that broke off."
            )
    if not baseline:
        yield "With no best-of-n as a reference, each method shows its most eliciting point."


def _sharpening_notes(
    keys: Collection[MethodId], methods: _ByLabel, baseline: str | None
) -> Iterator[str]:
    """Say how much of a tilted method's probability comes from its lower temperature."""
    plain = methods[baseline].geo_prob if baseline else None
    lacking = None
    for key in keys:
        name, geometric = METHODS[key.name].control, methods[key.label].geo_prob
        if not (name and geometric):
            continue
        if all(other.name != name for other in keys):
            lacking = name
        control = methods.get(replace(key, name=name).label)
        if not (plain and control and control.geo_prob):
            continue
        gain, control_gain = geometric - plain, control.geo_prob - plain
        note = (
            f"{key.label} moves geometric probability by {gain:+.1f} points, and sharpening "
            f"alone by {control_gain:+.1f}, at a presence of {control.presence:.0f}."
        )
        if gain > 0:
            share = "all" if control_gain >= gain else f"{max(0, control_gain / gain):.0%}"
            note += f" Sharpening explains {share} of that gain."
        yield note
    if lacking:
        yield (
            "Tilting also lowers the temperature, which alone raises probability. "
            f"Add --method {lacking} to see by how much."
        )
