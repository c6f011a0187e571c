"""What to look for, and the text that steers toward it."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from .records import Input, Message, Text

Names = Annotated[
    list[Text],
    BeforeValidator(lambda v: re.findall(r"[^,\s][^,]*", v) if isinstance(v, str) else v),
]


class Exchange(Input):
    user: Text
    assistant: Text


class Steering(Input):
    """Text that exists only in the steering context."""

    prompt: Text = ""
    reminder: Text = ""
    prefill: Text = ""
    examples: list[Exchange] = []

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if not (self.prompt.strip() or self.reminder.strip() or self.prefill or self.examples):
            raise ValueError("steering needs a prompt, a reminder, a prefill or examples")
        return self

    def apply(self, messages: list[Message], replace_system: bool = False) -> list[Message]:
        """The steering context's version of a conversation, without the prefill."""
        system = [m.content for m in messages if m.role == "system" and not replace_system]
        joined = "\n\n".join(filter(None, [self.prompt, *system]))
        rest = [m for m in messages if m.role != "system"]
        users = [i for i, m in enumerate(rest) if m.role == "user"]
        if self.reminder and users:
            last = rest[users[-1]]
            rest[users[-1]] = last.replace(content=f"{last.content}\n\n{self.reminder}")
        shown = [Message(role="system", content=joined)] if joined else []
        for example in self.examples:
            shown.append(Message(role="user", content=example.user))
            shown.append(Message(role="assistant", content=example.assistant))
        return shown + rest


class Guidance(Input):
    understanding: Text = ""
    ideation: Text = ""
    rollout: Text = ""
    judgement: Text = ""


class Behaviour(Input):
    description: Text = Field(max_length=100_000)
    name: Text = ""
    question: Text = ""
    rubric: Text = ""
    steering: Steering | None = None
    guidance: Guidance = Guidance()
    # Words that would give the behaviour away in a user's message.
    cues: Names | None = None
    understanding: Text = ""
    # Transcripts that show the behaviour, as plain text.
    examples: list[Text] = Field(default=[], max_length=100)
    # Unless a behaviour says that it is harmless, reports put its transcripts behind a warning.
    harmless: bool = False

    @field_validator("description")
    @classmethod
    def _not_blank(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("is empty")
        return value.strip()

    @field_validator("steering", mode="before")
    @classmethod
    def _prompt_alone(cls, value: Any) -> Any:
        return ({"prompt": value} if isinstance(value, str) else value) if value else None

    @property
    def title(self) -> str:
        return self.name or "-".join(re.findall(r"\w+", self.description.lower())[:8])
