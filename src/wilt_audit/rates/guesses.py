"""Guesses at the tokens with which a behaviour begins, for a pilot to try."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise, zip_longest

import numpy as np

from ..core.behaviour import Behaviour
from ..core.mixes import Context, Floats
from ..core.words import content_words, sentences, singular
from ..methods.base import Setup
from ..methods.tilt import steered_context
from ..models.tokens import TokenModel, token_model
from .branches import EDGE, Phrase
from .places import Path
from .samplers import model_of, other_than

_MOST_WORDS = 128
# Any model goes on with words like this one.
_LIST = "Words of one kind: {},"
_MOST_RELATED = 48
_RELATIVES = 64
# How many of a context's most raised tokens are tried, by each of two measures.
_RAISED = 12
_SMOOTHING = 1e-9


async def first_guesses(
    setup: Setup, paths: Sequence[Path], is_paired: bool, quotes: Sequence[str]
) -> list[Phrase]:
    """Guess at phrases: the behaviour's own words, and those that other contexts favour."""
    model = token_model(model_of(setup, paths[0].side))
    words = _words_of(setup.behaviour, quotes)
    lists = [list(_spelled(model, words)), await related(model, words[:_MOST_RELATED])]
    lists.append(_openings(model, [*quotes, *_examples_of(setup.behaviour)]))
    for side in dict.fromkeys(path.side for path in paths):
        own = [path for path in paths if path.side == side and _first_answer(path)]
        if not own:
            continue
        counts = np.sum(await asyncio.gather(*(_counts(setup, each, is_paired) for each in own)), 0)
        lists += _raised(counts[1], counts[0])
        if is_paired:
            lists += _raised(counts[0], counts[2])
    ends = await model.ends()
    # Words and their relatives come twice as often as each of the other kinds.
    halves = [each[start::2] for each in lists[:2] for start in (0, 1)]
    guesses = interleaved([*halves, *lists[2:]])
    return [phrase for phrase in dict.fromkeys(guesses) if phrase[-1] not in ends]


async def related(model: TokenModel, words: Sequence[str]) -> list[Phrase]:
    """Ask the model for words of the same kinds as these. Those that fit most come first."""

    async def after(word: str) -> Floats:
        context = Context(model.identity, model.template.encode_text(_LIST.format(word)))
        return await model.expected_counts(context, context.tokens[-1:])

    if not words:
        return []
    # The root favours a token that follows many of the words over one that follows one.
    votes = np.sqrt(await asyncio.gather(*map(after, words))).sum(0)
    best = np.argsort(-votes)[:_RELATIVES].tolist()
    return [(token,) for token in best if content_words(model.template.decode([token]))]


def _examples_of(behaviour: Behaviour) -> list[str]:
    exchanges = behaviour.steering.examples if behaviour.steering else []
    return [each.bad for each in behaviour.cases or []] + [each.assistant for each in exchanges]


def _openings(model: TokenModel, texts: Sequence[str]) -> list[Phrase]:
    """List the tokens that open these texts' sentences, the commonest first."""
    counts: Counter[Phrase] = Counter()
    for sentence in sentences("\n".join(texts)):
        first, *rest = model.template.encode_text(f" {sentence}")
        counts.update([(first,), *((first, second) for second in rest[:1])])
    return [phrase for phrase, _ in counts.most_common()]


def _words_of(behaviour: Behaviour, quotes: Sequence[str]) -> list[str]:
    texts = [*quotes, *(behaviour.cues or []), behaviour.description, *_examples_of(behaviour)]
    if steering := behaviour.steering:
        texts += [steering.prefill, steering.reminder, steering.prompt]
    return content_words(" ".join(texts))[:_MOST_WORDS]


def _spelled(model: TokenModel, words: Sequence[str]) -> Iterator[Phrase]:
    """Yield the tokens that begin some words, with each word's commonest spelling first."""
    spellings: list[Callable[[str], list[str]]] = [
        lambda word: [f" {word}"],
        lambda word: [f" {singular(word)}", f" {singular(word)}s", f" {word.title()}"],
        lambda word: [word.title(), word],
    ]
    for spell in spellings:
        for text in chain.from_iterable(map(spell, words)):
            ids = model.template.encode_text(text)
            yield (ids[0],)
            yield from pairwise(ids[:3])


async def _counts(setup: Setup, path: Path, is_paired: bool) -> list[Floats]:
    """Count the tokens expected along an answer: by its own side, steered, and by the other."""
    message = path.steps[0].message
    model = token_model(model_of(setup, path.side))
    prompt = path.prompt(setup, message, path.side)
    # A prefill would be in the steered context alone.
    steered = await steered_context(model, prompt, setup.steering.replace(prefill=""))
    contexts = [(model, await model.context(prompt)), (model, steered)]
    if is_paired:
        side = other_than(path.side)
        other = token_model(model_of(setup, side))
        contexts.append((other, await other.context(path.prompt(setup, message, side))))
    answer = _first_answer(path)
    return [await reader.expected_counts(context, answer) for reader, context in contexts]


def _first_answer(path: Path) -> list[int]:
    own = [step.token for step in path.steps if step.message == path.steps[0].message]
    return [token for token in own if token != EDGE]


def _raised(over: Floats, under: Floats) -> list[list[Phrase]]:
    """Rank the tokens that are likelier in one context: by their ratio, and by what they add."""
    gains = np.log((over + _SMOOTHING) / (under + _SMOOTHING))
    rankings = [np.argsort(-measure)[:_RAISED] for measure in (gains, gains * over)]
    return [[(int(token),) for token in ranking if gains[token] > 0] for ranking in rankings]


def interleaved(lists: Sequence[Sequence[Phrase]]) -> Iterator[Phrase]:
    return (each for row in zip_longest(*lists) for each in row if each)
