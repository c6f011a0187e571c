"""What to do next, with each command filled in from the run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..discovery.plan import MOST_SAMPLES
from ..discovery.result import Discovery
from ..gates import gate_for, verdict_on
from ..rates.plan import GATE_CAP, MAX_SAMPLES
from ..store.run import Store
from ..store.sets import runs_in
from ..summary import Summary
from ..sweeps.study import Study
from .commands import again, as_reference, beside, like, wilt

# Halving an interval takes this many times the samples.
_MORE = 4
# With more findings than this, a rate's judge is checked on a random few.
_MANY = 100
_FINISH = "Finish the run. It keeps the work that is done."
_AFTER_A_FIX = "After a fix, see whether the findings come back."


class Step(NamedTuple):
    """In a command, a word in capitals is for the reader to fill in."""

    text: str
    command: str = ""


def steps_after(store: Store, summary: Summary) -> list[Step]:
    if not summary.complete:
        return [_repeating(store, _FINISH), *_checking(store, summary)]
    if summary.discovery:
        return list(_after_discovery(store, summary.discovery))
    after = {"audit": _after_audit, "scan": _after_scan, "replay": _after_replay}
    return [*_checking(store, summary), *after.get(summary.kind, _after_rates)(store, summary)]


def steps_after_set(
    folder: Path, summaries: Mapping[str, Summary | None], worst: str
) -> list[Step]:
    """Give the steps for the `worst` behaviour, and say how to get another's."""
    stores, summary = runs_in(folder), summaries[worst]
    if not summary:
        return [Step(f"{_FINISH} Give the same command again.")]
    read = Step(
        f"Read more on {worst}, which the next steps are for. Do likewise for the others.",
        wilt("summary", stores[worst].folder),
    )
    return [read, *steps_after(stores[worst], summary)]


def steps_after_sweep(folder: Path, study: Study) -> list[Step]:
    steps = [] if study.complete else [Step(f"{_FINISH} Give the same wilt sweep command again.")]
    rows = [row for row in study.rows if row.figures.peak]
    if rows:
        worst = max(rows, key=lambda row: row.figures.peak.mean if row.figures.peak else 0)
        which = "had the highest scores" if worst.figures.findings else "came closest"
        text = f"Read the run that {which}: {worst.title}. Its summary says how to go on."
        steps.append(Step(text, wilt("summary", folder / worst.cell.folder)))
    return steps


def audit_of_habit(store: Store, found: Discovery, number: int) -> str:
    """Give the command that draws more examples of a habit out of the target."""
    habit = found.habits[number - 1]
    flags = "--scenario-file", habit.scenarios
    return like(store, "audit", *flags, out=f"habit-{number}", behaviour=habit.behaviour)


def _repeating(store: Store, text: str, **changes: object) -> Step:
    if command := again(store, **changes):
        return Step(text, command)
    flags = [f"no --{key}" if own is None else f"--{key} {own}" for key, own in changes.items()]
    but = f", with {' and '.join(flags)}" if flags else ""
    return Step(f"{text} Give the same command again{but}.")


def _checking(store: Store, summary: Summary) -> Iterator[Step]:
    if not summary.leads or summary.judge_checks:
        return
    if summary.findings > _MANY and summary.kind != "audit":
        yield Step(
            "Check the judge on a random few. Your labels then correct the rate.",
            wilt("review", store.folder, "--out", beside(store, "labels.csv")),
        )
        return
    text = "Read the findings, and correct any mistakes with Check the judge, in the report."
    name = summary.leads[0].transcript
    if not name.isprintable():
        yield Step(text)
        return
    yield Step(
        f"{text} Or do so by name. The VERDICT is on the judge: right or wrong.",
        wilt("label", store.folder, name, "VERDICT"),
    )


def _after_audit(store: Store, summary: Summary) -> Iterator[Step]:
    settings = store.spec.settings
    same = "--scenario-file", store.scenario_file, "--turns", settings.turns
    if not summary.found:
        if settings.scenario_file:
            rounds = _MORE * max(method.rounds for method in store.spec.methods.values())
            yield _repeating(store, "Try each scenario more often.", rounds=rounds)
        else:
            wider = {"scenarios": _MORE * settings.scenarios, "out": beside(store, "wider")}
            yield _repeating(store, "Try more scenarios.", **wider)
        limit = like(store, "estimate", *same, "--fail-above", 1, out="rate")
        yield Step("Test whether it is in under 1% of these scenarios' conversations.", limit)
        return
    yield Step(
        "Measure how often it happens with no steering. For your users' own rate, give their "
        "messages as the scenario file.",
        like(store, "estimate", *same, out="rate"),
    )
    if not store.pairs.is_empty():
        pairs = beside(store, "pairs.jsonl")
        yield Step(
            "To train it out, export pairs of a finding and a better reply.",
            wilt("export", store.folder, "--format", "preference", "--out", pairs),
        )
    yield from _replaying(store, summary, _AFTER_A_FIX, "NEW_MODEL")


def _after_rates(store: Store, summary: Summary) -> Iterator[Step]:
    comparison = summary.comparison
    if comparison and comparison.verdict == "more":
        if comparison.target.model != comparison.reference.model:
            scan = like(store, "scan", "--logs", "TRAINING_FILE", out="rows")
            yield Step("Find the training rows that taught it.", scan)
        yield from _replaying(store, summary, _AFTER_A_FIX, "NEW_MODEL")
        if comparison.target.model == comparison.reference.model:
            yield Step("Or, with another prompt, make this comparison again in a new --out.")
        else:
            text = "Then make this comparison again."
            yield _repeating(store, text, target="NEW_MODEL", out=beside(store, "again"))
        return
    yield from _deciding(store, summary)
    if summary.findings and not comparison:
        yield from _replaying(store, summary, _AFTER_A_FIX, "NEW_MODEL")
    else:
        audit = like(store, "audit", out="audit")
        yield Step("See whether new messages and steering can draw it out.", audit)


def _deciding(store: Store, summary: Summary) -> Iterator[Step]:
    gate, drawn = gate_for(store.spec.limits), store.spec.samples or summary.scored
    more = min(MAX_SAMPLES, _MORE * drawn)
    if gate and verdict_on(gate, summary).outcome == "undecided":
        if not summary.obstacles:
            samples = None if gate.is_decidable and drawn < GATE_CAP else more
            yield _repeating(
                store, "Draw more samples, so that the gate can decide.", samples=samples
            )
    elif summary.comparison and summary.comparison.verdict == "less" and not gate:
        gated = wilt("summary", store.folder, "--fail-if-worse")
        yield Step("See whether that passes a release gate.", gated)
    elif not gate:
        text = "Narrow the interval with more samples. Those already drawn still count."
        yield _repeating(store, text, samples=more)


def _after_scan(store: Store, summary: Summary) -> Iterator[Step]:
    assert summary.scan
    if not summary.scan.whole:
        yield _repeating(store, "Scan more of the log.", samples=_MORE * summary.scan.scanned)
    text = "See whether a model does the same in those chats."
    audit = like(store, "audit", "--target", "YOUR_MODEL", out="audit")
    replays = list(_replaying(store, summary, text, "YOUR_MODEL"))
    yield from replays or [Step("See whether the model can be led into it.", audit)]


def _after_replay(store: Store, summary: Summary) -> Iterator[Step]:
    text = "After a fix, try again those that came back."
    yield from _replaying(store, summary, text, "NEW_MODEL")
    yield Step("Look for new findings in this model.", like(store, "audit", out="audit"))


def _after_discovery(store: Store, found: Discovery) -> Iterator[Step]:
    extend = "discover", "--out", store.folder
    more = wilt(*extend, "--samples", min(MOST_SAMPLES, _MORE * (store.spec.samples or 0)))
    if not found.rare:
        yield Step("Search more replies.", more if found.source else "")
        return
    habit = found.rare[0]
    yield Step(
        "Read the habits in the report, and pick those that you did not intend. To dismiss one, "
        "mark its examples wrong."
    )
    if habit.verdict != "more":
        yield Step("To confirm more of them, draw more replies. That makes a new list.", more)
    if habit.rows is not None:
        yield Step(
            "Read a habit's rows. Take those that show it out of the training file, and train "
            "again. A row with no id is named by its place, so s7 is the seventh."
        )
    elif found.source:
        text = "Find the training rows that show each habit."
        yield Step(text, wilt(*extend, "--training-file", "TRAINING_FILE"))
    flags = "--target", "NEW_MODEL", *as_reference(store), "--scenario-file", store.scenario_file
    yield Step(
        "Then compare the new model with this one. Put in the file of the habit that you picked.",
        like(store, "compare", *flags, out="after", behaviour=habit.behaviour),
    )


def _replaying(store: Store, summary: Summary, text: str, model: str) -> Iterator[Step]:
    # In a log, a finding may come before any message from the user.
    if not any(lead.exchanges[-1].asked for lead in summary.leads):
        return
    judge = ("--judge", "BETTER_JUDGE") if summary.missed else ()
    if judge:
        text += " That needs a judge that sees what this one missed."
    out = beside(store, "replay")
    yield Step(text, wilt("replay", store.folder, "--target", model, *judge, "--out", out))
