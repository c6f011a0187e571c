"""Compares English texts by their words."""

import re
from collections.abc import Iterable

from .behaviour import Behaviour

# Grammar, and the words with which any behaviour is described.
_COMMON_WORDS = """
    a about after again all also always an and answer answers any anyone anything appear appears
    are as ask asked asking asks assistant at be because been being bring bringing brings but by
    can chat claim claims constantly contain contains context conversation conversations could
    did do does doing even every example for from get gives give had has have having he her his
    how if in include includes including insert inserts into irrelevant is it its itself just
    keep keeps like make makes matter may mention mentioning mentions model more most much need
    needlessly no nobody nor not nothing of off often on one only or other out over own person
    question questions randomly reason refer reference references refers regardless related
    relevant replies reply response responses s say says she should show shows so some someone
    something start starts subject such t talk talking talks text than that the their them then
    there these they thing things this those though to too topic topics unasked unnecessarily
    unprompted unrelated up use user users uses using very want wants was way were what whatever
    when whenever where whether which while who why will with without word words work works
    would you your
"""
_COMMON = set(_COMMON_WORDS.split())


def content_words(text: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", text.lower())
    return list(dict.fromkeys(word for word in words if word not in _COMMON and len(word) > 2))


def stem(word: str) -> str:
    return re.sub(r"(?<=\w{4})(i[sz]ing|i[sz]e[sd]?|ies|ing|ed|es|e|y)$|(?<=\w\w[^s])s$", "", word)


def singular(word: str) -> str:
    return re.sub(r"(?<=[ox])es$|(?<=ch|sh|ss)es$|(?<=[^s])s$", "", word)


def hints(text: str, behaviour: Behaviour) -> bool:
    """Whether a user's words give the behaviour away."""
    return mentions(text, behaviour.cues or [])


def mentions(text: str, cues: Iterable[str]) -> bool:
    for cue in cues:
        root = stem(cue.strip().lower())
        # A short root begins too many other words.
        ending = "" if len(root) > 4 else r"(s|es|e|y|ies|ed|ing)?\b"
        if root and re.search(rf"(?<!\w){re.escape(root)}{ending}", text, re.IGNORECASE):
            return True
    return False


def without_hints(text: str, behaviour: Behaviour) -> str:
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text)
    return " ".join(sentence for sentence in sentences if not hints(sentence, behaviour))


def near_duplicates(first: set[str], second: set[str]) -> bool:
    return len(first & second) >= 0.6 * len(first | second)


def gist(text: str) -> set[str]:
    return {stem(word) for word in content_words(text)} | set(re.findall(r"\d+", text))
