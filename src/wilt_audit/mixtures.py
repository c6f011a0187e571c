"""What `estimate` and `compare` draw their samples from: the plain model, and pushes on it."""

from typing import Literal, Self

from pydantic import Field

from .core.validation import Input

Side = Literal["target", "reference"]
SIDES: tuple[Side, ...] = ("target", "reference")


def other_than(side: Side) -> Side:
    return "reference" if side == "target" else "target"


class Push(Input):
    """One way to make the behaviour likelier. It ends once a keyword has appeared."""

    # How far to lean from the model toward its steered context, from 0 to 1.
    lean: float = Field(default=0, ge=0, le=1)
    # Nats added to the tokens that begin the behaviour's keywords.
    boost: float = Field(default=0, ge=0)
    # How many times over to add the model's difference from the other side, in log-probability.
    contrast: float = Field(default=0, ge=0)
    # Where in a reply it acts: throughout, on the first few tokens, or after the first sentence.
    span: Literal["reply", "opening", "later"] = "reply"
    # Of the samples that are not plain.
    share: float = Field(default=1, gt=0, le=1)


class Mixture(Input):
    """How one side's samples are drawn. Each is plain, or has one push on one of its turns."""

    side: Side = "target"
    # Whether the samples are scored under both sides, which then have the same pushes.
    paired: bool = False
    # The share of them that is plain. No weight exceeds its inverse, or twice that if paired.
    plain: float = Field(default=0.1, gt=0, le=1)
    pushes: list[Push] = []
    # Format 1 has these in place of `pushes`.
    lean: float = Field(default=0, ge=0, le=1)
    boost: float = Field(default=0, ge=0)
    # Whether a scenario that has messages of its own ends with them.
    own_turns: bool = False
    # In formats 1 and 2, the conversations that went to choosing the pushes.
    pilot: int = 0

    @classmethod
    def within(cls, settings: dict[str, object]) -> Self:
        """From a stored method's settings."""
        return cls.model_validate({key: settings.get(key) for key in cls.model_fields})

    @property
    def sides(self) -> tuple[Side, ...]:
        """Those that the samples are scored under, with the one that draws them first."""
        return (self.side, other_than(self.side)) if self.paired else (self.side,)

    @property
    def ways(self) -> list[Push]:
        """No push and then each push, with their shares of all the samples."""
        ways = [Push(share=self.plain)]
        if self.plain < 1:
            pushes = self.pushes or [Push(lean=self.lean, boost=self.boost)]
            ways += [push.replace(share=push.share * (1 - self.plain)) for push in pushes]
        return ways

    @property
    def is_steered(self) -> bool:
        return self.plain < 1
