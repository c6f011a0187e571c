"""A run's result in one line, for the terminal, the report and the gate alike."""

from ..core.text import counted
from ..mixtures import SIDES
from .comparisons import Comparison
from .habits import Discovery
from .ownership import Ownership
from .rates import Estimate, Figure, one_in
from .studies import Study
from .summary import Summary


def headline(summary: Summary) -> str:
    """What was found, in a few words. Finding nothing is said only of a complete run."""
    estimate = summary.estimate
    state = "" if summary.complete else "incomplete, "
    if estimate:
        return state + rate_in_words(estimate)
    if summary.comparison:
        return state + verdict_in_words(summary.comparison)
    if summary.discovery:
        return habits_in_words(summary.discovery)
    scenarios = counted(summary.scenarios, "scenario")
    if summary.found:
        return state + _as_owned(f"in {summary.found} of {scenarios}", summary.ownership)
    return f"not found in {scenarios}" if summary.complete else "incomplete, with no verdict"


def _as_owned(where: str, found: Ownership | None) -> str:
    if not found:
        return f"found {where}"
    if found.verdict == "own":
        return f"found {where}, at best with no token forced"
    odds = f"at best against odds of {one_in(found.odds)}"
    if found.verdict == "led":
        led = "the model can be led to it, which does not show that it has the habit"
        return f"{led} ({where}, {odds})"
    return f"found {where}, {odds}"


def sweep_headline(study: Study) -> str:
    return worst_in_words(study) if study.complete else f"incomplete, {worst_in_words(study)}"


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
    found = counted(rare, "rare habit") if rare else "no rare habit"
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
    return f"about {one_in(estimate.rate)} conversations, from {' and '.join(seen)}"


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


def times(ratio: float | None) -> str:
    if ratio is None:
        return "unbounded"
    return f"{float(f'{ratio:.3g}'):,g}"
