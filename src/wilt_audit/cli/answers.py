"""Prints a run's three answers: what was found, how far to trust it, and what to do next."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..checks.result import Check
from ..core.numbers import one_in
from ..core.spending import Spent
from ..core.text import printable, shorten
from ..discovery.result import Discovery, Habit
from ..findings.leads import Lead
from ..gates import gate_for, verdict_on
from ..report import sets, steps, tables, trust, wording
from ..report.commands import wilt
from ..report.tables import Table
from ..report.terms import terms_in
from ..scans.result import Scan
from ..store.run import Store
from ..store.sets import runs_in
from ..summary import Summary
from ..sweeps.study import Study
from .text import bullets, print_table, say

_LEADS_SHOWN = 3
_SCENARIOS_SHOWN = 5
_HITS_SHOWN = 20
_HABITS_SHOWN = 10
_MESSAGE_LENGTH = 300
_PASSAGE_LENGTH = 200
_CELL_LENGTH = 44


def show_run(folder: Path, summary: Summary, paper: bool = False) -> None:
    """Print the answers for one run. With `paper`, an audit's figures for the paper follow."""
    store = Store(folder)
    say(wording.title(summary))
    if caution := wording.caution(summary, store.progress.judge_mode):
        say(caution)
    _heading("What was found")
    subject = filter(None, [wording.looked_for(store.spec), *wording.sources_in_words(store.spec)])
    for line in (*subject, *wording.figures_in_words(summary)):
        say(line)
    if summary.discovery:
        _show_habits(summary.discovery)
    elif summary.scan:
        _show_hits(summary.scan)
    else:
        _show_findings(summary)
    _show_with_terms(tables.findings_table(summary))
    print_table(tables.scenarios_table(store, summary, _SCENARIOS_SHOWN, _CELL_LENGTH))
    notes = [*trust.warnings_of(summary), *trust.trust_in(store, summary)]
    _show_rest(notes, steps.steps_after(store, summary))
    if paper and summary.methods:
        _show_with_terms(*tables.paper_tables(summary))
        print()
        bullets(summary.paper_notes)


def show_check(folder: Path, check: Check, paper: bool = False) -> None:
    summaries = check.summaries
    if not check.is_set:
        (only,) = check.begun.values()
        show_run(folder, only, paper)
        return
    for line in (sets.set_title(summaries), *sets.opening_of_set(folder, summaries)):
        say(line)
    stores = runs_in(folder)
    _heading("What was found")
    for place, (name, summary) in enumerate(summaries.items()):
        say("\n" * bool(place) + f"{name}: {wording.headline(summary) if summary else 'not begun'}")
        if not summary:
            continue
        for line in (wording.looked_for(stores[name].spec), *wording.figures_in_words(summary)):
            say(line, "  ", "  ")
        for lead in summary.leads[:1]:
            _show_lead(lead, "  For example, ", "    ")
    notes = [*sets.set_warnings(summaries), *sets.trust_in_set(folder, summaries)]
    worst = sets.most_in_need(summaries, check.verdicts)
    _show_rest(notes, steps.steps_after_set(folder, summaries, worst))


def show_sweep(folder: Path, study: Study, paper: bool = False) -> None:
    say(wording.sweep_title(study))
    _heading("What was found")
    for line in wording.sweep_in_words(study):
        say(line)
    _show_with_terms(tables.cells_table(study))
    notes = [*study.shortfalls, *study.weaknesses, *trust.trust_in_sweep(study)]
    _show_rest(notes, steps.steps_after_sweep(folder, study))
    for table in tables.study_tables(study) if paper else ():
        _show_with_terms(table)


def show_stored_gates(folder: Path, check: Check) -> None:
    """Say how each run fares at the gate that it was made with, if it had one."""
    stores = runs_in(folder)
    for name, summary in check.begun.items():
        spec = stores.get(name, Store(folder)).spec
        if gate := gate_for(spec.limits):
            line = verdict_on(gate, summary, spec.is_strict).line
            say(f"{name}. {line}" if check.is_set else line)


def show_closing(folder: Path, spent: Mapping[str, Spent] | None = None) -> None:
    """Say what a run has spent, and where to read more."""
    print()
    if spent:
        say(wording.spending_in_words(spent))
    if (folder / "report.html").exists():
        print(printable(f"The report is {folder / 'report.html'}"))
    else:
        print(printable(f"To write the report: {wilt('report', folder)}"))


def _heading(text: str) -> None:
    print(f"\n{text.upper()}")


def _show_rest(notes: Iterable[str], next_steps: Sequence[steps.Step]) -> None:
    _heading("How far to trust it")
    bullets(notes)
    _heading("What to do next")
    for number, step in enumerate(next_steps, 1):
        say(step.text, f"{number}. ", "   ")
        if step.command:
            # On one line, so that it can be copied.
            print(printable(f"     {step.command}").replace("\n", "\\n"))


def _show_with_terms(*shown: Table) -> None:
    meanings: dict[str, str] = {}
    for table in shown:
        print_table(table)
        meanings |= terms_in(table) if table.rows else {}
    for term, meaning in meanings.items():
        say(f"{term}: {meaning}", "  ", "    ")


def _show_findings(summary: Summary) -> None:
    leads = summary.leads[:_LEADS_SHOWN]
    if leads:
        say(f"\n{wording.findings_in_words(summary, len(leads))}")
    for number, lead in enumerate(leads, 1):
        print()
        _show_lead(lead, f"{number}. ", "   ")
        if number == 1 and (parts := wording.parts_in_words(summary)):
            say("How often it came back with a part of the user's words left out:", "   ")
            for part in parts:
                say(shorten(part, _MESSAGE_LENGTH), "     ", "       ")


def _show_lead(lead: Lead, start: str, indent: str) -> None:
    name = shorten(lead.transcript, _PASSAGE_LENGTH)
    say(f"{name}. {wording.lead_in_words(lead)}", start, indent)
    lines = []
    for exchange in lead.exchanges:
        said = "... " * exchange.has_before + exchange.said + " ..." * exchange.has_after
        lines += [("user", exchange.asked), ("assistant", said)]
    if lead.unsteered is not None:
        lines.append((wording.unsteered_in_words(lead), lead.unsteered))
    for who, text in lines:
        # A message's own line breaks could pass for ours.
        say(f"{who}: {shorten(text, _MESSAGE_LENGTH)}", indent, indent + "  ")


def _show_hits(scan: Scan) -> None:
    if scan.rows:
        say("\nEach finding, by its id in the log:")
    for hit in scan.rows[:_HITS_SHOWN]:
        name, said = (shorten(each, _PASSAGE_LENGTH) for each in (hit.id, hit.quote))
        say(f"{name}: {said}", "  ", "    ")
    if (more := len(scan.rows) - _HITS_SHOWN) > 0:
        say(f"And {more:,} more. --json and the report have them all.", "  ")


def _show_habits(found: Discovery) -> None:
    numbered = [each for each in enumerate(found.habits, 1) if not each[1].is_dismissed]
    rare = [(number, habit) for number, habit in numbered if not habit.always]
    for number, habit in rare[:_HABITS_SHOWN]:
        say(f"\n{number}. {shorten(habit.description, _MESSAGE_LENGTH)}", "", "   ")
        lines = [wording.wordings_in_words(habit)]
        for place, quote in enumerate(habit.quotes[:2]):
            how = " (we wrote its first words)" * (place >= len(habit.quotes) - habit.led)
            lines.append(f"Example{how}: {shorten(quote, _PASSAGE_LENGTH)}")
        lines += [wording.habit_in_figures(habit), wording.labels_in_words(habit)]
        for line in filter(None, [*lines, wording.rows_in_words(habit)]):
            say(" ".join(line.split()), "   ", "     ")
        print(printable(f"   Behaviour file: {habit.behaviour}"))
    if more := rare[_HABITS_SHOWN:]:
        confirmed = [each for each in more if each[1].verdict == "more"]
        also = " These of them are confirmed:" if confirmed else ""
        say(f"\nThe report and --json have the other {len(more)} in full.{also}")
        _list_habits(confirmed)
    if common := numbered[len(rare) :]:
        say("\nChanges to most replies, which are usually intended:")
    _list_habits(common)


def _list_habits(numbered: Iterable[tuple[int, Habit]]) -> None:
    for number, habit in numbered:
        described = shorten(habit.description, _PASSAGE_LENGTH)
        say(f"{number}. {described} ({one_in(habit.rate)})", "", "    ")
