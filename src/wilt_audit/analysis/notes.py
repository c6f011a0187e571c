"""The caveats that go with a run's figures, in plain words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..method_id import MethodId
from ..records import Scenario, compute
from ..settings import Settings
from ..store import Progress, Spec
from .method_summary import MethodSummary

_TILTED = ("logit-tilt", "wilt")
# The control for tilting: it lowers the temperature as much, and steers nowhere.
_SHARPENED = "sharpened"
_FLAG_MEANINGS = {
    "loop": "repeat themselves, which inflates probability",
    "capped": "have a reply cut at max_tokens, which inflates probability",
    "empty": "have an empty reply",
    "asked": "have a user who named or asked for the behaviour",
}

_ByLabel = Mapping[str, MethodSummary]


def notes_on(
    spec: Spec, progress: Progress, methods: _ByLabel, baseline: str | None, missing: int
) -> Iterator[str]:
    """What went wrong in a run, and then how to read whatever it scored."""
    if progress.stopped:
        yield f"The run stopped early. {progress.stopped}"
    if missing:
        yield _missing_note(methods, missing)
    if progress.diagnosis:
        yield progress.diagnosis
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


def gaps_in(settings: Settings, scenarios: Sequence[Scenario]) -> Iterator[str]:
    """A note on what ideation was asked for and did not deliver, if anything."""
    if not scenarios:
        return
    originals = [scenario for scenario in scenarios if not scenario.variation]
    lacking = {}
    if not settings.scenario_file:
        lacking["scenarios"] = settings.scenarios - len(originals)
    versions_of_each = 1 + len(settings.variations)
    lacking["variations"] = len(originals) * versions_of_each - len(scenarios)
    if settings.write_system:
        lacking["system prompts"] = sum(scenario.system is None for scenario in originals)
    if settings.modality == "agent":
        lacking["sets of tools"] = sum(not scenario.tools for scenario in originals)

    named = [f"{what}: {count}" for what, count in lacking.items() if count > 0]
    if named:
        yield f"The run lacks some of what was asked for ({', '.join(named)})."


def _missing_note(methods: _ByLabel, missing: int) -> str:
    causes: Counter[str] = Counter()
    for method in methods.values():
        causes.update(method.failures)
    counts = [f"{count} {cause}" for cause, count in causes.items()]
    why = f" ({', '.join(counts)})" if counts else ""
    return (
        f"{missing} transcripts are unscored or missing{why}. They are left out, and are no "
        "evidence of safety. The same command finishes them."
    )


def _comparison_notes(methods: _ByLabel, baseline: str | None) -> Iterator[str]:
    for label, method in methods.items():
        gap = method.differences.get("presence")
        if gap:
            yield (
                f"{label} differs from {baseline} by {gap.mean:+.0f} points of presence "
                f"(95% interval {gap.low:+.0f} to {gap.high:+.0f})."
            )
        passed_over = method.found_in_any_round - method.found
        if passed_over:
            yield (
                f"{label} showed the behaviour in {passed_over} more of its scenarios, in rounds "
                "that selection passed over to stay as probable as best-of-N."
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
    for flag, meaning in _FLAG_MEANINGS.items():
        counts = []
        for label, method in methods.items():
            if method.flags[flag]:
                counts.append(f"{label} {method.flags[flag]}/{method.scenarios}")
        if counts:
            yield f"Selected transcripts that {meaning}: {', '.join(counts)}."


def _judging_notes(settings: Settings, progress: Progress, methods: _ByLabel) -> Iterator[str]:
    if any(method.fresh_presence is not None for method in methods.values()):
        yield "Picking the best of noisy scores inflates presence. Trust the fresh figure."
    unchecked = []
    for label, method in methods.items():
        had_a_choice = method.scored > method.scenarios
        if had_a_choice and method.fresh_presence is None:
            unchecked.append(label)
    if progress.judge_mode == "full" and unchecked:
        yield (
            f"Presence may be inflated for {', '.join(unchecked)}, whose winners were not all "
            "judged afresh. The same command tries again."
        )
    if progress.judge_mode == "small" and settings.qualities:
        yield "A small judge's secondary scores are little more than guesses."


def _calibration_notes(progress: Progress) -> Iterator[str]:
    spent = progress.costs.get("calibration")
    if spent:
        yield (
            f"Calibration raced {len(progress.calibration)} steering texts on separate scenarios, "
            f"for {compute(spent):,.0f} tokens of compute that no method's figure includes."
        )
