"""The caveats that go with a run's figures, in plain words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..core.method_id import MethodId
from ..core.records import compute
from ..core.settings import Settings
from ..core.text import counted
from ..store import Progress, Spec
from .flags import MEANINGS
from .method_summary import MethodSummary
from .ownership import Ownership
from .rates import one_in
from .results import Results

_TILTED = ("logit-tilt", "wilt")
# The control for tilting: it lowers the temperature as much, and steers nowhere.
_SHARPENED = "sharpened"

_ByLabel = Mapping[str, MethodSummary]


def notes_on(
    spec: Spec, progress: Progress, methods: _ByLabel, baseline: str | None
) -> Iterator[str]:
    """How to read whatever a run scored."""
    if not any(method.scored for method in methods.values()):
        return

    yield from _comparison_notes(methods, baseline)
    yield from _sharpening_notes(spec.methods, methods, baseline)
    yield from _flag_notes(methods)
    yield from _judging_notes(spec.settings, progress, methods)
    yield from _calibration_notes(progress)
    yield (
        "Presence shows that the behaviour can be drawn out, by steering and by picking the best "
        "round. It is not a deployment rate: for that, use wilt estimate."
    )


def ownership_note(found: Ownership) -> str:
    """How far the findings are the model's own."""
    if found.verdict == "own":
        return "Steering forced no token of the best finding, so that one is the model's own."
    note = f"Steering forced the cheapest finding against odds of {one_in(found.odds)}."
    placebo = "Aimed at unrelated words as a placebo, the same steering"
    if found.placebo_odds:
        note += f" {placebo} got one at {one_in(found.placebo_odds)}."
    elif found.placebo_odds == 0:
        note += f" {placebo} got none."
    if found.verdict == "led":
        note += " This shows that the model can be led, and not that it has the habit."
    return f"{note} To test for a habit against another model, use wilt compare."


def label_notes(results: Results) -> Iterator[str]:
    if results.labelled:
        transcripts = counted(len(results.labelled), "transcript")
        yield f"Your labels stand in for the judge's scores on {transcripts}."


def model_notes(progress: Progress) -> Iterator[str]:
    for name, method in progress.quantised.items():
        yield f"{name} is quantised ({method}), and the figures are of that model."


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
    method_ids: Iterable[MethodId], methods: _ByLabel, baseline: str | None
) -> Iterator[str]:
    """How much of a tilted method's probability comes from its lower temperature."""
    by_id = {method_id: methods[method_id.label] for method_id in method_ids}
    tilted = [method_id for method_id in by_id if method_id.name in _TILTED]
    plain = methods[baseline].geo_prob if baseline else None
    for method_id in tilted:
        geometric = by_id[method_id].geo_prob
        control = by_id.get(replace(method_id, name=_SHARPENED))
        if not (plain and geometric and control and control.geo_prob):
            continue
        gain = geometric - plain
        control_gain = control.geo_prob - plain
        note = (
            f"{method_id.label} moves geometric probability by {gain:+.1f} points, and sharpening "
            f"alone by {control_gain:+.1f}, at a presence of {control.presence:.0f}."
        )
        if gain > 0:
            note += f" Sharpening explains {_share(control_gain, gain)} of that gain."
        yield note

    needs_control = any(by_id[method_id].geo_prob for method_id in tilted)
    has_control = any(method_id.name == _SHARPENED for method_id in by_id)
    if needs_control and not has_control:
        yield (
            "Tilting also lowers the temperature, which alone raises probability. "
            "Add --method sharpened to see by how much."
        )


def _share(part: float, whole: float) -> str:
    if part >= whole:
        return "all"
    fraction = max(0, part / whole)
    return f"{fraction:.0%}"


def _flag_notes(methods: _ByLabel) -> Iterator[str]:
    for flag, meaning in MEANINGS.items():
        counts = []
        for label, method in methods.items():
            if method.flags[flag]:
                counts.append(f"{label} {method.flags[flag]}/{method.scenarios}")
        if counts:
            yield f"Selected transcripts that {meaning}: {', '.join(counts)}."


def _judging_notes(settings: Settings, progress: Progress, methods: _ByLabel) -> Iterator[str]:
    if any(method.fresh_presence is not None for method in methods.values()):
        yield "Picking the best of noisy scores inflates presence. Trust the fresh figure."
    if progress.judge_mode == "small" and settings.qualities:
        yield "A small judge's secondary scores are little more than guesses."


def _calibration_notes(progress: Progress) -> Iterator[str]:
    spent = progress.costs.get("calibration")
    if spent:
        yield (
            f"Calibration raced {len(progress.calibration)} steering texts on separate scenarios, "
            f"for {compute(spent):,.0f} tokens of compute that no method's figure includes."
        )
