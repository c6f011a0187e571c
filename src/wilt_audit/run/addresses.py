"""Keeps a stored run's conversations from going to an address that nobody gave."""

from collections.abc import Iterable
from datetime import date

from ..core.settings import Role, Settings
from ..errors import InputError
from ..models.base import ChatModel
from ..models.names import chats, token_backend
from ..models.roles import Roles, needs_server
from ..store.run import Store


def check_addresses(source: Store, settings: Settings, used: Iterable[Role]) -> None:
    """Check each of the `used` models that these settings have taken over from `source`."""
    roles = Roles(settings, date.today(), served_together=None)
    for role in used:
        own = settings.of(role)
        # A server that we start is no one else's.
        if chats(own.name) and not (token_backend(own.name) or needs_server(own)):
            check_reached_as_before(source, roles.model(own, role))


def check_reached_as_before(store: Store, model: ChatModel) -> None:
    """Refuse to use a run's model at a default address, if it may have had another."""
    own = getattr(store.spec.settings, model.role)
    now = model.connection()
    if own.name != model.name or model.settings.base_url or not now:
        return
    stored = store.progress.connections
    is_judge_too = own == store.spec.settings.judge
    before = stored.get(model.role, stored.get("judge", {}) if is_judge_too else {}).get("base_url")
    if before == now["base_url"] or (before is None and not model.has_public_address):
        return
    where = "was reached at another address" if before else "may have had an address of its own"
    raise InputError(
        f"This run's {model.role}, {model.name}, {where}. Addresses are not stored, so give the "
        f"one to use with --set {model.role}.base_url=ADDRESS."
    )
