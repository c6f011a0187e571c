"""What each command prints of its result."""

import json
from functools import singledispatch
from pathlib import Path

from ..analysis import headlines, sweep_tables, tables
from ..analysis.agreement import LABELS, Agreement
from ..analysis.comparisons import Comparison
from ..analysis.completeness import ideation_shortfalls
from ..analysis.habits import Discovery
from ..analysis.rates import Estimate
from ..analysis.results import Result, Results
from ..analysis.studies import Study
from ..analysis.summary import Summary
from ..analysis.tables import Table, format_figure
from ..core.records import Transcript
from ..core.text import printable, shorten
from ..core.validation import Record
from ..store import Case, Store
from ..workflows.rescore import Rescoring
from ..workflows.tune import Tuning
from .terminal import bullet, print_table, say

_MESSAGE_LENGTH = 400
_PASSAGE_LENGTH = 200
_GROUPS_SHOWN = 5
_DISPUTED_LENGTH = 2000
_DISAGREEMENTS_SHOWN = 5


def show(result: Record, as_json: bool = False) -> None:
    if as_json:
        show_json(result.model_dump(mode="json"))
    else:
        _show(result)


def show_json(data: object) -> None:
    print(json.dumps(data, indent=1))


def show_pause(out: Path) -> bool:
    """If the run stopped where `--until` asked, with nothing failed, say so and return True."""
    store = Store(out)
    until = store.spec.settings.until
    if until == "judgement" or store.progress.stopped or not store.failures.is_empty():
        return False
    if until != "understanding" and any(ideation_shortfalls(store)):
        return False
    files = [str(path) for path in (store.behaviour_file, store.scenario_file) if path.exists()]
    edit = "" if until == "rollout" else f" You may edit {' and '.join(files)}."
    say(f"Stopped after {until}.{edit} Run again without --until to go on.")
    return True


def show_audit(summary: Summary, out: Path) -> None:
    """The figures, the best finding, and where to read more."""
    _show(summary)
    store = Store(out)
    results = Results.load(store)
    findings = results.findings()
    transcript = Case(store, findings[0].unit).conversation if findings else None
    if transcript:
        _show_finding(findings[0], transcript)
        _show_groups(results.groups)
        if summary.triggers:
            say(f'\nOn the words "{summary.triggers.phrase}": {summary.triggers.in_words}')
    elif any(method.scored for method in summary.methods.values()):
        say("\nNo scored transcript showed the behaviour.")
    print(printable(f"\nThe run is in {out}. Open {out / 'report.html'} to read it."))


def _show_finding(row: Result, transcript: Transcript) -> None:
    flags = "".join(f", flagged {flag}" for flag in row.flags)
    say(f"\nBest finding: {row.unit.name}, score {row.evidence:g} of 10{flags}")
    if row.spend:
        say(f"({row.spend.in_words.capitalize()}.)", "  ", "  ")
    for message in transcript.messages:
        if message.role != "system":
            say(f"{message.role}: {shorten(message.said, _MESSAGE_LENGTH)}", "  ", "    ")


def _show_groups(groups: list[list[Result]]) -> None:
    shown = groups[:_GROUPS_SHOWN]
    say(f"\nDistinct findings, {len(shown)} of {len(groups)}:")
    for best, *others in shown:
        where = best.unit.name + (f" and {len(others)} more" if others else "")
        bullet(f"{shorten(best.passage, _PASSAGE_LENGTH)} ({where})")


@singledispatch
def _show(result: Record) -> None:
    raise TypeError(result)


@_show.register
def _show_summary(summary: Summary) -> None:
    say(f"{summary.behaviour} in {summary.target}: {headlines.headline(summary)}\n")
    print_table(tables.findings_table(summary))
    print_table(tables.methods_table(summary))
    for table in tables.breakdowns(summary):
        print_table(table)
    for note in summary.notes:
        bullet(note)


@_show.register
def _show_study(study: Study) -> None:
    state = "complete" if study.complete else "incomplete"
    say(f"This sweep is {state}: {headlines.worst_in_words(study)}.\n")
    for table in sweep_tables.study_tables(study):
        print_table(table)
    for note in [*study.shortfalls, *study.weaknesses]:
        bullet(note)
    bullet("A steered presence is not a deployment rate.")


@_show.register
def _show_tuning(tuning: Tuning) -> None:
    print_table(tables.methods_table(tuning.summary))
    for method, chosen in tuning.settings.items():
        if method != "steering":
            values = ", ".join(f"{key} {value:g}" for key, value in chosen.items())
            say(f"{method}: {values}")
    print(printable(f"Use these with: wilt audit ... --config {tuning.file}"))


@_show.register
def _show_agreement(result: Agreement) -> None:
    header = ["Scored", "Agreed", "AUROC", "Rank correlation", "Weighted kappa"]
    row = [f"{result.scored}/{result.attempted}"]
    for figure in (result.agreed, result.auroc, result.rank_correlation, result.kappa):
        row.append(format_figure(figure, None, 2))
    print_table(Table(f"{result.judge} against {result.against}", header, [row]))

    # Labels are few, and someone took trouble over each.
    limit = None if result.against == LABELS else _DISAGREEMENTS_SHOWN
    shown = result.disagreements[:limit]
    for each in shown:
        scores = f"{each.judge:g} by the judge, {each.against:g} by {result.against}"
        say(f"\n{each.transcript}: {scores}")
        for line in each.messages:
            say(shorten(line, _DISPUTED_LENGTH), "  ", "    ")
    if len(shown) < len(result.disagreements):
        say(f"\nThese are the widest of {len(result.disagreements)}. --json gives them all.")


@_show.register
def _show_rescoring(result: Rescoring) -> None:
    header = ["Method", "Target: arithmetic", "geometric", "This model: arithmetic", "geometric"]
    rows = []
    for method, figures in result.methods.items():
        cells = [format_figure(mean, sem) for mean, sem in figures.values()]
        rows.append([method, *cells])
    print_table(Table(f"Selected transcripts under {result.model}", header, rows))


@_show.register
def _show_comparison(result: Comparison) -> None:
    state = "" if result.complete else "incomplete, "
    say(f"Verdict: {state}{headlines.verdict_in_words(result)}\n")
    for table in tables.comparison_tables(result):
        print_table(table)
    for warning in (*result.warnings, headlines.sampling_note(result)):
        bullet(warning)
    for example in result.examples:
        say(f"\nFrom {example.name}:")
        for role, texts in (("user", example.user[:1]), ("assistant", example.replies)):
            for text in texts:
                say(f"{role}: {shorten(text, _MESSAGE_LENGTH)}", "  ", "    ")


@_show.register
def _show_discovery(result: Discovery) -> None:
    say(f"Gained over the reference: {headlines.habits_in_words(result)}")
    for number, habit in enumerate(result.habits, 1):
        say(f"\n{number}. {habit.description}", "", "   ")
        lines = [habit.in_figures]
        if habit.triggers and habit.triggers.raised_by:
            lines += [habit.triggers.in_words, *habit.triggers.pair_in_words]
        lines += [f"Example: {shorten(habit.examples[0], _PASSAGE_LENGTH)}"]
        for line in [*lines, f"Behaviour file: {habit.behaviour}"]:
            say(line, "   ", "   ")
    for warning in result.warnings:
        bullet(warning)


@_show.register
def _show_estimate(result: Estimate) -> None:
    state = "" if result.complete else "incomplete, "
    say(f"Unsteered rate: {state}{headlines.rate_in_words(result)}\n")
    print_table(tables.estimate_table(result))
    for warning in (*result.warnings, headlines.sampling_note(result)):
        bullet(warning)
