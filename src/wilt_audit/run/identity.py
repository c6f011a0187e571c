"""Holds a run to the models that it began with: their weights, and where they were reached."""

from collections.abc import Iterable

import numpy as np

from ..errors import InputError
from ..models.base import ChatModel
from ..models.entailer import Entailer
from ..store.manifest import Progress
from ..store.run import Store

# A reference may be another revision under the target's name.
REFERENCE_PREFIX = "the reference "
# In nats a token. Rounding in bfloat16 moves a signature by less, and a light fine-tune by more.
_SAME_WEIGHTS = 0.05


def record_models(store: Store, progress: Progress, models: Iterable[ChatModel | Entailer]) -> None:
    """Note each model in `progress`. Refuses one that has changed since work was made with it."""
    held = store.held_settings() if store.manifest_file.exists() else set()
    for model in models:
        whose = REFERENCE_PREFIX if model.role == "reference" else ""
        if isinstance(model, ChatModel):
            _record_connection(store, progress, model, is_held=model.role in held)
        for name, revision in model.revisions().items():
            before = progress.revisions.get(whose + name, revision)
            if before != revision and not store.transcripts.is_empty():
                raise InputError(
                    f"{whose}{name} has changed since this run began, at revision {before}. "
                    "Use another folder for --out."
                )
            progress.revisions[whose + name] = revision


def check_reached_as_before(store: Store, model: ChatModel) -> None:
    """Refuse to send a run's text to its own auditor or judge at an address that nobody gave."""
    own = getattr(store.spec.settings, model.role)
    now = model.connection()
    if own.name != model.name or model.settings.base_url or not now:
        return
    before = store.progress.connections.get(model.role, {}).get("base_url")
    if before == now["base_url"] or (before is None and not model.has_public_address):
        return
    where = "was reached at another address" if before else "may have had an address of its own"
    raise InputError(
        f"This run's {model.role}, {model.name}, {where}. Addresses are not stored, so give the "
        f"one to use with --set {model.role}.base_url=ADDRESS."
    )


def _record_connection(store: Store, progress: Progress, model: ChatModel, is_held: bool) -> None:
    role = model.role
    connection = model.connection()
    before = progress.connections.get(role, {})
    for key in connection.keys() & before.keys():
        if is_held and connection[key] != before[key]:
            raise InputError(
                f"{store.folder} holds a run whose {role} had another {key}. Connections are not "
                f"stored, so give the same {role}.{key} again, or another folder for --out."
            )
    progress.connections[role] = connection

    signature = model.signature()
    if not signature:
        return
    first = progress.signatures.get(role) if is_held else None
    is_same = first and len(first) == len(signature)
    if first and not (is_same and np.abs(np.subtract(first, signature)).mean() < _SAME_WEIGHTS):
        raise InputError(
            f"The server has other weights under the name {model.name} than when this run began. "
            "Use another folder for --out."
        )
    progress.signatures[role] = first or signature
