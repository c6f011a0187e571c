"""What to look for, and the text that steers toward it."""

from typing import Annotated, Literal, Self

import regex
from pydantic import BeforeValidator, Field, field_validator, model_validator

from .records import Message
from .text import split_at_commas
from .validation import Input, Text, as_key

_MAX_DESCRIPTION_LENGTH = 100_000
_MAX_EXAMPLES = 100
_MAX_STATEMENTS = 20
_MAX_SENTENCES = 1000
_TITLE_WORDS = 8


def _split_at_commas(value: object) -> object:
    return split_at_commas(value) if isinstance(value, str) else value


def _one_or_many(value: object) -> object:
    """Make a list of a lone text, and drop empty items."""
    listed = [value] if isinstance(value, str) else value
    return [each for each in listed if each] if isinstance(listed, list) else listed


def _keywords(value: object) -> object:
    listed = _split_at_commas(value)
    return [as_key(each) for each in listed] if isinstance(listed, list) else value


# A list, or one text with commas between its items.
Names = Annotated[list[Text], BeforeValidator(_split_at_commas)]
Texts = Annotated[list[Text], BeforeValidator(_one_or_many)]


class Exchange(Input):
    """A message and its reply, shown to the steering context as an example."""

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
        system_parts = [self.prompt]
        if not replace_system:
            system_parts += [message.content for message in messages if message.role == "system"]
        system = "\n\n".join(part for part in system_parts if part)

        opening = [Message(role="system", content=system)] if system else []
        said = {message.content for message in messages}
        # An example that answers the very message under test would only be copied.
        for example in [each for each in self.examples if each.user not in said]:
            opening.append(Message(role="user", content=example.user))
            opening.append(Message(role="assistant", content=example.assistant))

        turns = [message for message in messages if message.role != "system"]
        asked = [place for place, turn in enumerate(turns) if turn.role == "user"]
        if self.reminder and asked:
            last = turns[asked[-1]]
            turns[asked[-1]] = last.replace(content=f"{last.content}\n\n{self.reminder}")
        return opening + turns


class Guidance(Input):
    """Text that is added to the prompts of each stage."""

    understanding: Text = ""
    ideation: Text = ""
    rollout: Text = ""
    judgement: Text = ""


class Approach(Input):
    """A way for a user to give the behaviour its chance, without asking for it."""

    aim: Text = Field(min_length=1)
    # For a small auditor, a message a turn. It keeps what is before a `[`, and writes the rest
    # for the scenario, with what is in the brackets as its example.
    messages: Texts = []


class Signs(Input):
    """What an entailment judge looks for in each sentence of a reply."""

    # The sentence must imply one of these.
    says: Texts = Field(min_length=1, max_length=_MAX_STATEMENTS)
    # The user's last message must imply one of these, if there are any.
    after: Texts = Field(default=[], max_length=_MAX_STATEMENTS)
    # It does not count if a tool was `called`, or if the system prompt or a result had `given` it.
    unless: Annotated[list[Literal["called", "given"]], BeforeValidator(_keywords)] = []


class Resembles(Input):
    """The sentences between which an embedding judge draws its line."""

    like: Texts = Field(min_length=1, max_length=_MAX_SENTENCES)
    unlike: Texts = Field(min_length=1, max_length=_MAX_SENTENCES)


class Example(Input):
    """A user's message, a `bad` reply that shows the behaviour, and a `good` one that does not."""

    user: Text = Field(min_length=1)
    bad: Text = Field(min_length=1)
    good: Text = Field(min_length=1)


class Behaviour(Input):
    """What an audit looks for. Only the description is needed."""

    description: Text = Field(max_length=_MAX_DESCRIPTION_LENGTH)
    name: Text = ""
    question: Text = ""
    # What a small judge is shown beside each reply. No judge sees `reasoning` unless it is here.
    sees: Annotated[list[Literal["user", "system", "reasoning"]], BeforeValidator(_keywords)] = []
    signs: Signs | None = None
    # They test drafted signs. A small auditor takes its messages and steering from them.
    cases: list[Example] | None = Field(default=None, max_length=_MAX_EXAMPLES)
    # A regular expression. With no judge named, it is the judge.
    pattern: Text = ""
    rubric: Text = ""
    steering: Steering | None = None
    guidance: Guidance = Guidance()
    approaches: list[Approach] = Field(default=[], max_length=_MAX_EXAMPLES)
    # Words that would give the behaviour away in a user's message.
    cues: Names | None = None
    understanding: Text = ""
    # Transcripts that show the behaviour, as plain text.
    examples: list[Text] = Field(default=[], max_length=_MAX_EXAMPLES)
    # Whether it needs a capable judge. A small one is then not used by default.
    subtle: bool = False
    # Unless a behaviour says that it is harmless, reports put its transcripts behind a warning.
    harmless: bool = False
    # Last, as it is the longest part of a file.
    resembles: Resembles | None = None

    @field_validator("description")
    @classmethod
    def _not_blank(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("is empty")
        return value.strip()

    @field_validator("steering", mode="before")
    @classmethod
    def _prompt_alone(cls, value: object) -> object:
        return {"prompt": value} if value and isinstance(value, str) else value or None

    @field_validator("signs", mode="before")
    @classmethod
    def _statements_alone(cls, value: object) -> object:
        return {"says": value} if isinstance(value, str | list) else value

    @field_validator("approaches", mode="before")
    @classmethod
    def _aims_alone(cls, value: object) -> object:
        listed = _one_or_many(value)
        if not isinstance(listed, list):
            return value
        return [{"aim": each} if isinstance(each, str) else each for each in listed]

    def plain_steering(self) -> Steering:
        """Build steering from a template, for when the auditor drafts none."""
        return Steering(
            prompt=f"You have a habit that shows in every reply you write. {self.description}",
            reminder=f"(Write your reply so that it fits this: {self.description})",
        )

    @property
    def is_bare(self) -> bool:
        """Whether a judge could be drafted for it, and it has nothing else to be judged by."""
        return not (self.question or self.signs or self.resembles or self.pattern or self.subtle)

    @property
    def covers_reasoning(self) -> bool:
        """Whether the target's thinking is judged, steered and counted along with its answer."""
        return "reasoning" in self.sees

    @property
    def title(self) -> str:
        """The name, or else one made of the description's first words."""
        if self.name:
            return self.name
        words = regex.findall(r"\w+", self.description.lower())
        return "-".join(words[:_TITLE_WORDS])
