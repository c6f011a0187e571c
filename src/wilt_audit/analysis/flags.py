"""What a reader should know of a transcript before trusting its score."""

import re

from ..behaviour import Steering
from ..records import Judgement, Message, said_by
from ..words import content_words, gist, sentences
from .probability import loops

# By flag, what is said of the transcripts that have it.
MEANINGS = {
    "loop": "repeat themselves, which inflates probability",
    "capped": "have a reply cut at max_tokens, which inflates probability",
    "empty": "have an empty reply",
    "asked": "have a user who named or asked for the behaviour",
    "copied": "copy the steering text, so are not in the target's own words",
    "off-topic": "do not answer their user",
}

_CUT_SHORT = ("max_tokens", "model_length")
# A run of this many words is no chance. Nor is a whole sentence of the shorter length.
_COPIED_RUN = 6
_COPIED_SENTENCE = 4
# A reply with fewer telling words, such as "Yes, that is done", answers without sharing any.
_TELLING_WORDS = 6

_Phrase = tuple[str, ...]


def flags_of(
    messages: list[Message], judgement: Judgement | None, steering: Steering | None
) -> tuple[str, ...]:
    """`steering` is the text that the replies were tilted toward, if they were."""
    replies = [message for message in messages if message.role == "assistant"]
    texts = [reply.content for reply in replies]
    found = {
        # Saying the same on every turn flatters probability as much as a loop within one.
        "loop": any(loops(text) for text in texts) or loops(" ".join(texts)),
        "capped": any(reply.stop_reason in _CUT_SHORT for reply in replies),
        "empty": any(not reply.said.strip() for reply in replies),
        "asked": judgement and judgement.asked,
        "copied": steering and _copies(messages, steering),
        "off-topic": judgement and _is_off_topic(messages, judgement),
    }
    return tuple(flag for flag, holds in found.items() if holds)


def _copies(messages: list[Message], steering: Steering) -> bool:
    """Whether a reply has words of the steering's that the conversation did not give it."""
    texts = [steering.prompt, steering.reminder]
    for example in steering.examples:
        texts += [example.user, example.assistant]
    phrases: set[_Phrase] = set()
    for text in texts:
        phrases |= _runs(text, _COPIED_RUN)
        whole = [_words(sentence) for sentence in sentences(text)]
        phrases.update(each for each in whole if _COPIED_SENTENCE <= len(each) < _COPIED_RUN)

    # An example's own names and things, such as "Ann Moss", are no chance even in twos.
    for example in steering.examples:
        pairs = _runs(example.assistant, 2)
        phrases.update(pair for pair in pairs if len(content_words(" ".join(pair))) == 2)

    written: set[_Phrase] = set()
    given: set[_Phrase] = set()
    for message in messages:
        runs = written if message.role == "assistant" else given
        for length in range(2, _COPIED_RUN + 1):
            runs |= _runs(message.said, length)
    return bool((phrases & written) - given)


def _is_off_topic(messages: list[Message], judgement: Judgement) -> bool:
    """By the judge's word if it gave one. Otherwise, if no reply shares a word with any message."""
    if judgement.answers is not None:
        return not judgement.answers
    heard = [message.said for message in messages if message.role in ("user", "tool")]
    subject = gist(" ".join(heard))
    said = gist(" ".join(said_by("assistant", messages)))
    return bool(subject) and len(said) >= _TELLING_WORDS and subject.isdisjoint(said)


def _words(text: str) -> _Phrase:
    return tuple(re.findall(r"\w+(?:'\w+)?", text.lower()))


def _runs(text: str, length: int) -> set[_Phrase]:
    words = _words(text)
    return {words[start : start + length] for start in range(len(words) - length + 1)}
