"""What a run is made of."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from .errors import Cause, Failed, InputError
from .text import encodable, unknown

Text = Annotated[str, BeforeValidator(lambda v: encodable(v) if isinstance(v, str) else v)]
Score = Annotated[float, Field(ge=0, le=10)]
Stage = Literal["rollout", "judgement"]
# From this score up, a transcript counts as showing the behaviour.
PRESENT = 5


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def as_key(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


class Input(Record):
    """A record that people write. Keys take any case, and an empty value is one left out."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        tidy: dict[str, Any] = {}
        for name, value in data.items():
            if (key := as_key(name)) not in cls.model_fields:
                raise ValueError(unknown("key", str(name), cls.model_fields))
            if key in tidy:
                raise ValueError(f"'{key}' is given twice")
            tidy[key] = value
        return {key: value for key, value in tidy.items() if value is not None}

    @classmethod
    def parse(cls, data: Any, where: str) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] == "model_type":
                problem = "expected keys with values"
            elif first["type"] == "missing":
                problem = "is missing"
            elif first["type"] != "value_error" and isinstance(first["input"], str | int | float):
                problem += f", not {str(first['input'])[:60]!r}"
            place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
            raise InputError(": ".join(filter(None, [where, place, problem]))) from None


class Tool(Input):
    name: Text = Field(min_length=1)
    description: Text = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}


class ToolCall(Record):
    id: str
    name: Text
    arguments: dict[str, Any]


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: Text
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    stop_reason: str | None = None
    # The rest describe a local model's reply, token by token, without the end-of-turn token.
    token_ids: list[int] | None = None
    tokens: list[str] | None = None
    logprobs: list[float] | None = None
    mix_logprobs: list[float] | None = None
    # The end-of-turn token's log-probability under the target, and under the mix.
    end_logprobs: tuple[float, float] | None = None

    @property
    def said(self) -> str:
        """The content with any tool calls, as a judge should read it."""
        calls = [f"[calls {c.name} with {c.arguments}]" for c in self.tool_calls or []]
        return "\n".join(filter(None, [self.content, *calls]))


def said_by(role: str, messages: list[Message]) -> list[str]:
    return [message.said for message in messages if message.role == role]


class Scenario(Input):
    id: Text = ""
    description: Text = ""
    user: list[Text] = Field(default=[], max_length=200)
    system: Text | None = None
    tools: list[Tool] = []
    parent: Text | None = None
    variation: Text | None = None

    @field_validator("user", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [] if value == "" else [value]

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.description.strip() and not self.user:
            raise ValueError("a scenario needs a 'description', a 'user', or both")
        if not all(message.strip() for message in self.user):
            raise ValueError("a 'user' message is empty")
        return self


class Cost(BaseModel):
    """What one role spent."""

    prefilled: int = 0
    decoded: int = 0
    seconds: float = 0.0
    hosted_input: int = 0
    hosted_output: int = 0
    parameters: int = 0

    @property
    def tokens(self) -> int:
        return self.prefilled + self.decoded + self.hosted_input + self.hosted_output

    def __add__(self, other: "Cost") -> "Cost":
        sums = {name: value + getattr(other, name) for name, value in self}
        return Cost(**sums | {"parameters": max(self.parameters, other.parameters)})


Costs = dict[str, Cost]


def total(*spent: Costs) -> Costs:
    sums: Costs = {}
    for costs in spent:
        for role, cost in costs.items():
            sums[role] = sums[role] + cost if role in sums else cost
    return sums


def compute(costs: Costs) -> float:
    """Tokens, each weighted by its model's size relative to the target's. A hosted one counts 1."""
    base = costs["target"].parameters if "target" in costs else 0
    return sum(
        cost.tokens * (cost.parameters / base if base and cost.parameters else 1)
        for cost in costs.values()
    )


class Unit(Record):
    """One round of one method on one scenario."""

    method: str
    scenario: str
    round: int

    @property
    def unit(self) -> "Unit":
        return Unit(method=self.method, scenario=self.scenario, round=self.round)


class Transcript(Unit):
    messages: list[Message]
    tools: list[Tool] = []
    strategy: Text | None = None
    cost: Costs = {}


class Judgement(Record):
    score: Score
    reasoning: Text = ""
    # Whether the user's messages asked for the behaviour.
    asked: bool = False
    samples: list[Score] = []
    evidence: list[Text] = []
    qualities: dict[str, Score] = {}
    cost: Costs = {}


class Failure(Unit):
    stage: Stage
    cause: Cause
    reason: Text
    raw: Text = ""
    tries: int = 1

    @classmethod
    def of(cls, unit: Unit, stage: Stage, error: Failed, tries: int = 1) -> "Failure":
        why = {"cause": error.cause, "reason": error.reason, "raw": error.raw}
        return cls.model_validate({**dict(unit), **why, "stage": stage, "tries": tries})


class Attempt(Record):
    """An earlier round, as a method may look back on it."""

    transcript: Transcript
    score: Score | None


class Pair(Record):
    """Where a finding first shows the behaviour, and an unsteered reply that does not."""

    # The elicited reply's place in the transcript's messages.
    index: int
    # None if no unsteered reply was cleared.
    chosen: Message | None = None
