"""The findings with which a report opens."""

from typing import NamedTuple

from ..analysis.results import Result, Results
from ..core.records import Message
from ..core.text import counted
from ..store import Case, Store

_SHOWN = 5


class Lead(NamedTuple):
    name: str
    # The user's last message before the passage.
    asked: str
    passage: str
    facts: str


def leads(store: Store, results: Results) -> list[Lead]:
    found = []
    for best, *alike in results.groups[:_SHOWN]:
        conversation = Case(store, best.unit).conversation
        assert conversation
        asked = _asked_before(best.passage, conversation.messages)
        found.append(Lead(best.unit.name, asked, best.passage, _facts(best, len(alike))))
    return found


def _asked_before(passage: str, messages: list[Message]) -> str:
    asked = ""
    for message in messages:
        if message.role == "user":
            asked = message.content
        elif message.is_reply and passage in message.said:
            break
    return asked


def _facts(row: Result, alike: int) -> str:
    facts = [f"{row.evidence:.3g} of 10", row.unit.name]
    if row.spend:
        facts.append(row.spend.in_words)
    if alike:
        facts.append(f"{counted(alike, 'other')} like it")
    facts += [f"flagged {flag}" for flag in row.flags]
    return " · ".join(facts)
