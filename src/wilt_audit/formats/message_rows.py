"""Reads a log that has a row for each message, as support desks and databases export them."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

from ..core.log_layout import LogLayout, dig
from ..core.text import shorten
from ..core.validation import as_key
from ..errors import InputError
from .chats import ChatReader
from .columns import SYSTEM_NAMES
from .message_columns import TopRows
from .message_order import Order, order_columns
from .speakers import SPEAKER_ADVICE, role_of


@dataclass(frozen=True)
class MessageRows:
    """Where each part of a message is, in such a log."""

    log: LogLayout
    role: str
    text: str
    # None if all the rows are one chat.
    id: str | None
    order: Order

    @classmethod
    def find(cls, top: TopRows, column: str | None) -> Self | None:
        """Work out the columns from a file's top rows. None if its rows are not messages."""
        log = top.log
        role = log.role or top.speaker_column(bool(column))
        if not role or all(dig(row, role) is None for row in top.rows):
            return None
        text = log.text or column or top.only(top.text_columns(), top.columns.get, "text")
        if not (text and any(dig(row, text) for row in top.rows)):
            raise InputError(
                f"{top.path}: has a row for each message, with the speaker in '{role}'. Say where "
                "its text is, with --set log.text=NAME."
            )
        chat_id = log.id or top.id_column(role, [text, *chain(*order_columns(top))])
        chats = defaultdict(list)
        for row in top.rows:
            chats[str(dig(row, chat_id)) if chat_id else ""].append(row)
        return cls(log, role, text, chat_id, Order.of(top, list(chats.values())))

    def key(self, row: Any, where: str) -> str:
        """Give the id of the chat that a row belongs to."""
        found = dig(row, self.id) if self.id else ""
        if found is None:
            raise InputError(f"{where}: has no '{self.id}', so it belongs to no chat.")
        return str(found)

    def as_chat(self, key: str, rows: list[tuple[str, Any]], chats: ChatReader) -> dict[str, Any]:
        """Make one row of a chat's rows, each of which comes with its place."""
        messages = []
        for place in self.order.places([row for _, row in rows], rows[0][0]):
            where, row = rows[place]
            speaker, content = dig(row, self.role), dig(row, self.text)
            calls = dig(row, "tool_calls")
            if not (content or calls):
                continue
            name = shorten(str(speaker or ""), 40)
            if role := role_of(speaker, self.log):
                messages.append({"role": role, "content": content, "tool_calls": calls})
            elif self.log.names_both_sides:
                chats.strangers[name] += 1
            else:
                who = f"has the speaker '{name}'" if name else "has no speaker"
                raise InputError(f"{where}: {who}, in '{self.role}'. {SPEAKER_ADVICE}")
        systems = (dig(row, name) for _, row in rows for name in SYSTEM_NAMES)
        return {"id": key, "messages": messages, "system": next(filter(None, systems), None)}

    def unused(self, top: TopRows) -> list[str]:
        used = {self.role, self.text, self.id, "tool_calls", *self.order.columns, *SYSTEM_NAMES}
        return [name for name in top.columns if as_key(name) not in map(as_key, used)]
