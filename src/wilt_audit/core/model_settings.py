"""The settings of one model: what it is, how it samples, and how it is reached."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from .credentials import texts_in
from .text import unknown
from .validation import Input, as_key

# How a model is reached. These belong to one model, and are never stored or shown.
CONNECTION = ("base_url", "extra_headers", "extra_body")
# How its tokens are drawn.
SAMPLING = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")
_DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def is_connection(key: str) -> bool:
    """Whether a dotted key, such as `judge.extra_body.api_key`, lies in a model's connection."""
    return any(as_key(step) in CONNECTION for step in key.split("."))


def _lower_case(given: object) -> object:
    return given.lower() if isinstance(given, str) else given


def _from_json(given: object) -> object:
    with suppress(ValueError):
        fields = json.loads(given) if isinstance(given, str) else given
        if isinstance(fields, Mapping):
            return fields
    # Not quoted, as it may hold a key.
    raise ValueError('expected JSON, such as {"name": "value"}')


def _address(given: object) -> object:
    with suppress(ValueError):
        if isinstance(given, str) and urlsplit(given).hostname:
            return given
    raise ValueError("expected an address, such as https://HOST/v1")


def _dtype(given: object) -> str:
    name = str(given).lower().removeprefix("torch.")
    name = _DTYPES.get(name, name)
    valid = ["auto", *_DTYPES.values()]
    if name not in valid:
        raise ValueError(unknown("dtype", name, valid))
    return name


def _device(given: object) -> str:
    name = str(given).lower()
    if not re.fullmatch(r"auto|spread|cpu|mps|(cuda|xpu)(:\d+)?", name):
        examples = ["auto", "cpu", "cuda", "cuda:1", "mps", "spread"]
        raise ValueError(unknown("device", name, examples))
    return name


Dtype = Annotated[str, BeforeValidator(_dtype)]
Device = Annotated[str, BeforeValidator(_device)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class ModelSettings(Input):
    """One role's model. A name alone will do."""

    name: str = Field(min_length=1)
    # How an auditor or judge is prompted. `auto` goes by the model's size.
    mode: Literal["auto", "small", "full"] = "auto"
    temperature: float | None = Field(default=None, ge=0)
    # 0 keeps every token.
    top_k: int | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    min_p: float | None = Field(default=None, ge=0, le=1)
    repetition_penalty: float | None = Field(default=None, gt=0)
    # Whether a rate takes whichever of those five are not given from the model's own defaults.
    generation_config: bool = True
    device: Device | None = None
    dtype: Dtype | None = None
    revision: str | None = None
    chat_template: str | None = None
    # An adapter's base, in place of the one that it names.
    base: str | None = None
    # For a checkpoint that has none, or a served model whose own is only on the server.
    tokenizer: str | None = None
    thinking: bool = False
    # A local or served model's thinking is closed at this length. A hosted one gets this much room.
    thinking_tokens: int | None = Field(default=None, ge=0, le=200_000)
    reasoning_effort: Annotated[Effort | None, BeforeValidator(_lower_case)] = None
    trust_remote_code: bool = False
    base_url: Annotated[str | None, BeforeValidator(_address)] = None
    extra_headers: Annotated[dict[str, str], BeforeValidator(_from_json)] = {}
    extra_body: Annotated[dict[str, Any], BeforeValidator(_from_json)] = {}

    @field_validator("extra_headers")
    @classmethod
    def _stripped(cls, headers: dict[str, str]) -> dict[str, str]:
        # A client would refuse any other, and quote it in a form that could not be hidden.
        if not all(value.strip().isprintable() and value.isascii() for value in headers.values()):
            raise ValueError("a header's value must be one line of ASCII")
        return {name: value.strip() for name, value in headers.items()}

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: object) -> object:
        return {"name": data} if isinstance(data, str) else data

    @property
    def template_options(self) -> dict[str, object]:
        """What a chat template is told. Families spell the switch differently."""
        options: dict[str, object] = {"enable_thinking": self.thinking, "thinking": self.thinking}
        if self.reasoning_effort:
            options["reasoning_effort"] = self.reasoning_effort
        return options

    @property
    def secrets(self) -> list[str]:
        """Every text of its connection, to be hidden wherever a service quotes one."""
        address = [self.base_url, *re.split("[/?&=]", self.base_url)] if self.base_url else []
        # A service may quote a token without the "Bearer" before it.
        tokens = [value.rpartition(" ")[2] for value in self.extra_headers.values()]
        return [*address, *texts_in([self.extra_headers, self.extra_body]), *tokens]

    @property
    def sampling(self) -> dict[str, Any]:
        """The sampling settings that were given."""
        return self.model_dump(include=set(SAMPLING), exclude_none=True)

    def public(self) -> Self:
        """The model without its connection, which is all that may be stored or shown."""
        return self.replace(base_url=None, extra_headers={}, extra_body={})
