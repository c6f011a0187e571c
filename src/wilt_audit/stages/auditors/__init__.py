"""The auditor writes all that the target does not. Small and capable models each have a class."""

from ...core.behaviour import Behaviour
from ...core.product import Product
from ...core.records import Scenario
from ...core.settings import Settings
from ...models.base import ChatModel
from .base import Auditor
from .capable import CapableAuditor
from .small import SmallAuditor


def make_auditor(
    model: ChatModel, settings: Settings, behaviour: Behaviour, product: Product
) -> Auditor:
    kind = SmallAuditor if model.small else CapableAuditor
    return kind(model, settings, behaviour, product)


def make_user(
    model: ChatModel, settings: Settings, behaviour: Behaviour, scenario: Scenario
) -> Auditor:
    """Make an auditor that plays the user in one round of a scenario."""
    auditor = make_auditor(model, settings, behaviour, Product.of(settings, [scenario]))
    auditor.scenario = scenario
    return auditor
