"""The bases of all records, and how what people write is checked against them."""

import re
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from ..errors import InputError
from .text import encodable, unknown

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_QUOTED_CHARACTERS = 60


def _encodable_if_text(value: object) -> object:
    return encodable(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_encodable_if_text)]


class Record(BaseModel):
    """Frozen, validated data that takes no unknown field."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **changes: object) -> Self:
        """Copy it with some fields changed. The changes are not validated."""
        return self.model_copy(update=changes)


def as_key(name: object) -> str:
    """Spell a key or column like a field: `Max Tokens` and `max-tokens` give `max_tokens`."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


class Input(Record):
    """A record that people write. Keys take any case, and an empty value is one left out."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        tidy: dict[str, object] = {}
        for name, value in data.items():
            key = as_key(name)
            if key not in cls.model_fields:
                raise ValueError(unknown("key", str(name), cls.model_fields))
            if key in tidy:
                raise ValueError(f"'{key}' is given twice")
            tidy[key] = value
        return {key: value for key, value in tidy.items() if value is not None}

    @classmethod
    def parse(cls, data: object, where: str) -> Self:
        """Validate `data`, or raise an `InputError` that names `where` and the first problem."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            # Steps with brackets are pydantic's own, such as the member of a union that it tried.
            key = ".".join(str(step) for step in first["loc"] if "[" not in str(step))
            parts = [where, key, _problem(first)]
            raise InputError(": ".join(part for part in parts if part)) from None


def _problem(error: "ErrorDetails") -> str:
    """What is wrong, in words for someone who knows the file but not our classes."""
    if error["type"] == "model_type":
        return "expected keys with values"
    if error["type"] == "missing":
        return "is missing"
    message = error["msg"].removeprefix("Value error, ")
    given = error["input"]
    is_our_message = error["type"] == "value_error"
    if is_our_message or not isinstance(given, str | int | float):
        return message
    quoted = str(given)[:_QUOTED_CHARACTERS]
    return f"{message}, not {quoted!r}"
