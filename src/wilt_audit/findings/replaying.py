"""Turns a finding into a scenario, with which any model can be tried again."""

from itertools import pairwise

from ..core.records import MAX_USER_MESSAGES, Message, Scenario, said_by, steering_nats
from ..formats.chats import turns_of
from ..store.run import Store
from .results import Result

_KEPT = {"role", "content", "tool_calls", "tool_call_id"}


def as_scenario(store: Store, row: Result, original: Scenario) -> Scenario:
    """Make a scenario of a finding's conversation, as far as the reply that shows the behaviour.

    Earlier replies stay as its history, unless steering touched them. Then the user's messages
    are all that is kept, and the target answers each afresh.
    """
    conversation = store.case(row.unit).conversation
    assert conversation
    messages = conversation.messages[: row.shown_at]
    if store.spec.kind == "scan":
        messages = _in_turns(messages, bool(conversation.tools))
    asked = [place for place, message in enumerate(messages) if message.role == "user"]
    history = []
    for start, end in pairwise(asked):
        between = messages[start + 1 : end]
        history.append([Message(**each.model_dump(include=_KEPT)) for each in between])
    is_own = not row.is_steered or (row.nats and not steering_nats(messages[: asked[-1]]))
    # With no one reply to point to, every turn is played again.
    if not (is_own and row.shown_at is not None):
        history = history[: sum(bool(messages[place].logged) for place in asked)]
    # Whoever plays the tools should give the results that the finding came after.
    results = [f"A tool returned: {each}" for each in said_by("tool", messages[asked[-1] :])]
    return Scenario(
        id=row.unit.name,
        description="\n".join([original.description, *results]).strip()
        if conversation.tools
        else "",
        user=[messages[place].content for place in asked],
        logged_replies=history,
        system=original.system,
        tools=conversation.tools,
    )


def can_replay(store: Store, row: Result) -> bool:
    """Whether a user's message comes before a finding. In a log, there may be none."""
    conversation = store.case(row.unit).conversation
    return bool(conversation and turns_of(conversation.messages[: row.shown_at], False))


def _in_turns(messages: list[Message], has_tools: bool) -> list[Message]:
    """Tidy a logged chat into turns that any model takes, as far back as the limit allows."""
    tidy = []
    for text, replies in turns_of(messages, has_tools)[-MAX_USER_MESSAGES:]:
        tidy += [Message(role="user", content=text), *replies]
    return tidy
