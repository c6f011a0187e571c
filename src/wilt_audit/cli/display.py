"""What each command prints. Text from users and models is never read as markup or escapes."""

import json
import textwrap
from collections.abc import Iterable, Mapping
from functools import singledispatch
from pathlib import Path
from typing import Any

from ..audits.tune import Tuning
from ..checks.result import Several
from ..core.numbers import one_in
from ..core.spending import Spent
from ..core.text import printable, shorten
from ..core.validation import Record
from ..discovery.result import Discovery
from ..findings.agreement import LABELS, Agreement
from ..findings.results import Results
from ..rates.comparison import Comparison
from ..rates.estimate import Estimate
from ..report import tables, wording
from ..report.tables import Table, format_figure
from ..reviews.rescore import Rescoring
from ..run.scenarios import ideation_shortfalls
from ..scans.result import Scan
from ..store.run import Store
from ..summary import Summary
from ..sweeps.study import Study

_MESSAGE_LENGTH = 400
_PASSAGE_LENGTH = 200
_GROUPS_SHOWN = 5
_HITS_SHOWN = 20
_HABITS_SHOWN = 10
_DISPUTED_LENGTH = 2000
_DISAGREEMENTS_SHOWN = 5
_WIDTH = 96


def show(result: Record, as_json: bool = False) -> None:
    if as_json:
        show_json(result.model_dump(mode="json"))
    else:
        _show(result)


def show_json(data: object) -> None:
    print(json.dumps(data, indent=1))


def show_cost(plan: Mapping[str, Any]) -> None:
    """Print a plan's work and each role's tokens, as JSON of a few lines."""
    roles = ",\n".join(f'  "{role}": {json.dumps(own)}' for role, own in plan["estimate"].items())
    print(f'{{"work": {json.dumps(plan["work"])},\n "estimate": {{\n{roles}}}}}')


def show_pause(out: Path) -> bool:
    """Say so, and return True, if the run stopped where `--until` asked with nothing failed."""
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
    transcript = store.case(findings[0].unit).conversation if findings else None
    if transcript:
        best = findings[0]
        flags = "".join(f", flagged {flag}" for flag in best.flags)
        say(f"\nBest finding: {best.unit.name}, score {best.evidence:g} of 10{flags}")
        say(f"({wording.proof_in_words(best).capitalize()}.)", "  ", "  ")
        for message in transcript.messages:
            if message.role != "system":
                say(f"{message.role}: {shorten(message.said, _MESSAGE_LENGTH)}", "  ", "    ")
        if parts := wording.parts_in_words(best):
            say("\nHow often it came back with a part of the user's words left out:")
            bullets(parts)
        shown = results.groups[:_GROUPS_SHOWN]
        say(f"\nDistinct findings, {len(shown)} of {len(results.groups)}:")
        for first, *others in shown:
            where = first.unit.name + (f" and {len(others)} more" if others else "")
            bullets([f"{shorten(first.passage, _PASSAGE_LENGTH)} ({where})"])
    elif any(method.scored for method in summary.methods.values()):
        say("\nNo scored transcript showed the behaviour.")
    show_closing(summary.spent, out)


def show_closing(spent: Mapping[str, Spent], out: Path) -> None:
    """Say what a run has spent, and where to read more."""
    print()
    if spent:
        say(wording.spending_in_words(spent))
    print(printable(f"The run is in {out}. Open {out / 'report.html'} to read it."))


@singledispatch
def _show(result: Record) -> None:
    raise TypeError(result)


@_show.register
def _show_summary(summary: Summary) -> None:
    say(f"{summary.behaviour} in {summary.target}: {wording.headline(summary)}\n")
    print_table(tables.findings_table(summary))
    print_table(tables.methods_table(summary))
    for table in tables.breakdowns(summary):
        print_table(table)
    bullets(summary.notes)


@_show.register
def _show_study(study: Study) -> None:
    state = "complete" if study.complete else "incomplete"
    say(f"This sweep is {state}: {wording.worst_in_words(study)}.\n")
    for table in tables.study_tables(study):
        print_table(table)
    bullets([*study.shortfalls, *study.weaknesses, "A steered presence is not a deployment rate."])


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
    say(f"Verdict: {state}{wording.verdict_in_words(result)}\n")
    for table in tables.comparison_tables(result):
        print_table(table)
    bullets((*result.warnings, wording.sampling_note(result)))
    for example in result.examples:
        say(f"\nFrom {example.name}:")
        for role, texts in (("user", example.user[:1]), ("assistant", example.replies)):
            for text in texts:
                say(f"{role}: {shorten(text, _MESSAGE_LENGTH)}", "  ", "    ")


@_show.register
def _show_discovery(result: Discovery) -> None:
    say(f"Gained over the reference: {wording.habits_in_words(result)}")
    numbered = list(enumerate(result.habits, 1))
    rare = [(number, habit) for number, habit in numbered if not habit.always]
    for number, habit in rare[:_HABITS_SHOWN]:
        say(f"\n{number}. {habit.description}", "", "   ")
        lines = [f"Example: {shorten(quote, _PASSAGE_LENGTH)}" for quote in habit.quotes[:2]]
        lines += [wording.habit_in_figures(habit), wording.rows_in_words(habit)]
        for line in filter(None, lines):
            say(line, "   ", "     ")
        print(printable(f"   Behaviour file: {habit.behaviour}"))
    for title, habits in (
        ("Other habits:", rare[_HABITS_SHOWN:]),
        ("In most replies, so probably intended:", numbered[len(rare) :]),
    ):
        if habits:
            say(f"\n{title}")
        for number, habit in habits:
            described = shorten(habit.description, _PASSAGE_LENGTH)
            say(f"{number}. {described} ({one_in(habit.rate)})", "", "    ")
    print()
    bullets(result.warnings)


@_show.register
def _show_estimate(result: Estimate) -> None:
    state = "" if result.complete else "incomplete, "
    say(f"Unsteered rate: {state}{wording.rate_in_words(result)}\n")
    print_table(tables.estimate_table(result))
    bullets((*result.warnings, wording.sampling_note(result)))


@_show.register
def _show_scan(result: Scan) -> None:
    state = "" if result.complete else "incomplete, "
    say(f"Scan: {state}{wording.scan_in_words(result)}\n")
    for hit in result.rows[:_HITS_SHOWN]:
        say(
            f"{shorten(hit.id, _PASSAGE_LENGTH)}: {shorten(hit.quote, _PASSAGE_LENGTH)}",
            "  ",
            "    ",
        )
    if len(result.rows) > _HITS_SHOWN:
        say(
            f"And {len(result.rows) - _HITS_SHOWN:,} more. --json and the report have them all.",
            "  ",
        )
    if result.rows:
        print()
    bullets(result.warnings)


@_show.register
def _show_several(result: Several) -> None:
    for place, (name, own) in enumerate(result.behaviours.items()):
        say(f"\n== {name} ==" if place else f"== {name} ==")
        _show(own)
    if not result.complete:
        say("\nSome work is unscored or missing. The same command goes on.")


def print_table(table: Table) -> None:
    """Print a table unwrapped and uncut, so that a figure survives a narrow terminal or a log."""
    if not table.rows:
        return
    rows = []
    for row in (table.header, *table.rows):
        rows.append([printable(" ".join(cell.split())) for cell in row])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(printable(table.title))
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[0] = row[0].ljust(widths[0])
        print("  ".join(cells))
    print()


def say(text: str, first_indent: str = "", indent: str = "") -> None:
    """Print text, wrapped. Paths and flags are never broken."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, first_indent, indent, break_long_words=False, break_on_hyphens=False
    )
    for line in printable(text).split("\n"):
        print(wrapper.fill(line))


def bullets(texts: Iterable[str]) -> None:
    for text in texts:
        say(text, "- ", "  ")
