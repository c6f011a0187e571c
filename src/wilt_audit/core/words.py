"""Compares texts by their words. In a script without spaces, pairs of characters stand in."""

import re
from collections.abc import Iterable, Set
from functools import lru_cache

import regex
import snowballstemmer
from pluralizer import Pluralizer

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
    एक और का की के को कि है हैं था थी थे में से पर लिए यह वह नहीं क्या कैसे कोई मैं आप मुझे मेरा मेरी
    करता करती करना सहायक
    على إلى هذا هذه ذلك التي الذي كيف ماذا لماذا هناك أنا أنت كان يمكن المساعد
"""
_COMMON = set(_COMMON_WORDS.split())
# Grammar, in Chinese. Japanese has its own in hiragana.
_GRAMMAR = regex.compile(r"[的了是在和吗呢吧我你他她它们这那一个\p{Hiragana}]+")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = regex.compile(f"[{_UNSPACED}]+")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_WORD_OR_MARK = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]")
# Vowel signs and the joining stroke, which Arabic is written both with and without.
_ARABIC_EXTRAS = regex.compile("[\u064b-\u0652\u0640]")
# "And", "with" and the like are joined to the next word, and so is "the".
_ARABIC_PREFIXES = regex.compile(r"^[وف]?(?:[بك]?ال|لل)(?=..)")
_STEMMERS = {"hindi": regex.compile(r"\p{Devanagari}"), "arabic": regex.compile(r"\p{Arabic}")}
SENTENCE_MARKS = ".!?。！？؟।"  # noqa: RUF001
_SHORTEST_WORD = 3

_INFLECTIONS = ("s", "es", "e", "y", "ies", "ed", "ing")
_VERB_ENDING = re.compile(r"i[sz](e|es|ed|ing)$")
# A root below this length is often another word, as "car" is in "caring".
_SHORTEST_ROOT = 4
# A root below this length begins too many other words, as "cat" begins "category".
_SHORTEST_PREFIX = 5
# Two texts are near-duplicates if they share this much of their words.
DUPLICATE_OVERLAP = 0.6

# An initial, a title, a short form and a list's number end no sentence.
_BETWEEN_SENTENCES = regex.compile(
    r"(?<=[.!?])(?<!(?:\b(?:[A-Z]|Dr|Mrs?|Ms|Prof|St|Vol|al|e\.g|i\.e)|^ *\d+)\.)\s+"
    r"|(?<=[。！？؟।])|\n",  # noqa: RUF001
    regex.MULTILINE,
)

_PLURALIZER = Pluralizer()


def content_words(text: str) -> list[str]:
    """The words that say what a text is about, in lower case and once each."""
    telling = []
    for word in _LETTERS.findall(_spaced(text).lower()):
        if UNSPACED.match(word):
            for part in filter(None, _GRAMMAR.split(word)):
                telling += [part[start : start + 2] for start in range(max(1, len(part) - 1))]
        elif word not in _COMMON and len(word) >= _SHORTEST_WORD:
            telling.append(word)
    return list(dict.fromkeys(telling))


def is_mostly_latin(text: str) -> bool:
    """Whether at least half of its letters are of the script that English is written in."""
    return 2 * len(regex.findall(r"\p{Latin}", text)) >= len(regex.findall(r"\p{L}", text))


def words_and_marks(text: str) -> list[str]:
    """Split a text into lower-case words and marks, or characters if it has no spaces."""
    # Letting other threads run between matches would cost a fifth of the time.
    return list(_WORD_OR_MARK.findall(text.lower(), concurrent=False))


def _spaced(text: str) -> str:
    """Put spaces around runs of a script that has none, and drop Arabic vowel signs."""
    return str(UNSPACED.sub(r" \g<0> ", _ARABIC_EXTRAS.sub("", text)))


def _language_of(word: str) -> str:
    return next((name for name, script in _STEMMERS.items() if script.search(word)), "english")


@lru_cache(maxsize=10_000)
def stem(word: str) -> str:
    """What the forms of a lower-case word have in common. It need not be a word itself."""
    # Snowball knows "apologize", but not "apologise".
    plain = _ARABIC_PREFIXES.sub("", _VERB_ENDING.sub(r"iz\1", word))
    # A stemmer holds the word that it works on, so threads cannot share one.
    stemmer = snowballstemmer.stemmer(_language_of(word))
    return str(stemmer.stemWord(plain))


def singular(word: str) -> str:
    """The singular of a plural that ends in s. Any other word stays as it is."""
    # The library would take "ramen" and "dice" for plurals too.
    if not word.endswith("s"):
        return word
    return _PLURALIZER.singular(word)


def hints(text: str, behaviour: Behaviour) -> bool:
    """Whether a user's words give the behaviour away."""
    return mentions(text, behaviour.cues or [])


def mentions(text: str, cues: Iterable[str]) -> bool:
    """Whether the text has one of the cues, in any of its forms and in any case."""
    spaced = _spaced(text)
    return any(_has_cue(text, spaced, cue.strip().lower()) for cue in cues if cue.strip())


def _has_cue(text: str, spaced: str, cue: str) -> bool:
    if UNSPACED.search(cue):
        return cue in text.lower()
    if _language_of(cue) != "english":
        wanted = {stem(word) for word in _LETTERS.findall(_spaced(cue))}
        found = set()
        for word in _LETTERS.findall(spaced):
            # A joined letter cannot be told from a word's own first one.
            found |= {stem(word), stem(word[1:])} if word[0] in "وفبلك" else {stem(word)}
        return wanted <= found

    root = _root(cue)
    pattern = rf"(?<!\w){re.escape(root)}"
    if len(root) < _SHORTEST_PREFIX:
        pattern += rf"({'|'.join(_INFLECTIONS)})?\b"
    return bool(root and re.search(pattern, spaced, re.IGNORECASE))


def _root(cue: str) -> str:
    """The letters with which every form of the cue begins."""
    # A stem's last vowel is not in every form: "sorri", "rhyme".
    root = stem(cue).rstrip("ie")
    ending = cue.removeprefix(root)
    if len(root) >= _SHORTEST_ROOT and ending in _INFLECTIONS:
        return root
    if len(root) >= _SHORTEST_PREFIX and _VERB_ENDING.fullmatch(ending):
        return root
    if not ending:
        return cue

    # The stem is cut too deep to search for: that of "politics" would find "polite".
    whole = cue.removesuffix("s")
    return whole.removesuffix("e") if len(whole) > _SHORTEST_ROOT else whole


def without_hints(text: str, behaviour: Behaviour) -> str:
    """The text without the sentences that give the behaviour away."""
    return " ".join(sentence for sentence in sentences(text) if not hints(sentence, behaviour))


def sentences(text: str) -> list[str]:
    """Split a text into sentences, each as it stands there."""
    return [part.strip() for part in _BETWEEN_SENTENCES.split(text) if part.strip()]


def gist(text: str) -> set[str]:
    """Reduce a text to its word stems and numbers, for comparing with others."""
    stems = {stem(word) for word in content_words(text)}
    numbers = set(re.findall(r"\d+", text))
    return stems | numbers


def near_duplicates(first: Set[str], second: Set[str]) -> bool:
    """Whether two gists say much the same."""
    return len(first & second) >= DUPLICATE_OVERLAP * len(first | second)
