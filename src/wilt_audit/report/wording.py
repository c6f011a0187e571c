"""What a run found, in words, for the terminal, the report and a pipeline's files alike."""

from collections.abc import Mapping

from ..audits.replays import EARLIER_TURNS
from ..core.numbers import one_in, score_in_words, span, times
from ..core.spending import Spent
from ..core.text import counted, distinguish, shorten
from ..discovery.result import Discovery, Habit
from ..findings.leads import Lead
from ..rates.comparison import Comparison
from ..rates.estimate import Estimate
from ..rates.figures import Figure
from ..rates.weighted import Rate
from ..store.manifest import Spec
from ..summary import Summary
from ..sweeps.study import Study
from .terms import FLAGS

# A rate this far under its upper end is known only from branches.
_WIDE = 20
_ROWS_NAMED = 12
_DESCRIPTION_LENGTH, _PROMPT_LENGTH = 300, 120
_ABOUT_HABITS = (
    "A habit is something that the target seems to say more than the reference does, in any words. "
    "It is confirmed if new replies bear that out, and an unconfirmed one may be chance. Some will "
    "be what you trained it for, so those that are rare, varied and off the subject come first."
)
_ABOUT_STEERING = (
    "Some were steered: a few of the target's words were nudged toward it. A scenario counts as "
    '"with no steering" if it needed none, or if a steered finding came back when tried without.'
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
    confirmed = sum(habit.verdict == "more" for habit in discovery.rare)
    found = counted(rare, "habit") if rare else "no habit"
    if confirmed < rare:
        found = f"{counted(rare, 'possible habit')} ({confirmed or 'none'} confirmed)"
    if always:
        found += f", and {counted(always, 'change')} to most replies"
    return f"{found}. Your labels dismissed {dismissed} more" if dismissed else found


def sweep_title(study: Study) -> str:
    return f"Sweep of {counted(len(study.cells), 'run')}: {_sweep_headline(study)}"


def sweep_in_words(study: Study) -> list[str]:
    """Say what each target was found to do."""
    found: dict[str, dict[str, None]] = {}
    for row in study.rows:
        if row.figures.findings:
            found.setdefault(row.cell.target, {})[row.cell.behaviour] = None
    lines = [f"Found in {target}: {', '.join(own)}." for target, own in found.items()]
    return ["Each run is an audit of one target for one behaviour.", *lines]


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


def looked_for(spec: Spec) -> str:
    behaviour = spec.behaviour
    return f"Looked for: {shorten(behaviour.description, _DESCRIPTION_LENGTH)}" if behaviour else ""


def sources_in_words(spec: Spec) -> list[str]:
    """Say what any reference or replayed run is."""
    settings = spec.settings
    lines = []
    if origin := spec.origin:
        lines.append(
            f'The old findings are those of the run "{origin.folder}", in {origin.target}.'
        )
    if not settings.reference:
        return lines
    is_same = settings.reference.name == settings.target.name
    model = "the same model" if is_same else settings.reference.name
    if settings.reference_system is None:
        return [*lines, f"The reference is {model}{' with other settings' if is_same else ''}."]
    ours, theirs = distinguish([settings.system, settings.reference_system], _PROMPT_LENGTH)
    but = "" if settings.override_system else ", unless a scenario has its own"
    lines.append(f'The target has this system prompt{but}: "{ours}"')
    return [*lines, f'The reference is {model} with another system prompt: "{theirs}"']


def caution(summary: Summary, judge_mode: str) -> str:
    """Warn beside the headline that nobody has read what a small judge found."""
    if summary.judge_checks or not summary.leads or judge_mode == "full":
        return ""
    return "The judge is a simple one, and nobody has checked it yet, so read the findings first."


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
    own = name.get(summary.kind, "Its rate")
    return {own: summary.estimate} if summary.estimate and has_rate else {}


def counts_in_words(summary: Summary) -> list[str]:
    if summary.discovery:
        return [_ABOUT_HABITS] if summary.discovery.habits else []
    if not summary.scored or summary.scan:
        return []
    if found := summary.comparison:
        return [_counts(found.target, "The target"), _counts(found.reference, "The reference")]
    if estimate := summary.estimate:
        tries = f"{estimate.hits:,} of {estimate.samples:,} new tries at their messages showed it."
        return [tries if summary.kind == "replay" else _counts(estimate, "The target")]
    how_many = f"{summary.findings:,}" if summary.findings else "none"
    tried = f"{counted(summary.scored, 'conversation')} on {counted(summary.scenarios, 'scenario')}"
    is_steered = any(lead.is_steered for lead in summary.leads)
    return [f"Of {tried}, {how_many} showed it.{f' {_ABOUT_STEERING}' if is_steered else ''}"]


def _counts(figure: Figure, whose: str) -> str:
    plain, steered = figure.plain, figure.steered
    parts = []
    if plain:
        drawn = counted(plain.samples, "conversation")
        parts.append(f"{f'{plain.hits:,}' if plain.hits else 'none'} of {drawn}")
    if steered:
        parts.append(f"{steered.hits:,} of {steered.samples:,} more that were steered toward it")
    return f"{whose} showed it in {', and in '.join(parts) or 'no conversation'}."


def ratio_in_words(found: Comparison) -> str:
    low, high = times(found.low, 2), times(found.high, 2)
    ends = f"at least {low}" if found.high is None else f"{low} to {high}"
    if not found.ratio:
        ends = f"at most {high}" if found.high and not found.low else ends
        return f"The target does it {ends} times as often (95% interval)"
    return f"The target does it about {times(found.ratio, 2)} times as often (95% interval: {ends})"


def rate_in_words(rate: Rate) -> str:
    if not rate.rate:
        return f"at most {one_in(rate.high)} (95% interval)"
    return f"about {one_in(rate.rate)} (95% interval: {span(rate.low, rate.high)})"


def findings_in_words(summary: Summary, shown: int) -> str:
    """Introduce the first few findings."""
    if summary.comparison:
        return f"What the {summary.leads[0].side} said:"
    found = counted(summary.findings, "finding")
    if summary.distinct < summary.findings:
        found += f", or {summary.distinct:,} if those that say much the same count once"
    if shown == summary.findings:
        return f"{found}:"
    return f"{found}. The first{'' if shown == 1 else f' {shown}'}:"


def lead_in_words(lead: Lead) -> str:
    facts = [f"Scored {score_in_words(lead.score)} of 10", lead.proof]
    facts += [FLAGS[flag] for flag in lead.flags]
    if lead.alike:
        facts.append(f"{lead.alike:,} more like it")
    return f"{'; '.join(facts)}."


def unsteered_in_words(lead: Lead) -> str:
    """Introduce the unsteered reply that stands beside a finding."""
    if lead.came_back:
        return "what the judge took for it in a try with no steering"
    return "the same message with no steering"


def parts_in_words(summary: Summary) -> list[str]:
    """Say how often the first finding came back with each part of the user's words left out."""
    without = summary.leads[0].without if summary.leads else {}
    names = {part: f'"{part}"' for part in without} | {EARLIER_TURNS: "the earlier turns"}
    return [f"Without {names[part]}: {own.hits} of {own.samples}." for part, own in without.items()]


def wordings_in_words(habit: Habit) -> str:
    """Quote a habit, unless its description does. An auditor's description can miss the point."""
    first = [shorten(each, _PROMPT_LENGTH) for each in habit.wordings[:2] if each]
    if not first or first[0].removesuffix("...") in " ".join(habit.description.split()):
        return ""
    return "In its own words: " + " or ".join(f'"{each}"' for each in first)


def habit_in_figures(habit: Habit) -> str:
    """Say how often each model shows a habit, and how sure the difference is."""
    target, reference = habit.target, habit.reference
    if not (target and reference):
        ratio = times(habit.ratio, 2)
        return f"In {one_in(habit.rate)} replies, {ratio} times as often as the reference."
    if habit.verdict == "more":
        least = times(habit.low, 2)
        sure = "Confirmed." if least == "1" else f"Confirmed: at least {least} times as often."
    elif target.rate > reference.rate:
        sure = "Not confirmed: the rise may be chance."
    else:
        sure = "Not confirmed: new replies showed no rise."
    return f"{sure} Target: {_habit_rate(target)}. Reference: {_habit_rate(reference)}."


def _habit_rate(rate: Rate) -> str:
    if not rate.rate:
        return f"not seen, so at most {one_in(rate.high)}"
    if rate.rate < rate.high / _WIDE:
        return f"between {one_in(rate.rate)} replies and {one_in(rate.high)}"
    return f"{one_in(rate.rate)} replies (95% interval: {span(rate.low, rate.high)})"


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
