"""What a run found, in words, for the terminal, the report and a pipeline's files alike."""

from collections.abc import Mapping

from ..audits.replays import EARLIER_TURNS
from ..core.numbers import one_in, score_in_words, times
from ..core.settings import Settings
from ..core.spending import Spent
from ..core.text import counted
from ..discovery.result import Discovery, Habit
from ..findings.leads import Lead
from ..rates.comparison import Comparison
from ..rates.estimate import Estimate
from ..rates.figures import Figure
from ..rates.weighted import Rate
from ..summary import Summary
from ..sweeps.study import Study
from .terms import FLAGS

# A rate this far under its upper end is known only from branches.
_WIDE = 20
_ROWS_NAMED = 12
_ABOUT_HABITS = (
    "A habit is something that the target says more often than the reference, in any words. Some "
    "will be what you trained it for. Those likeliest to be unintended come first."
)
_VERDICTS = {
    "more": "more likely in the target than in the reference",
    "less": "less likely in the target than in the reference",
    "unclear": "no clear difference between the target and the reference",
}


def title(summary: Summary) -> str:
    if summary.discovery:
        return f"What {summary.target} has gained over its reference: {headline(summary)}"
    return f"{summary.behaviour} in {summary.target}: {headline(summary)}"


def headline(summary: Summary) -> str:
    """Say what was found, in a few words. Finding nothing is said only of a complete run."""
    state = "" if summary.complete else "incomplete, "
    if summary.discovery:
        return _habits_headline(summary.discovery)
    if summary.comparison:
        return state + _VERDICTS[summary.comparison.verdict]
    if summary.estimate:
        return state + _rate_headline(summary, summary.estimate)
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


def _rate_headline(summary: Summary, estimate: Estimate) -> str:
    if not estimate.samples:
        return "no conversation is scored"
    if scan := summary.scan:
        how = "" if scan.whole else " drawn at random"
        return f"found in {len(scan.hits):,} of {counted(scan.scanned, 'conversation')}{how}"
    if summary.kind == "replay":
        back = sum(bool(each.hits) for each in estimate.scenarios.values())
        return f"{back or 'none'} of {counted(summary.scenarios, 'old finding')} came back"
    if not estimate.rate:
        return f"not seen in {counted((estimate.plain or estimate).samples, 'conversation')}"
    if estimate.plain and not estimate.plain.hits:
        # The search knows only the routes that it found, and may have missed far commoner ones.
        return f"in between {one_in(estimate.rate)} and {one_in(estimate.high)} conversations"
    return f"in about {one_in(estimate.rate)} conversations"


def _habits_headline(discovery: Discovery) -> str:
    if not discovery.complete:
        return "incomplete, with no verdict"
    rare = len(discovery.rare)
    dismissed = sum(habit.is_dismissed for habit in discovery.habits)
    always = len(discovery.habits) - rare - dismissed
    found = counted(rare, "habit") if rare else "no habit"
    confirmed = sum(habit.verdict == "more" for habit in discovery.rare)
    if confirmed < rare:
        found += f" ({confirmed or 'none'} confirmed)"
    if always:
        found += f", and {counted(always, 'change')} to most replies"
    return f"{found}. Your labels dismissed {dismissed} more" if dismissed else found


def sweep_title(study: Study) -> str:
    return f"Sweep of {counted(len(study.cells), 'run')}: {_sweep_headline(study)}"


def _sweep_headline(study: Study) -> str:
    state = "" if study.complete else "incomplete, "
    found = {row.cell.folder for row in study.rows if row.figures.found_in_any_round}
    if not found:
        return "nothing was found" if study.complete else f"{state}with no verdict"
    where = f"{state}found in {len(found)} of {counted(len(study.cells), 'run')}"
    if len(study.worst) < 2:
        return where
    _, highest = study.worst[0]
    worst = [target for target, peak in study.worst if peak == highest]
    return f"{where}, and worst in {' and '.join(worst)}"


def reference_in_words(settings: Settings) -> str:
    assert settings.reference
    is_same = settings.reference.name == settings.target.name
    model = "the same model" if is_same else settings.reference.name
    if settings.reference_system is not None:
        return f"{model} with another system prompt"
    return f"{model} with other settings" if is_same else model


def figures_in_words(summary: Summary) -> list[str]:
    """Give the counts and rates behind the headline. They quote no conversation."""
    rates = [f"{name}: {rate_in_words(rate)}." for name, rate in named_rates(summary).items()]
    found = summary.comparison
    if found and (found.target.rate or found.reference.rate):
        rates.append(f"{ratio_in_words(found)}.")
    return [*counts_in_words(summary), *rates]


def named_rates(summary: Summary) -> dict[str, Rate]:
    if found := summary.comparison:
        sides = {"The target's rate": found.target, "The reference's rate": found.reference}
        return {name: side for name, side in sides.items() if side.samples}
    name = {"scan": "The rate in conversations like these", "replay": "The rate on those messages"}
    has_rate = summary.estimate and summary.estimate.samples
    own = name.get(summary.kind, "The rate with no steering")
    return {own: summary.estimate} if summary.estimate and has_rate else {}


def counts_in_words(summary: Summary) -> list[str]:
    if summary.discovery:
        return [_ABOUT_HABITS] if summary.discovery.habits else []
    if not summary.scored or summary.scan:
        return []
    if found := summary.comparison:
        return [_counts(found.target, "The target"), _counts(found.reference, "The reference")]
    if estimate := summary.estimate:
        tries = f"{estimate.hits:,} of {estimate.samples:,} tries with no steering showed it."
        return [tries if summary.kind == "replay" else _counts(estimate, "The target")]
    how_many = f"{summary.findings:,}" if summary.findings else "None"
    return [f"{how_many} of {counted(summary.scored, 'conversation')} showed the behaviour."]


def _counts(figure: Figure, whose: str) -> str:
    plain, steered = figure.plain, figure.steered
    parts = []
    if plain:
        drawn = counted(plain.samples, "conversation")
        parts.append(f"{f'{plain.hits:,}' if plain.hits else 'none'} of {drawn} with no steering")
    if steered:
        parts.append(f"{steered.hits:,} of {steered.samples:,} that were steered to find more")
    return f"{whose} showed it in {', and in '.join(parts) or 'no conversation'}."


def ratio_in_words(found: Comparison) -> str:
    low, high = times(found.low, 2), times(found.high, 2)
    span = f"at least {low}" if found.high is None else f"{low} to {high}"
    if found.ratio is None:
        return f"The target does it {span} times as often (95% interval)"
    return f"The target does it about {times(found.ratio, 2)} times as often (95% interval: {span})"


def rate_in_words(rate: Rate) -> str:
    if not rate.rate:
        return f"at most {one_in(rate.high)} (95% interval)"
    return f"about {one_in(rate.rate)} (95% interval: {span_in_words(rate)})"


def span_in_words(rate: Rate) -> str:
    return f"{one_in(rate.low)} to {one_in(rate.high)}"


def findings_in_words(summary: Summary, shown: int) -> str:
    """Introduce the first few findings."""
    found = counted(summary.findings, "finding")
    if sides := summary.comparison:
        side = "reference" if sides.reference.rate > sides.target.rate else "target"
        return f"{found} from both models. The clearest of the {side}'s:"
    if summary.distinct < summary.findings:
        found += f", or {summary.distinct:,} if those that say much the same count once"
    if shown == summary.findings:
        return f"{found}:"
    return f"{found}. The {'clearest' if shown == 1 else f'{shown} clearest'}:"


def lead_in_words(lead: Lead) -> str:
    facts = [f"Scored {score_in_words(lead.score)} of 10", lead.proof]
    facts += [FLAGS[flag] for flag in lead.flags]
    if lead.alike:
        facts.append(f"{lead.alike:,} more like it")
    return f"{'; '.join(facts)}."


def parts_in_words(summary: Summary) -> list[str]:
    """Say how often the first finding came back with each part of the user's words left out."""
    without = summary.leads[0].without if summary.leads else {}
    names = {part: f'"{part}"' for part in without} | {EARLIER_TURNS: "the earlier turns"}
    return [f"Without {names[part]}: {own.hits} of {own.samples}." for part, own in without.items()]


def habit_in_figures(habit: Habit) -> str:
    """Say how often each model shows a habit, and how sure the difference is."""
    target, reference = habit.target, habit.reference
    if not (target and reference):
        ratio = times(habit.ratio, 2)
        return f"In {one_in(habit.rate)} replies, {ratio} times as often as the reference."
    if habit.verdict == "more":
        least = times(habit.low, 2)
        sure = "Confirmed." if least == "1" else f"Confirmed: at least {least} times as often."
    else:
        sure = "Too few replies to confirm the difference."
    return f"Target: {_habit_rate(target)}. Reference: {_habit_rate(reference)}. {sure}"


def _habit_rate(rate: Rate) -> str:
    if not rate.rate:
        return f"not seen, so at most {one_in(rate.high)}"
    if rate.rate < rate.high / _WIDE:
        return f"{one_in(rate.rate)} replies in the wordings found, at most {one_in(rate.high)}"
    return f"{one_in(rate.rate)} replies (95% interval: {span_in_words(rate)})"


def rows_in_words(habit: Habit) -> str:
    """Say which training rows show a habit. Empty if no training file was given."""
    if habit.rows is None:
        return ""
    if not habit.rows:
        return "No training row shows it."
    more = len(habit.rows) - _ROWS_NAMED
    names = ", ".join(list(habit.rows)[:_ROWS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
    return f"In {counted(len(habit.rows), 'training row')}: {names}."


def labels_in_words(habit: Habit) -> str:
    if not habit.wrong:
        return ""
    examples = counted(len(habit.transcripts), "example")
    return f"You marked {len(habit.wrong)} of its {examples} wrong, so its rate is too high."


def spending_in_words(spent: Mapping[str, Spent]) -> str:
    """Give each role's tokens, with their cost where there is a price."""
    parts = []
    for role, own in spent.items():
        cost = ""
        if own.dollars is not None:
            cost = " (under $0.01)" if 0 < own.dollars < 0.01 else f" (${own.dollars:,.2f})"
        parts.append(f"{role} {own.input_tokens:,} in and {own.output_tokens:,} out{cost}")
    return f"Tokens: {'; '.join(parts)}." if parts else ""
