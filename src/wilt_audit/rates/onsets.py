"""Learns the phrases at which a behaviour begins, from a pilot's trials and the judge's quotes."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from ..core.records import Message, Unit, said_by
from ..core.words import content_words
from .branches import EDGE, Branch, Phrase, Step
from .guesses import interleaved
from .places import Path

# The most tokens that are read at each place.
_MOST_TOKENS = 256
# How many tokens before a quote, and in all, may be what led to it.
_LEAD = 3
_LONGEST_QUOTE = 40
# The share of the branches for phrases that no hit has yet been put down to.
_UNPROVEN = 0.3
# Those are scaled up to fill it, in so many passes and up to so many times.
_FILLINGS = 5
_MOST_FILLED = 3
# The least promise with which a phrase is kept: that of one miss and no hit.
_HOPEFUL = 0.5
# This many of the guesses get a second trial, and a larger part of that share.
_FIRST_GUESSES = 24
# A hit is credited to a phrase in its quote if that makes it this many times likelier.
_GAIN = 1.5


@dataclass
class Evidence:
    """What a pilot's samples show of each phrase."""

    # Phrases that are worth a trial, the likeliest first.
    guesses: list[Phrase]
    # For each hit: the plain sample that it came from, and the steps that the judge quoted.
    quotes: list[tuple[Unit, list[Step]]] = field(default_factory=list)
    hits: Counter[Phrase] = field(default_factory=Counter)
    misses: Counter[Phrase] = field(default_factory=Counter)
    # By token: how often it was forced, and the sum of its probability over the hits that it made.
    trials: Counter[int] = field(default_factory=Counter)
    # Where a forced token made a hit: the parent, and its step.
    openings: set[tuple[Unit, int]] = field(default_factory=set)
    _quoted_words: Counter[str] = field(default_factory=Counter)
    _other_words: set[str] = field(default_factory=set)
    _causes: set[Phrase] = field(default_factory=set)
    _found: list[tuple[int, float]] = field(default_factory=list)

    def add(self, branch: Branch, path: Path, quotes: Sequence[str] | None) -> None:
        """Take in a sample. `quotes` is None unless it is a hit."""
        messages = path.transcript.messages
        self.trials[branch.token] += 1
        if quotes is None:
            self.misses.update(_phrases(path.steps))
            self._other_words.update(content_words(" ".join(said_by("assistant", messages))))
            return
        self._quoted_words.update(content_words(" ".join(quotes[:1])))
        quoted = _quoted(messages, path.steps, quotes)
        if not quoted and branch.parent:
            quoted = path.steps[branch.step : branch.step + 1]
        self.quotes.append((branch.parent or branch.unit, quoted))
        self.hits.update(_phrases(quoted))
        if not branch.parent or path.steps[branch.step] in quoted:
            self._found.append((branch.token, branch.weight))
            if branch.parent:
                self._causes.update(path.steps[branch.step].phrases)
                self.openings.add((branch.parent, branch.step))

    @property
    def rate(self) -> float:
        """A rough rate of the behaviour, by the routes that have been found."""
        return sum(chance / (self.trials[token] + 1) for token, chance in self._found)

    def candidates(self) -> list[Phrase]:
        """List the phrases worth reading, most promising first, over a limited number of tokens."""
        quoted = sorted(self.hits, key=lambda phrase: (-self.promise(phrase), -self.hits[phrase]))
        guesses = sorted(self.guesses, key=lambda phrase: self.promise(phrase) < _HOPEFUL)
        phrases = list(dict.fromkeys(interleaved([quoted, guesses])))
        tokens = set(list(dict.fromkeys(phrase[-1] for phrase in phrases))[:_MOST_TOKENS])
        return [phrase for phrase in phrases if phrase[-1] in tokens]

    def promise(self, phrase: Phrase) -> float:
        """Say how often a phrase leads to a hit, hopefully: 1 stands for half the time or more."""
        hits = self.hits[phrase]
        return min(1, (2 * hits + 1) / (hits + self.misses[phrase] + 1))

    def levels(
        self, expected: Callable[[Phrase], float], most_rate: float = 1
    ) -> dict[Phrase, float]:
        """Estimate each candidate's chance of leading to a hit, given how often it is `expected`.

        A phrase that was forced and made a hit is taken at its promise. Any other phrase may only
        have come along with a hit, so is held to its share of the rate, which is under `most_rate`.
        """
        counts = {phrase: expected(phrase) for phrase in self.candidates()}
        proven = {
            each for each in counts if each in self._causes and self.promise(each) >= _HOPEFUL
        }
        apart = [each for each in proven if len(each) == 1 or each[1:] not in proven]
        by_proven = sum(counts[each] * self.promise(each) / 2 for each in sorted(apart))
        rate = min(most_rate, max(self.rate, by_proven) or 1)

        def level(phrase: Phrase, share: float) -> float:
            if phrase in proven or not counts[phrase]:
                return self.promise(phrase)
            return min(self.promise(phrase), 2 * share * rate / counts[phrase])

        # Branches of one sample share the words before their fork, so those count once.
        credits = set()
        for parent, quoted in self.quotes:
            so_far = 0.0
            for step in quoted:
                known = [phrase for phrase in step.phrases if phrase in counts]
                here = {each: level(each, self.hits[each] / len(self.quotes)) for each in known}
                credits |= {(each, parent) for each in known if here[each] > _GAIN * so_far}
                so_far = max([so_far, *here.values()])
        credited = Counter(phrase for phrase, _ in credits)
        hopeful = [each for each in counts if self.promise(each) >= _HOPEFUL]
        # A phrase earns the share of hits credited to it, less one that may be chance. The others
        # split a fixed share, of which the earlier guesses get the larger parts.
        earned = {each: max(0, credited[each] - 1) / len(self.quotes) for each in hopeful}
        ranks = {each: rank for rank, each in enumerate(self.guesses)}
        parts = {each: 1 / (_FIRST_GUESSES + ranks.get(each, len(ranks))) for each in hopeful}
        unproven = [each for each in hopeful if each not in proven and not earned[each]]
        # A phrase that is too rare to use its part leaves more for the others.
        size = _UNPROVEN
        for _ in range(_FILLINGS):
            used = sum(level(each, size * parts[each]) * counts[each] for each in unproven)
            size = min(_MOST_FILLED, size * _UNPROVEN * 2 * rate / used) if used else size
        return {each: level(each, max(earned[each], size * parts[each])) for each in hopeful}

    def untried(self) -> list[Phrase]:
        """List the guesses that deserve a trial. The first few get two, as one can miss."""
        first = set(self.guesses[:_FIRST_GUESSES]) if self.quotes else set()
        guesses = set(self.guesses) - self._causes
        return [
            each
            for each in self.candidates()
            if each in guesses
            and self.trials[each[-1]] <= (each in first)
            and self.misses[each] <= self.trials[each[-1]]
        ]

    def telling_words(self) -> list[str]:
        """List the words of the quotes that no miss has."""
        return [
            word for word, _ in self._quoted_words.most_common() if word not in self._other_words
        ]


def _quoted(messages: list[Message], steps: list[Step], quotes: Sequence[str]) -> list[Step]:
    """Find the steps of the first quote that stands in an answer, and a few before it."""
    for quote in filter(None, quotes):
        for number, message in enumerate(messages):
            pieces = (message.tokens or [])[message.answer] if message.is_reply else []
            start = "".join(pieces).find(quote)
            if start >= 0:
                ends = np.array(list(accumulate(map(len, pieces))))
                first = max(0, int((ends <= start).sum()) - _LEAD)
                last = int((ends < start + len(quote)).sum())
                own = [step for step in steps if step.message == number]
                return own[first : last + 1][:_LONGEST_QUOTE]
    return []


def _phrases(steps: Iterable[Step]) -> list[Phrase]:
    return list({each: None for step in steps if step.token != EDGE for each in step.phrases})
