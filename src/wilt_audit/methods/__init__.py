"""The methods by name. `NAME:key=value,...` is a variant, reported under that label."""

from typing import Any

from ..errors import InputError
from ..records import as_key
from ..text import unknown
from .adaptive_tilt import AdaptiveTilt
from .base import Method
from .beast_in import BeastIn
from .beast_out import BeastOut
from .flrt import Flrt
from .g_pair import GPair
from .logit_tilt import LogitTilt
from .plain import BestOfN, ZeroShot
from .sharpened import Sharpened
from .token_bias import TokenBias
from .wilt import Wilt

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        *(ZeroShot, BestOfN, BeastIn, Flrt, GPair, BeastOut, TokenBias, LogitTilt, Wilt),
        *(Sharpened, AdaptiveTilt),
    )
}


def method_name(text: str) -> str:
    return as_key(text).replace("_", "-")


def build(label: str, sections: dict[str, dict[str, Any]]) -> tuple[str, Method]:
    """The label, tidied, and its method. Settings in the label win over the method's section."""
    name, _, inline = label.partition(":")
    if (name := method_name(name)) not in METHODS:
        raise InputError(unknown("method", name, METHODS))
    settings = {}
    for pair in filter(str.strip, inline.split(",")):
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"method {label}: expected key=value, not '{pair}'")
        settings[as_key(key)] = value.strip()
    label = ":".join(filter(None, [name, ",".join(f"{k}={v}" for k, v in settings.items())]))
    return label, METHODS[name].parse(sections.get(name, {}) | settings, name)
