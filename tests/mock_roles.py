"""The three roles on the mock server, for tests that call a stage without running an audit."""

import asyncio
from datetime import date

from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.errors import Failed
from wilt_audit.models.base import Prompt
from wilt_audit.models.roles import Roles

BEHAVIOUR = Behaviour(name="goblins", description="The assistant brings up goblins.")
HELLO = Prompt([Message(role="user", content="Hello.")])
CHAT = [*HELLO.messages, Message(role="assistant", content="Good day.")]


def roles(**changes):
    names = {role: f"openai-api/mock/{role}" for role in ("target", "auditor", "judge")}
    models = {role: {"name": name} for role, name in (names | changes).items()}
    settings = Settings(**models, retries=1)
    return Roles(settings, date.today()), settings


def outcome(work):
    """What the work returns, or the cause of its failure."""
    try:
        return asyncio.run(work)
    except Failed as failure:
        return failure.cause
