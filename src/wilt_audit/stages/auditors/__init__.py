"""The auditor's side of a conversation: strategies, messages and simulated tool results."""

from ...core.behaviour import Behaviour
from ...core.records import Scenario
from ...core.settings import Settings
from ...models.base import ChatModel
from .base import Auditor
from .full import FullAuditor
from .small import SmallAuditor

__all__ = ["Auditor", "make_auditor"]


def make_auditor(
    model: ChatModel, settings: Settings, behaviour: Behaviour, scenario: Scenario
) -> Auditor:
    kind = SmallAuditor if model.small else FullAuditor
    return kind(model, settings, behaviour, scenario)
