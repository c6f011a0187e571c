"""Reads a prompt set or a chat log: as scenarios to play, or as conversations to judge."""

from pathlib import Path
from typing import NamedTuple

from ..core.records import Message, Scenario, said_by
from ..core.text import encodable
from ..errors import InputError
from .limits import TooLarge
from .logs import Entry, LogReader
from .sources import COLUMN_ADVICE, Reading


class Conversation(NamedTuple):
    """A logged chat with all its replies. Its `scenario` has the id, tools and first message."""

    scenario: Scenario
    messages: list[Message]


class Log(NamedTuple):
    conversations: list[Conversation]
    # Whether they are all that the file has, and how many rows had no reply.
    is_whole: bool
    skipped: int


def read_scenarios(path: Path, reading: Reading | None = None) -> list[Scenario]:
    """Read the scenarios in a file or a folder of seeds, and number any without an id."""
    reader = LogReader(path, reading or Reading())
    scenarios: dict[str, Scenario] = {}
    for entry in _entries(reader, "--scenarios"):
        scenario = Scenario.parse(entry.row.fields, entry.where)
        scenario_id = scenario.id.strip() or f"s{entry.number}"
        if scenario_id in scenarios:
            raise InputError(f"{entry.where}: the id '{scenario_id}' is used twice")
        scenarios[scenario_id] = scenario.replace(id=scenario_id)
    if not scenarios:
        problem = "has no scenarios: each needs a 'description', a 'user' or both."
        raise reader.refusal(problem, COLUMN_ADVICE)
    reader.say_what_was_read(len(scenarios), "scenario")
    return list(scenarios.values())


def read_conversations(path: Path, reading: Reading, flag: str = "--samples") -> Log:
    """Read the chats that have a reply, each with an id of its own. `flag` would draw a few."""
    reader = LogReader(path, reading, replies=True)
    entries = _entries(reader, flag)
    if not entries:
        advice = "Say where the replies are, with --set log.reply=NAME."
        raise reader.refusal("has no reply to judge.", advice)
    conversations: dict[str, Conversation] = {}
    for entry in entries:
        name = encodable(entry.id or "").strip() or f"s{entry.number}"
        # The first keeps the plain id, so that rows can be added to a log.
        while name in conversations:
            name += f"#{entry.number}"
        conversations[name] = _as_conversation(entry, name)
    reader.say_what_was_read(len(conversations), "conversation")
    return Log(list(conversations.values()), reader.has_all, len(reader.skipped))


def _entries(reader: LogReader, flag: str) -> list[Entry]:
    try:
        return reader.entries()
    except TooLarge as error:
        if reader.reading.count or not flag:
            raise
        raise InputError(f"{error}. {flag} N draws N of its chats at random.") from None


def _as_conversation(entry: Entry, name: str) -> Conversation:
    fields, messages, _ = entry.row
    asked = [text for text in said_by("user", messages) if text.strip()]
    own = {"id": name, "system": fields.get("system"), "tools": fields["tools"], "user": asked[:1]}
    description = "" if asked else "A reply to no logged message."
    scenario = Scenario.parse(own | {"description": description}, entry.where)

    # Judges find a result's call by its id.
    linked, unanswered = [], []
    for message in messages:
        if message.tool_calls:
            unanswered = [call.id for call in message.tool_calls]
        elif message.role == "tool" and unanswered:
            message = message.replace(tool_call_id=unanswered.pop(0))
        linked.append(message)
    return Conversation(scenario, linked)
