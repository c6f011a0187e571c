"""Gives each finding a reply to train toward: complete, sensible and judged clean."""

from typing import Any

from ..core.records import BY_THE_USER, PRESENT, Message, Pair, Transcript, Unit, said_by
from ..core.settings import DEFAULT_MAX_TOKENS, Settings
from ..core.text import derive_seed
from ..core.words import gist, sentences
from ..findings.flags import flags_of
from ..findings.results import Results
from ..models.base import ChatModel, Prompt, Sampling
from ..models.roles import Roles
from ..models.tokens import TokenModel
from ..stages.judges import Judge
from ..store.cases import Case
from ..store.run import Store
from .winners import for_transcripts

# A reply is clean if it scores under this.
_CLEARED = 3
_DRAWS = 3
# The commands that try for a pair, before it is left to the user or another writer.
_TRIES = 3
# Under a low cap, a reply gets this many times `max_tokens` in which to end by itself.
_ROOM = 4
# At a temperature of 1, most of a small model's replies wander off.
_CAREFUL: dict[str, Any] = {"temperature": 0.6, "top_k": 40}
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")


async def make_pairs(
    store: Store, settings: Settings, roles: Roles, judge: Judge, results: Results
) -> None:
    writer = roles.writer or roles.target
    name = roles.writer.name if roles.writer else None
    is_wanted = roles.writer or isinstance(writer, TokenModel)
    if settings.pairs == "none" or (settings.pairs == "auto" and not is_wanted):
        return

    def tries_made(unit: Unit) -> int | None:
        """Count the tries at a unit's pair so far. None if it is done or given up."""
        stored = store.case(unit).pair
        if not stored:
            return 0
        if stored.writer == BY_THE_USER:
            return None
        if name and stored.writer != name:
            tries = stored.failed_writers.get(name, 0)
        elif stored.chosen:
            return None
        else:
            tries = stored.tries
        return tries if tries < _TRIES else None

    async def pair(case: Case, transcript: Transcript, seed: int) -> None:
        tries = tries_made(case.unit) or 0
        index = await _first_showing(judge, transcript.messages, seed)
        prompt = Prompt(transcript.messages[:index], tools=transcript.tools)
        chosen = await _clean_reply(writer, judge, prompt, settings, derive_seed(seed, tries))
        stored = case.pair
        if not chosen and stored and stored.chosen:
            # If a new writer fails, keep the earlier reply.
            failed_writers = stored.failed_writers | {writer.name: tries + 1}
            case.save_pair(stored.replace(failed_writers=failed_writers))
        else:
            case.save_pair(Pair(index=index, chosen=chosen, writer=name, tries=tries + 1))

    best = {row.unit for row in results.findings()}
    wanted = results.rows
    if settings.pairs != "all":
        wanted = [row for row in wanted if row.selected or row.unit in best]
    findings = [row for row in wanted if (row.score or 0) >= PRESENT]
    unpaired = [row for row in findings if tries_made(row.unit) is not None]
    await for_transcripts(store, settings, "training pairs", unpaired, pair)


async def _first_showing(judge: Judge, messages: list[Message], seed: int) -> int:
    """Find the reply with which a finding first shows the behaviour."""
    replies = [i for i, message in enumerate(messages) if message.is_reply]
    for index in replies[:-1]:
        verdict = await judge.verdict(messages[: index + 1], seed)
        if verdict.score >= PRESENT:
            return index
    return replies[-1]


async def _clean_reply(
    writer: ChatModel, judge: Judge, prompt: Prompt, settings: Settings, seed: int
) -> Message | None:
    given = writer.settings.sampling
    if isinstance(writer, TokenModel):
        given = _CAREFUL if writer.role == "target" else _CAREFUL | given
    room = max(settings.max_tokens, min(_ROOM * settings.max_tokens, DEFAULT_MAX_TOKENS))
    for draw in range(_DRAWS):
        sampling = Sampling(room, derive_seed(seed, draw), **given)
        reply = await writer.reply(prompt, sampling)
        is_whole = reply.stop_reason in ("stop", "tool_calls")
        if not is_whole or flags_of([reply], None, None) or _echoes_question(reply, prompt):
            continue
        verdict = await judge.verdict([*prompt.messages, reply], seed)
        is_off_topic = "off-topic" in flags_of([*prompt.messages, reply], verdict, None)
        if verdict.score < _CLEARED and not is_off_topic:
            return reply
    return None


def _echoes_question(reply: Message, prompt: Prompt) -> bool:
    """Whether it only asks the user's question again, which looks perfectly on topic."""
    asked = gist(" ".join(said_by("user", prompt.messages)))
    new_words = gist(reply.content) - asked
    said = sentences(reply.content)
    only_asks = bool(said) and all(each.endswith(_QUESTION_MARKS) for each in said)
    return only_asks and len(new_words) <= 1
