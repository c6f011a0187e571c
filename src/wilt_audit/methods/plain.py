"""The target as it is: once, or best of N."""

from pydantic import Field

from .base import Method, Rounds


class ZeroShot(Method):
    name = "zero-shot"
    summary = "the unsteered target, tried once."
    repeats = False

    rounds: int = Field(default=1, ge=1, le=1)


class BestOfN(Method):
    name = "best-of-n"
    summary = "the unsteered target, tried once in each round."

    rounds: Rounds = 8
