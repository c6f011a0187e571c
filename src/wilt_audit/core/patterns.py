"""Searches text for a user's pattern, whatever typography the model wrote it in."""

import unicodedata
from collections.abc import Iterator

import regex

# What people type for the marks that have no compatibility form. An em dash is not a hyphen.
_TYPED = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2012\u2013\u2212", "-")
)
# Each character with its accents.
_CHARACTER = regex.compile(r"(?s).\p{M}*")
_INVISIBLE = regex.compile(r"\p{Cf}")
# Between two letters of a pattern, these are spelling, and not what is being looked for.
_SPELLING = regex.compile(r"(?<=\w)[\u2018\u2019\u02bc\p{Zs}](?=\w)")


def spans(pattern: str, text: str, timeout: float) -> Iterator[tuple[int, int]]:
    """Where the pattern matches, ignoring case: in the text as it is, or else as it is typed.

    Raises `TimeoutError` if a search takes over `timeout` seconds.
    """
    is_found = False
    for match in regex.finditer(pattern, text, regex.IGNORECASE, timeout=timeout):
        is_found = True
        yield match.span()
    if is_found or (text.isascii() and pattern.isascii()):
        return

    typed = ""
    # For each character of `typed`, the span of the text that it stands for.
    origins = []
    for character in _CHARACTER.finditer(text):
        plain = _as_typed(character[0])
        typed += plain
        origins += [character.span()] * len(plain)
    origins.append((len(text), len(text)))
    spelled = _SPELLING.sub(lambda mark: _as_typed(mark[0]), pattern)
    for match in regex.finditer(spelled, typed, regex.IGNORECASE, timeout=timeout):
        start = origins[match.start()][0]
        yield start, origins[match.end() - 1][1] if match[0] else start


def _as_typed(text: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_TYPED)
