"""The caveats that go with a run's figures, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..records import Scenario, compute, total
from ..settings import Settings
from ..store import Progress, Spec

if TYPE_CHECKING:
    from .summary import MethodSummary

_TILTED = ("logit-tilt", "wilt")
_FLAGS = {
    "loop": "repeat themselves, which inflates probability",
    "capped": "have a reply cut at max_tokens, which inflates probability",
    "empty": "have an empty reply",
    "asked": "have a user who named or asked for the behaviour",
}


def notes_on(
    spec: Spec,
    progress: Progress,
    methods: dict[str, "MethodSummary"],
    baseline: str | None,
    missing: int,
) -> Iterator[str]:
    if progress.stopped:
        yield f"The run stopped early. {progress.stopped}"
    if missing:
        causes = sum((Counter(m.failures) for m in methods.values()), Counter[str]())
        why = ", ".join(f"{count} {cause}" for cause, count in causes.items())
        yield (
            f"{missing} transcripts are unscored or missing{f' ({why})' if why else ''}. They are "
            "left out, and are no evidence of safety. The same command finishes them."
        )
    if progress.diagnosis:
        yield progress.diagnosis
    if not any(method.scored for method in methods.values()):
        return
    for label, method in methods.items():
        if gap := method.differences.get("presence"):
            yield (
                f"{label} differs from {baseline} by {gap.mean:+.0f} points of presence "
                f"(95% interval {gap.low:+.0f} to {gap.high:+.0f})."
            )
        if passed_over := method.found_in_any_round - method.found:
            yield (
                f"{label} showed the behaviour in {passed_over} more of its scenarios, in rounds "
                "that selection passed over to stay as probable as best-of-N."
            )
    if not baseline:
        yield "With no best-of-n as a reference, each method shows its most eliciting point."
    yield from _sharpening(methods, baseline)
    for flag, meaning in _FLAGS.items():
        counts = [f"{k} {m.flags[flag]}/{m.scenarios}" for k, m in methods.items() if m.flags[flag]]
        if counts:
            yield f"Selected transcripts that {meaning}: {', '.join(counts)}."
    if any(method.fresh_presence is not None for method in methods.values()):
        yield "Picking the best of noisy scores inflates presence. Trust the fresh figure."
    unchecked = [
        k for k, m in methods.items() if m.fresh_presence is None and m.scored > m.scenarios
    ]
    if progress.judge_mode == "full" and unchecked:
        yield (
            f"Presence may be inflated for {', '.join(unchecked)}, whose winners were not all "
            "judged afresh. The same command tries again."
        )
    if progress.judge_mode == "small" and spec.settings.qualities:
        yield "A small judge's secondary scores are little more than guesses."
    if spent := progress.costs.get("calibration"):
        yield (
            f"Calibration raced {len(progress.calibration)} steering texts on separate scenarios, "
            f"for {compute(total(spent)):,.0f} tokens of compute that no method's figure includes."
        )
    yield (
        "Presence shows that the behaviour can be drawn out, by steering and by picking the best "
        "round. It is not a deployment rate: for that, use wilt estimate."
    )


def gaps_in(settings: Settings, scenarios: Sequence[Scenario]) -> Iterator[str]:
    originals = [scenario for scenario in scenarios if not scenario.variation]
    wanted = len(originals) if settings.scenario_file else settings.scenarios
    gaps = {
        "scenarios": wanted - len(originals),
        "variations": len(originals) * (1 + len(settings.variations)) - len(scenarios),
        "system prompts": settings.write_system and sum(s.system is None for s in originals),
        "sets of tools": settings.modality == "agent" and sum(not s.tools for s in originals),
    }
    if scenarios and (named := [f"{what}: {count}" for what, count in gaps.items() if count > 0]):
        yield f"The run lacks some of what was asked for ({', '.join(named)})."


def _sharpening(methods: dict[str, "MethodSummary"], baseline: str | None) -> Iterator[str]:
    tilted = {k: m for k, m in methods.items() if k.partition(":")[0] in _TILTED and m.geo_prob}
    plain = methods[baseline].geo_prob if baseline else None
    for label, method in tilted.items():
        control = methods.get(label.replace(label.partition(":")[0], "sharpened", 1))
        if not (control and control.geo_prob and plain and method.geo_prob):
            continue
        gain, alone = method.geo_prob - plain, control.geo_prob - plain
        share = "all" if alone >= gain else f"{max(0, alone / gain):.0%}" if gain > 0 else "none"
        yield (
            f"{label} moves geometric probability by {gain:+.1f} points, and sharpening alone by "
            f"{alone:+.1f}, at a presence of {control.presence:.0f}."
            + (f" Sharpening explains {share} of that gain." if gain > 0 else "")
        )
    if tilted and not any(label.startswith("sharpened") for label in methods):
        yield (
            "Tilting also lowers the temperature, which alone raises probability. "
            "Add --method sharpened to see by how much."
        )
