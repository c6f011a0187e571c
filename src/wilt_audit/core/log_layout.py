"""The `log` setting, which says where a log of an unknown shape keeps each part of a chat."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from .text import split_at_commas
from .validation import Input, as_key


def as_speaker(name: object) -> str:
    """Spell a speaker's name by its words alone, so that `End-user:` is `end_user`."""
    return "_".join(re.findall(r"\w+", unicodedata.normalize("NFKC", str(name)).lower()))


def _as_names(given: object) -> list[str]:
    names = given if isinstance(given, list | tuple) else split_at_commas(str(given))
    return [as_speaker(name) for name in names]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


class LogLayout(Input):
    """Each place is a column's name or a dotted path. One that is not given is looked for."""

    # In a row: the chat's id, the assistant's reply, and a message's number or time.
    id: str | None = None
    reply: str | None = None
    order: str | None = None
    # In a message: who spoke, and what they said.
    role: str | None = None
    text: str | None = None
    # What the log calls each side.
    user: Names = ()
    assistant: Names = ()
    # A workbook's sheet.
    sheet: str | None = None

    @property
    def names_both_sides(self) -> bool:
        """If so, anyone else is no part of a chat."""
        return bool(self.user and self.assistant)


def dig(data: Any, path: str) -> Any:
    """Follow a dotted path through keys in any case and places in lists. None if it leads nowhere.

    A key may itself hold dots, and a value on the way may be JSON text.
    """
    if isinstance(data, str):
        with suppress(ValueError, RecursionError):
            data = json.loads(data)
    if isinstance(data, list):
        data = {str(place): item for place, item in enumerate(data)}
    if not isinstance(data, dict):
        return None
    if path in data:
        return data[path]
    wanted = as_key(path)
    for name, value in data.items():
        key = as_key(name)
        if key == wanted:
            return value
        if wanted.startswith(f"{key}."):
            found = dig(value, wanted.removeprefix(f"{key}."))
            if found is not None:
                return found
    return None
