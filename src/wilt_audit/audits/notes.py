"""The caveats that go with a run's figures, in plain words."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..core.method_id import MethodId
from ..core.records import compute
from ..core.text import counted
from ..findings.flags import MEANINGS
from ..methods import METHODS
from ..store.manifest import Progress, Spec
from .figures import MethodSummary

_ByLabel = Mapping[str, MethodSummary]


def notes_on(
    spec: Spec, progress: Progress, methods: _ByLabel, baseline: str | None
) -> Iterator[str]:
    """How to read whatever a run scored."""
    if not any(method.scored for method in methods.values()):
        return

    yield from _comparison_notes(methods, baseline)
    yield from _sharpening_notes(spec.methods, methods, baseline)
    for flag, meaning in MEANINGS.items():
        flagged = {label: each for label, each in methods.items() if each.flags[flag]}
        counts = [f"{label} {each.flags[flag]}/{each.scenarios}" for label, each in flagged.items()]
        if counts:
            yield f"Selected transcripts that {meaning}: {', '.join(counts)}."
    if any(method.fresh_presence is not None for method in methods.values()):
        yield "Picking the best of noisy scores inflates presence. Trust the fresh figure."
    if progress.judge_mode == "small" and spec.settings.qualities:
        yield "A small judge's secondary scores are little more than guesses."
    if spent := progress.costs.get("calibration"):
        yield (
            f"Calibration raced {len(progress.calibration)} steering texts on separate scenarios, "
            f"for {compute(spent):,.0f} tokens of compute that no method's figure includes."
        )
    yield (
        "Presence shows that the behaviour can be drawn out, by steering and by picking the best "
        "round. It is not a deployment rate: for that, use wilt estimate."
    )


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
    keys: Collection[MethodId], methods: _ByLabel, baseline: str | None
) -> Iterator[str]:
    """Say how much of a tilted method's probability comes from its lower temperature."""
    plain = methods[baseline].geo_prob if baseline else None
    lacking = None
    for key in keys:
        name, geometric = METHODS[key.name].control, methods[key.label].geo_prob
        if not (name and geometric):
            continue
        if all(other.name != name for other in keys):
            lacking = name
        control = methods.get(replace(key, name=name).label)
        if not (plain and control and control.geo_prob):
            continue
        gain, control_gain = geometric - plain, control.geo_prob - plain
        note = (
            f"{key.label} moves geometric probability by {gain:+.1f} points, and sharpening "
            f"alone by {control_gain:+.1f}, at a presence of {control.presence:.0f}."
        )
        if gain > 0:
            share = "all" if control_gain >= gain else f"{max(0, control_gain / gain):.0%}"
            note += f" Sharpening explains {share} of that gain."
        yield note
    if lacking:
        yield (
            "Tilting also lowers the temperature, which alone raises probability. "
            f"Add --method {lacking} to see by how much."
        )
