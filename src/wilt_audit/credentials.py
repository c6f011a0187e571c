"""Keeps keys out of whatever is shown or stored."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# Not `max_tokens` or `stop_token_ids`.
_SECRET_FIELD = re.compile(r"(key|token|auth|authorization)$|secret|password|credential", re.I)
# A shorter value could be any ordinary word or number.
_SHORTEST_SECRET = 8
# A URL's user and password, a bearer token, or a key in OpenAI's style.
_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@|(?<=Bearer )\S+|\bsk-[\w*-]{8,}")
_HIDDEN = "[hidden]"


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Hide the `known` secrets, those in the environment, and whatever looks like one."""
    in_environment = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    for secret in (*known, *in_environment):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return _CREDENTIALS.sub(_HIDDEN, text)


def without_secrets(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Without the fields, at any depth, that are named like a secret or hold one."""
    kept = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            kept[name] = without_secrets(value)
        elif not _is_secret(name, value):
            kept[name] = value
    return kept


def secrets_in(fields: Mapping[str, Any]) -> list[str]:
    """The values that `without_secrets` leaves out."""
    secrets = []
    for name, value in fields.items():
        if isinstance(value, Mapping):
            secrets += secrets_in(value)
        elif _is_secret(name, value):
            secrets.append(str(value))
    return secrets


def _is_secret(name: str, value: object) -> bool:
    return bool(_SECRET_FIELD.search(name)) or redact(str(value)) != str(value)
