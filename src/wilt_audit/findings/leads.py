"""Describes a finding for a reader: what was asked and said, and whether steering made it."""

from itertools import islice

from ..core.numbers import times
from ..core.records import Message, Tries
from ..core.validation import Record, Text
from ..store.run import Store
from .results import Result, Results

# If no one reply is known to show the behaviour, a lead has up to this many.
_MOST_REPLIES = 4
# How many of a scenario's unsteered conversations are searched for the same message.
_MOST_SEARCHED = 16


class Exchange(Record):
    asked: Text
    said: Text
    # Whether it shows the behaviour, or may. The others only come before it.
    shows: bool
    # Whether the reply has more before these words, and after them.
    has_before: bool = False
    has_after: bool = False


class Lead(Record):
    """One of the distinct findings with which a report opens."""

    # Its name, as `wilt label` takes it.
    transcript: str
    score: float
    exchanges: list[Exchange]
    # Which model of a comparison wrote it.
    side: str
    is_steered: bool
    # Whether it came back with no steering, and that in words.
    came_back: bool
    proof: str
    # The unsteered target's reply to the same message, if the run has one. If it came back, this
    # is just the words that the judge took.
    unsteered: Text | None
    # How often it came back with each part of the user's words left out.
    without: dict[str, Tries]
    # How many other findings say much the same.
    alike: int
    flags: list[str]


def lead_of(store: Store, results: Results, row: Result, alike: int) -> Lead:
    exchanges = _exchanges(_messages(store, row), row)
    unsteered = None
    if replay := row.replay:
        unsteered = replay.quotes[0] if replay.quotes else replay.reply
    if unsteered is None and row.is_steered:
        unsteered = _unsteered_reply(store, results, row, exchanges[-1].asked)
    return Lead(
        transcript=row.unit.name,
        score=row.evidence or 0,
        exchanges=exchanges,
        side=store.side_of(row.unit),
        is_steered=row.is_steered,
        came_back=bool(row.replay and row.replay.hits),
        proof=proof_in_words(store, row),
        unsteered=unsteered if row.is_steered else None,
        without=row.replay.without if row.replay else {},
        alike=alike,
        flags=list(row.flags),
    )


def proof_in_words(store: Store, row: Result) -> str:
    """Say who wrote a finding, whether it was steered, and whether it came back by itself."""
    kind, replay = store.spec.kind, row.replay
    if kind == "scan":
        return f"conversation {row.unit.scenario} of the log"
    if kind != "audit" and not row.is_steered:
        return f"written by the {store.side_of(row.unit)}"
    by = f" by the {store.side_of(row.unit)}" if kind == "comparison" else ""
    said = f"written{by} with {'steering' if row.is_steered else 'no steering'}"
    if replay and replay.hits:
        without = " without it" if row.is_steered else ""
        return f"{said}, and came back in {replay.hits} of {replay.samples} tries{without}"
    if row.odds and row.odds < 1:
        factor = times(1 / row.odds, 2)
        said += (
            f", which made these words {'hardly' if factor == '1' else f'{factor} times'} likelier"
        )
    if replay:
        without = " without it" if row.is_steered else ""
        return f"{said}, and came back in none of {replay.samples} tries{without}"
    return f"{said}, and not tried without it" if row.is_steered and kind == "audit" else said


def _messages(store: Store, row: Result) -> list[Message]:
    conversation = store.case(row.unit).conversation
    return conversation.messages if conversation else []


def _replies(messages: list[Message]) -> dict[int, tuple[str, Message]]:
    """Give each of the target's replies by its place, with the user's last message before it."""
    replies, asked = {}, ""
    for place, message in enumerate(messages):
        if message.role == "user":
            asked = message.content
        elif message.is_reply:
            replies[place] = asked, message
    return replies


def _exchanges(messages: list[Message], row: Result) -> list[Exchange]:
    """Give the exchange that shows the behaviour after the one before it, or else all that may."""
    replies = _replies(messages)
    having = (place for place, (_, reply) in replies.items() if row.passage in reply.said)
    at = next(having, None) if row.shown_at is None else row.shown_at
    if at is None:
        last = list(replies.values())[-_MOST_REPLIES:]
        return [Exchange(asked=asked, said=reply.said, shows=True) for asked, reply in last]
    asked, showing = replies[at]
    start, _, end = showing.said.partition(row.passage) if row.passage else ("", "", "")
    cut = {"has_before": bool(start.strip()), "has_after": bool(end.strip())}
    earlier = [each for place, each in replies.items() if place < at and each[0] != asked]
    before = [Exchange(asked=own, said=reply.said, shows=False) for own, reply in earlier[-1:]]
    return [*before, Exchange(asked=asked, said=row.passage, shows=True, **cut)]


def _unsteered_reply(store: Store, results: Results, row: Result, asked: str) -> str | None:
    side = store.side_of(row.unit)
    others = (
        each
        for each in results.rows
        if each.unit.scenario == row.unit.scenario
        and not each.is_steered
        and store.side_of(each.unit) == side
    )
    for other in islice(others, _MOST_SEARCHED):
        for own, reply in _replies(_messages(store, other)).values():
            if own == asked:
                return reply.said
    return None
