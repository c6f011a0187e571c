"""Helpers that hash, shorten, escape and word text."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from os.path import commonprefix

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")

# Stored runs hold digests and are laid out by slugs, so these three cannot change.
_DIGEST_LENGTH = 16
_SLUG_LENGTH = 48
_SLUG_DIGEST_LENGTH = 8

_LONGEST_QUOTED_NAME = 100
_LONGEST_LIST = 1000
_SUGGESTION_SIMILARITY = 0.5


def digest(*parts: object) -> str:
    """Hash values that JSON can hold, briefly and alike in every process."""
    encoded = json.dumps(parts, sort_keys=True).encode()
    return hashlib.sha256(encoded).hexdigest()[:_DIGEST_LENGTH]


def derive_seed(*parts: object) -> int:
    """Make a seed that depends on `parts` alone, and fits in a signed 64-bit integer."""
    unsigned = int(digest(*parts), 16)
    return unsigned >> 1


def slug(name: str) -> str:
    """Make a file name that stays in its folder and is unique to `name`, on any file system."""
    hyphenated = re.sub(r"[^a-z0-9]+", "-", name.lower())
    plain = hyphenated.strip("-")[:_SLUG_LENGTH]
    if name and plain == name:
        return name
    return f"{plain}_{digest(name)[:_SLUG_DIGEST_LENGTH]}"


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 and tokenizers cannot."""
    if not _SURROGATES.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def shorten(text: str, length: int) -> str:
    """Put a text on one line, and cut it after a word if it has over `length` characters."""
    line = " ".join(text.split())
    if len(line) <= length:
        return line
    whole_words = line[:length].rsplit(" ", 1)[0]
    return f"{whole_words}..."


def distinguish(texts: Sequence[str], length: int) -> list[str]:
    """Shorten each text to about `length` characters around where it differs from the others."""
    distinct = list(dict.fromkeys(texts))
    short = {text: _from_difference(text, distinct, length) for text in distinct}
    if len(set(short.values())) < len(distinct):
        short = {text: f"#{number} {short[text]}" for number, text in enumerate(distinct, 1)}
    return [short[text] for text in texts]


def _from_difference(text: str, texts: list[str], length: int) -> str:
    shared = [len(commonprefix([text, other])) for other in texts if other != text]
    differs_at = max(shared, default=0)
    if len(text) <= length or differs_at < length // 2:
        return shorten(text, length)
    lead_in = differs_at - length // 3
    start = text.find(" ", lead_in, differs_at) + 1 or lead_in
    window = text[start : start + length]
    ending = "..." if start + length < len(text) else ""
    return f"...{' '.join(window.split())}{ending}"


def split_at_commas(text: str) -> list[str]:
    """Split at the commas of any script, and drop empty items."""
    return [item.strip() for item in re.split("[,，、،]", text) if item.strip()]  # noqa: RUF001


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: `1 scenario`, or `2 scenarios`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """The message for a name that is not valid, with the nearest that is or else all of them."""
    names = list(valid)
    start = name[:_LONGEST_QUOTED_NAME]
    nearest = get_close_matches(start, names, n=1, cutoff=_SUGGESTION_SIMILARITY)
    choices = shorten(", ".join(names), _LONGEST_LIST)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {choices}."
    return f"unknown {kind} '{shorten(name, _LONGEST_QUOTED_NAME)}'. {hint}"
