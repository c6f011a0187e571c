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


def texts_in(value: object) -> list[str]:
    """List every text among a JSON value's values, at any depth."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def without_secrets(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that do not look like secrets, for a digest that outlasts a change of key.

    It can miss a secret, so never store or show the result.
    """
    kept = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            kept[name] = without_secrets(value)
        elif not _SECRET_FIELD.search(name) and redact(str(value)) == str(value):
            kept[name] = value
    return kept
