"""The three ways in which work stops."""

from typing import Literal

Cause = Literal[
    "refused", "filtered", "truncated", "empty", "unusable", "malformed", "service", "engine"
]


class InputError(ValueError):
    """A file, setting or pairing of models is wrong. The message says which, and how to mend it."""


class Failed(Exception):
    """One unit of work failed. The rest go on, and the same command tries it again."""

    def __init__(self, cause: Cause, reason: str, raw: str = "") -> None:
        super().__init__(cause, reason, raw)
        self.cause, self.reason, self.raw = cause, reason, raw

    def __str__(self) -> str:
        return self.reason


class Halted(Failed):
    """No further call can succeed: the key is wrong, say, or the token cap is reached."""
