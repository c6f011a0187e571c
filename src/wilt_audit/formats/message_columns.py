"""Tells from a log's top rows whether each is one message, and which columns hold its parts."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.log_layout import LogLayout
from ..core.validation import as_key
from ..errors import InputError
from .chats import ChatReader
from .columns import MESSAGE_TEXTS, NEEDED_COLUMNS, REPLY_NAMES
from .files import decode_json
from .speakers import TEXT_KEYS, role_of

# Columns' names, which are matched in lower case with nothing but their letters.
_ID = "(id|uuid|key|no|number)"
_CHAT = f"(conversation|convo?|session|chat|thread|ticket|dialog|dialogue){_ID}?|case{_ID}"
_TRACE = f"trace{_ID}"
_SPEAKER = "(role|from|speaker|sender|author|direction|participant)(type|role|name)?"
_TEXT = "|".join([*MESSAGE_TEXTS, *TEXT_KEYS]).replace("_", "")
# A column with no more values than this may say who spoke.
_MOST_SIDES = 4


def named(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, re.sub("[^a-z]", "", name.lower()))]


@dataclass
class TopRows:
    rows: Sequence[dict[str, Any]]
    log: LogLayout
    path: Path

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Each column's values. One of objects gives way to a column for each of their keys."""
        flat = [_flattened(row) for row in self.rows]
        names = dict.fromkeys(name for row in flat for name in row)
        return {name: [row.get(name) for row in flat] for name in names}

    def id_columns(self) -> list[str]:
        """List the columns that are named as a chat's id is, and then as a trace's is."""
        plain = [name for name in self.columns if not self._holds_lists(name)]
        return [*named(_CHAT, plain), *named(_TRACE, plain)]

    def speaker_column(self, has_message_column: bool) -> str | None:
        """Find the column that says who spoke. None if the rows are not single messages."""
        chats = ChatReader(self.log)
        if any(chats.is_chat(decode_json(value)) for row in self.rows for value in row.values()):
            return None
        by_name = named(_SPEAKER, self.columns)
        keys = set(map(as_key, self.columns))
        is_prompt_set = bool(keys & {*NEEDED_COLUMNS, *REPLY_NAMES} - {*MESSAGE_TEXTS, "user"})
        is_bare = not (is_prompt_set or has_message_column) and bool(self.text_columns())
        ids = self._shared_ids()
        # A prompt set may give each prompt a role, or say whether a person or a model wrote it.
        if (sided := [name for name in by_name if self._has_both_sides(name)]) and (ids or is_bare):
            return self.only(sided, self._roles, "role")
        if not is_bare:
            return None
        if not ids:
            return "role" if self.columns.keys() == {"role", "content"} else None

        # These are chats' messages, so they must not pass for prompts.
        others = [name for name in self.columns if self._may_be_sides(name, ids[0])]
        sided = [name for name in others if self._has_both_sides(name)]
        known = [name for name in by_name if any(self._roles(name))]
        if len(candidates := known or [*by_name, *sided]) == 1:
            return candidates[0]
        if doubtful := candidates or others:
            raise InputError(
                f"{self.path}: seems to have a row for each message. Say who speaks with --set "
                f"log.role=NAME, which could be '{doubtful[-1]}'. If every row is a user's "
                f"message, give --message-column {self.text_columns()[0]}."
            )
        return None

    def text_columns(self) -> list[str]:
        filled = [name for name, values in self.columns.items() if any(values)]
        return named(_TEXT, filled) or [name for name in filled if name.endswith(".content")]

    def id_column(self, role: str, used: Sequence[str]) -> str | None:
        """Find the column with a message's chat. None if all the rows are one chat."""
        if ids := named(_CHAT, self.columns) or self._shared_ids():
            return self.only(ids, self._groups, "id")
        roles = self._groups(role) if role in self.columns else []
        for name in self.columns.keys() - {role, *used}:
            follows_role = len(set(zip(roles, self._groups(name), strict=False))) == len(set(roles))
            if self._repeats(name) and not (roles and follows_role):
                raise InputError(
                    f"{self.path}: has a row for each message, and no column that is named as a "
                    f"chat's id is. Name it with --set log.id=NAME. It could be '{name}'."
                )
        return None

    def only(self, names: Sequence[str], values: Callable[[str], object], part: str) -> str | None:
        """Give the one column that holds a `part`. Several will do if their `values` are equal."""
        for other in names[1:]:
            if values(other) != values(names[0]):
                raise InputError(
                    f"{self.path}: a message's {part} could be in '{names[0]}' or '{other}'. Name "
                    f"one with --set log.{part}=NAME."
                )
        return names[0] if names else None

    def _shared_ids(self) -> list[str]:
        declared = [name for name in self.columns if as_key(name) == as_key(self.log.id)]
        names = [*declared, *named(_CHAT, self.columns), *named(_ID, self.columns)]
        return [name for name in names if self._repeats(name)]

    def _roles(self, name: str) -> list[str | None]:
        return [role_of(value, self.log) for value in self.columns[name]]

    def _has_both_sides(self, name: str) -> bool:
        roles = set(self._roles(name)) - {None}
        return "user" in roles and len(roles) > 1

    def _may_be_sides(self, name: str, chat: str) -> bool:
        """Whether a column changes within a chat, and has few values or some speaker's name."""
        values, chats = self._groups(name), self._groups(chat)
        changes = len(set(zip(chats, values, strict=True))) > len(set(chats))
        is_few = self._repeats(name) and max(values) < _MOST_SIDES
        is_flag = {str(each).lower() for each in self.columns[name]} == {"true", "false"}
        is_text = name in self.text_columns()
        return changes and not is_text and (is_few or is_flag or any(self._roles(name)))

    def _groups(self, name: str) -> list[int]:
        """Number a column's distinct values."""
        firsts: dict[str, int] = {}
        return [firsts.setdefault(str(each), len(firsts)) for each in self.columns[name]]

    def _repeats(self, name: str) -> bool:
        filled = [str(value) for value in self.columns[name] if value is not None]
        return len(set(filled)) < len(filled)

    def _holds_lists(self, name: str) -> bool:
        return any(isinstance(decode_json(value), list) for value in self.columns[name])


def _flattened(row: dict[str, Any], depth: int = 2) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        inner = decode_json(value) if str(value)[:1] == "{" else None
        if isinstance(inner, dict) and depth:
            flat |= {f"{name}.{key}": each for key, each in _flattened(inner, depth - 1).items()}
        else:
            flat[str(name)] = value
    return flat
