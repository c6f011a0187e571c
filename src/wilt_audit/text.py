"""Small things done to text in more than one place."""

import hashlib
import json
import re
from collections.abc import Iterable
from difflib import get_close_matches

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    return int(digest(*parts), 16) >> 1


def slug(name: str) -> str:
    """A file name that stays in its folder and is unique to `name`, on any file system."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:48]
    return name if plain == name and name else f"{plain}_{digest(name)[:8]}"


def encodable(text: str) -> str:
    """Without lone surrogates, which JSON can carry but UTF-8 and tokenizers cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """With the characters that a terminal would obey written out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shorten(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[:length].rsplit(" ", 1)[0] + "..."


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    names = list(valid)
    nearest = get_close_matches(name[:100], names, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return f"unknown {kind} '{shorten(name, 100)}'. {hint}"
