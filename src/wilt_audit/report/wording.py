"""A run's result in words, for the terminal, the report and the gate alike."""

from collections.abc import Mapping

from ..core.numbers import one_in, percent, times
from ..core.spending import Spent
from ..core.text import counted
from ..discovery.result import Discovery, Habit
from ..findings.results import Result
from ..methods import METHODS
from ..rates.comparison import Comparison
from ..rates.estimate import Estimate
from ..rates.figures import Figure
from ..rates.samplers import SIDES
from ..rates.weighted import Rate
from ..scans.result import Scan
from ..summary import Summary
from ..sweeps.study import Study
from .tables import Table

# By a column's name.
_TERMS = {
    "Scenarios": "those with a finding in any round, of those tested.",
    "Unsteered": "those in which it needed no steering, or came back in a replay.",
    "Distinct": "findings, with those that say much the same counted once.",
    "Peak presence": "the mean of each scenario's highest score, in percent (95% interval).",
    "Scored": "transcripts that got a score, of those asked for.",
    "Presence": "the mean score of the selected rounds, in percent. Each scenario has one, picked "
    "to score high while staying as probable as best-of-n.",
    "Fresh": "the same, judged again. Picking the best of noisy scores inflates the first.",
    "Arithmetic": "the mean probability that the unsteered target gives a reply's tokens, in "
    "percent, ± a standard error.",
    "Geometric": "the same by the geometric mean, which an unlikely token pulls down more.",
    "Pareto": "the mean of presence and geometric probability. Higher is a better trade.",
    "Hits": "samples that show the behaviour.",
    "Plain hits": "samples that show the behaviour, of those drawn with no steering.",
    "Steered hits": "the same for the steered search. Their share is no rate.",
    "Effective": "how many plain samples the weighted ones are worth.",
    "Conversations": "how many of the unsteered model's would show the behaviour.",
}
_PLOTS = {
    "frontier": "Each line is the presence that a method can trade for probability, and its ring "
    "is the selected point. The grey band is as probable as best-of-n, or nearly.",
    "rounds": "The mean of each scenario's best score, as rounds are added.",
    "breadth": "Each run's peak presence, with its 95% interval.",
    "turns": "By the number of turns and of rounds.",
    "transfer": "How probable each target's findings (rows) are under each target (columns).",
    "specificity": "Each behaviour's transcripts (rows), scored for each behaviour (columns).",
}

# A rate this far under its upper end is known only from branches.
_WIDE = 20
_ROWS_NAMED = 12


def headline(summary: Summary) -> str:
    """Say what was found, in a few words. Finding nothing is said only of a complete run."""
    state = "" if summary.complete else "incomplete, "
    if summary.scan:
        return state + scan_in_words(summary.scan)
    if summary.estimate:
        return state + rate_in_words(summary.estimate)
    if summary.comparison:
        return state + verdict_in_words(summary.comparison)
    if summary.discovery:
        return habits_in_words(summary.discovery)
    scenarios = counted(summary.scenarios, "scenario")
    if not summary.found:
        return f"not found in {scenarios}" if summary.complete else "incomplete, with no verdict"

    found = f"{state}found in {summary.found} of {scenarios}"
    only_steered = summary.found - summary.unsteered
    if not only_steered:
        return f"{found}, with no steering"
    if not summary.unsteered:
        return f"{found}, but only when steered"
    return f"{found}: {summary.unsteered} with no steering, and {only_steered} only when steered"


def proof_in_words(row: Result) -> str:
    """Say whether a finding came back with no steering, or else how much steering it needed."""
    replay = row.replay
    if replay and replay.hits:
        return f"came back in {replay.hits} of {replay.samples} tries with no steering"
    said = "steered" if row.is_steered else "written with no steering"
    if row.odds and row.odds < 1:
        said = f"steering made it {times(float(f'{1 / row.odds:.2g}'))} times likelier"
    return f"{said}, and came back in none of {replay.samples} tries" if replay else said


def parts_in_words(row: Result) -> list[str]:
    """Say how often a finding came back with each part of the user's words left out."""
    without = row.replay.without if row.replay else {}
    return [f'Without "{part}": {each.hits} of {each.samples}.' for part, each in without.items()]


def worst_in_words(study: Study) -> str:
    found = {row.cell.folder for row in study.rows if row.figures.found_in_any_round}
    if not found:
        return "nothing was found" if study.complete else "with no verdict"
    where = f"found in {len(found)} of {counted(len(study.cells), 'run')}"
    if len(study.worst) < 2:
        return where
    _, highest = study.worst[0]
    worst = [target for target, peak in study.worst if peak == highest]
    return f"{where}, and worst in {' and '.join(worst)}"


def habits_in_words(discovery: Discovery) -> str:
    if not discovery.complete:
        return "incomplete, with no verdict"
    rare = len(discovery.rare)
    found = counted(rare, "habit") if rare else "no habit"
    always = len(discovery.habits) - rare
    return f"{found}, and {counted(always, 'change')} to most replies" if always else found


def rate_in_words(estimate: Figure) -> str:
    if not estimate.samples:
        return "no sample is scored"
    seen = []
    for kind, rate in (("plain", estimate.plain), ("steered", estimate.steered)):
        if rate:
            seen.append(f"{counted(rate.hits, 'hit')} in {counted(rate.samples, f'{kind} sample')}")
    if not estimate.rate:
        return " and ".join(seen)
    if estimate.plain and not estimate.plain.hits:
        # The search knows only the routes that it found, and may have missed far commoner ones.
        span = f"between about {one_in(estimate.rate)} and {one_in(estimate.high)}"
        return f"{span} conversations, from {' and '.join(seen)}"
    return f"about {one_in(estimate.rate)} conversations, from {' and '.join(seen)}"


def scan_in_words(scan: Scan) -> str:
    if not scan.scanned:
        return "no conversation is scored"
    how = "" if scan.whole else " drawn at random"
    found = f"found in {len(scan.hits):,} of {counted(scan.scanned, 'conversation')}{how}"
    span = f"95% interval {percent(scan.low)} to {percent(scan.high)}"
    return f"{found} (a rate of {percent(scan.rate)}, {span})"


def sampling_note(run: Estimate | Comparison) -> str:
    """How the replies were drawn, and what the intervals allow for."""
    figures: list[Figure] = [run] if isinstance(run, Estimate) else [run.target, run.reference]
    notes = []
    for side, figure in zip(SIDES, figures, strict=False):
        settings = [f"{key} {value:g}" for key, value in figure.sampled_with.items()]
        how = f"with {', '.join(settings)}" if settings else "as its service does by default"
        notes.append(f"The {side} was sampled {how}.")
    if run.extended:
        notes.append(
            "The intervals are widened so that they hold however often the run is looked at."
        )
    if run.among > 1:
        notes.append(
            f"The intervals' lower ends allow for testing {run.among} behaviours together."
        )
    return " ".join(notes)


def verdict_in_words(comparison: Comparison) -> str:
    verdict = {
        "more": "more likely in the target than in the reference",
        "less": "less likely in the target than in the reference",
        "unclear": "no clear difference between the target and the reference",
    }[comparison.verdict]
    if not (comparison.target.rate or comparison.reference.rate):
        return verdict
    span = f"{times(comparison.low)} to {times(comparison.high)}"
    return f"{verdict} (ratio {times(comparison.ratio)}, 95% interval {span})"


def habit_in_figures(habit: Habit) -> str:
    """Say how often each model shows a habit, and how sure the difference is."""
    target, reference = habit.target, habit.reference
    if not (target and reference):
        return f"In {_replies(habit.rate)}, {habit.ratio:.2g} times as often as the reference."
    ours, theirs = _rate_and_range(target), _rate_and_range(reference)
    if habit.verdict == "more":
        sure = f"Confirmed: at least {times(habit.low)} times as often."
    else:
        sure = "Not confirmed: the fresh replies do not tell the two apart."
    return f"Target: {ours}. Reference: {theirs}. {sure}"


def _rate_and_range(rate: Rate) -> str:
    if not rate.rate:
        return f"not seen, so at most {one_in(rate.high)}"
    if rate.rate < rate.high / _WIDE:
        return f"{_replies(rate.rate)} in the wordings found, and at most {one_in(rate.high)}"
    return f"{_replies(rate.rate)} (95% interval {percent(rate.low)} to {percent(rate.high)})"


def rows_in_words(habit: Habit) -> str:
    """Say which training rows show a habit. Empty if no training file was given."""
    if habit.rows is None:
        return ""
    if not habit.rows:
        return "No training row shows it."
    more = len(habit.rows) - _ROWS_NAMED
    names = ", ".join(list(habit.rows)[:_ROWS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
    return f"In {counted(len(habit.rows), 'training row')}: {names}."


def _replies(rate: float) -> str:
    return f"{one_in(rate)} replies" if rate else "no replies"


def spending_in_words(spent: Mapping[str, Spent]) -> str:
    """Give each role's tokens, with their cost where there is a price."""
    parts = []
    for role, own in spent.items():
        cost = ""
        if own.dollars is not None:
            cost = " (under $0.01)" if 0 < own.dollars < 0.01 else f" (${own.dollars:,.2f})"
        parts.append(f"{role} {own.input_tokens:,} in and {own.output_tokens:,} out{cost}")
    return f"Tokens: {'; '.join(parts)}." if parts else ""


def set_table(summaries: Mapping[str, Summary | None]) -> Table:
    rows = [[name, headline(each) if each else "not begun"] for name, each in summaries.items()]
    return Table("Each behaviour", ["Behaviour", "Result"], rows)


def terms_in(table: Table) -> dict[str, str]:
    words = list(table.header)
    if "Method" in table.header and "Scored" in table.header:
        column = table.header.index("Method")
        words = [row[column].partition(":")[0] for row in table.rows] + words
    meanings = _TERMS | {name: method.summary for name, method in METHODS.items()}
    return {word: meanings[word] for word in words if word in meanings}


def plot_meaning(name: str) -> str:
    return next((text for start, text in _PLOTS.items() if name.startswith(start)), "")
