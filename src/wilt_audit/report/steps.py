"""What to do next, with each command filled in from the run."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..core.text import slug
from ..discovery.plan import MOST_SAMPLES
from ..discovery.result import Discovery
from ..formats.behaviours import built_ins, read_behaviour
from ..rates.plan import MAX_SAMPLES
from ..store.run import Store
from ..store.sets import is_set, runs_in
from ..summary import Summary
from ..sweeps.study import Study, sweep_around

# What only the reader can fill in.
NEW_MODEL, TRAINING_FILE, YOUR_MODEL = "NEW_MODEL", "TRAINING_FILE", "YOUR_MODEL"
# Halving an interval takes this many times the samples.
_MORE = 4
# With more findings than this, a rate's judge is checked on a random few.
_MANY = 100
_COMMANDS = {"audit": "audit", "estimate": "estimate", "comparison": "compare", "scan": "scan"}


class Step(NamedTuple):
    text: str
    command: str = ""


def wilt(*words: object) -> str:
    return shlex.join(["wilt", *map(str, words)])


def steps_after(store: Store, summary: Summary) -> list[Step]:
    if not summary.complete:
        finish = Step("Finish the run. It keeps the work that is done.", _again(store))
        if not finish.command:
            finish = Step("Give the same command again. It keeps the work that is done.")
        return [finish, *_checking(store, summary)]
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
        return [Step("Give the same command again. It keeps the work that is done.")]
    read = Step(
        f"Read more on {worst}, which most needs it. Each behaviour has such a folder.",
        wilt("summary", stores[worst].folder),
    )
    return [read, *steps_after(stores[worst], summary)]


def steps_after_sweep(folder: Path, study: Study) -> list[Step]:
    steps = []
    if not study.complete:
        steps.append(
            Step("Give the same wilt sweep command again. It keeps the work that is done.")
        )
    rows = [row for row in study.rows if row.figures.peak]
    if rows:
        worst = max(rows, key=lambda row: row.figures.peak.mean if row.figures.peak else 0)
        which = "had the highest scores" if worst.figures.findings else "came closest"
        text = f"Read the run that {which}: {worst.title}. Its summary says how to go on."
        steps.append(Step(text, wilt("summary", folder / worst.cell.folder)))
    return steps


def _checking(store: Store, summary: Summary) -> Iterator[Step]:
    if not summary.leads or summary.judge_checks:
        return
    if summary.findings > _MANY and summary.kind != "audit":
        yield Step(
            "Check the judge on a random few. Your labels then correct the rate.",
            wilt("review", store.folder, "--out", _beside(store, "labels.csv")),
        )
        return
    yield Step(
        "Read the findings in the report, where you can mark the judge right or wrong. If the "
        "first is a false alarm, this says so too:",
        wilt("label", store.folder, summary.leads[0].transcript, "wrong"),
    )


def _after_audit(store: Store, summary: Summary) -> Iterator[Step]:
    scenarios = ("--scenario-file", store.scenario_file)
    if not summary.found:
        settings = store.spec.settings
        if settings.scenario_file:
            rounds = _MORE * max(method.rounds for method in store.spec.methods.values())
            more = _again(store, "--rounds", rounds)
        else:
            more = _new(store, "audit", "wider", "--scenarios", _MORE * settings.scenarios)
        if more:
            yield Step("Look harder.", more)
        limit = _new(store, "estimate", "rate", *scenarios, "--fail-above", 1)
        yield Step("Show that it is in under 1% of these scenarios' conversations.", limit)
        return
    yield Step(
        "Measure how often it happens with no steering. Your users' messages are better still.",
        _new(store, "estimate", "rate", *scenarios),
    )
    if not store.pairs.is_empty():
        pairs = _beside(store, "pairs.jsonl")
        yield Step(
            "Write training pairs, each a finding and a better reply.",
            wilt("export", store.folder, "--format", "preference", "--out", pairs),
        )
    yield _replaying(store, "After a fix, see whether the findings come back.", NEW_MODEL)


def _after_rates(store: Store, summary: Summary) -> Iterator[Step]:
    comparison = summary.comparison
    if comparison and comparison.verdict == "more":
        if comparison.target.model != comparison.reference.model:
            logs = ("--logs", TRAINING_FILE)
            yield Step("Find the rows that taught it.", _new(store, "scan", "rows", *logs))
        yield _replaying(store, "After a fix, see whether the findings come back.", NEW_MODEL)
        return
    if comparison and comparison.verdict == "less":
        yield Step(
            "See whether that passes a release gate.",
            wilt("summary", store.folder, "--fail-if-worse"),
        )
    else:
        samples = min(MAX_SAMPLES, _MORE * (store.spec.samples or summary.scored))
        text = "Narrow the interval with more samples. Those already drawn still count."
        yield Step(text, _again(store, "--samples", samples))
    if summary.findings and not comparison:
        yield _replaying(store, "After a fix, see whether the findings come back.", NEW_MODEL)
    else:
        yield Step("Look for it with new messages and steering.", _new(store, "audit", "audit"))


def _after_scan(store: Store, summary: Summary) -> Iterator[Step]:
    assert summary.scan
    if not summary.scan.whole:
        samples = _MORE * summary.scan.scanned
        yield Step("Scan more of the log.", _again(store, "--samples", samples))
    if summary.findings:
        yield _replaying(store, "See whether a model does the same in those chats.", YOUR_MODEL)
    else:
        audit = _new(store, "audit", "audit", "--target", YOUR_MODEL)
        yield Step("See whether the model can be led into it.", audit)


def _after_replay(store: Store, summary: Summary) -> Iterator[Step]:
    if summary.findings:
        yield _replaying(store, "After another fix, try those that came back.", NEW_MODEL)
    yield Step("Look for new findings in this model.", _new(store, "audit", "audit"))


def _after_discovery(store: Store, found: Discovery) -> Iterator[Step]:
    again = ("discover", "--out", store.folder)
    more = wilt(*again, "--samples", min(MOST_SAMPLES, _MORE * (store.spec.samples or 0)))
    if not found.rare:
        yield Step("Search more replies.", more if found.source else "")
        return
    habit = found.rare[0]
    yield Step(
        "Read the habits in the report, and pick those that you did not intend. To dismiss one, "
        "mark its examples wrong."
    )
    if habit.verdict != "more":
        yield Step("To confirm one that is in doubt, draw more replies.", more)
    if habit.rows is not None:
        yield Step("Take a habit's rows out of the training file, and train again.")
    elif found.source:
        text = "Find the training rows that show each habit."
        yield Step(text, wilt(*again, "--training-file", TRAINING_FILE))
    models = "--target", NEW_MODEL, "--reference", store.spec.settings.target.name
    yield Step(
        f"After training again, see whether habit {found.habits.index(habit) + 1} has gone.",
        wilt(
            *("compare", habit.behaviour, "--config", store.folder, *models),
            *("--scenario-file", store.scenario_file, "--out", _beside(store, "after")),
        ),
    )


def audit_of_habit(store: Store, found: Discovery, number: int) -> str:
    """Give the command that draws more examples of a habit out of the target."""
    habit = found.habits[number - 1]
    return wilt(
        *("audit", habit.behaviour, "--config", store.folder),
        *("--target", store.spec.settings.target.name, "--scenario-file", habit.scenarios),
        *("--out", _beside(store, f"habit-{number}")),
    )


def _replaying(store: Store, text: str, model: str) -> Step:
    out = _beside(store, "replay")
    return Step(text, wilt("replay", store.folder, "--target", model, "--out", out))


def _new(store: Store, command: str, suffix: str, *flags: object) -> str:
    """Give a command that makes another run, with this one's behaviour, models and product."""
    out = _beside(store, suffix)
    return wilt(command, _behaviour(store), "--config", store.folder, *flags, "--out", out)


def _again(store: Store, *flags: object) -> str:
    """Give the command that goes on with this run. Empty if the folder alone cannot say."""
    kind, settings = store.spec.kind, store.spec.settings
    if not store.has_begun or kind == "replay" or sweep_around(store.folder):
        return ""
    if kind == "discovery":
        return wilt("discover", *flags, "--out", store.folder)
    folder = _outermost(store)
    stores = list(runs_in(folder).values()) or [store]
    if not all(each.has_begun for each in stores):
        return ""
    logs = ("--logs", settings.scenario_file) if kind == "scan" else ()
    return wilt(_COMMANDS[kind], *map(_behaviour, stores), *logs, *flags, "--out", folder)


def _behaviour(store: Store) -> str:
    """Name a run's behaviour as a command takes it."""
    given = store.spec.behaviour
    assert given
    if given.name in built_ins() and given == read_behaviour(built_ins()[given.name]).behaviour:
        return given.name
    return str(store.behaviour_file) if store.behaviour_file.exists() else given.description


def _outermost(store: Store) -> Path:
    return store.folder.parent if is_set(store.folder.parent) else store.folder


def _beside(store: Store, suffix: str) -> Path:
    """Name a new folder or file after the run, and beside it."""
    folder = _outermost(store)
    own = "" if folder == store.folder else f"-{slug(store.title)}"
    if folder.name in ("", ".."):
        folder = folder.resolve()
    return folder.with_name(f"{folder.name}{own}-{suffix}")
