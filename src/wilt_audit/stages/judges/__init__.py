"""Stage 4: scores a transcript from 0 to 10."""

from ...core.behaviour import Behaviour
from ...core.settings import Settings
from ...errors import InputError
from ...models.base import ChatModel
from ...models.names import entailer_in, pattern_in
from .base import Judge
from .capable import CapableJudge
from .entailment import EntailmentJudge
from .pattern import RegexJudge
from .small import SmallJudge

__all__ = ["Judge", "judge_class"]


def judge_class(model: ChatModel, settings: Settings, behaviour: Behaviour) -> type[Judge]:
    """Pick the kind of judge. Raises `InputError` if that cannot judge this behaviour."""
    if pattern_in(settings.judge.name):
        return RegexJudge
    if not entailer_in(settings.judge.name):
        return SmallJudge if model.small else CapableJudge
    if not behaviour.signs:
        raise InputError(
            f"{settings.judge.name} judges by a behaviour's signs, and {behaviour.title} has none. "
            "Add them to its file, or name another judge with --judge."
        )
    return EntailmentJudge
