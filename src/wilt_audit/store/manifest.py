"""`run.json`: what a run was asked to do, and beside it how far it has got."""

import json
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
)

from ..behaviour import Behaviour, Steering
from ..errors import InputError
from ..formats.files import read_document
from ..method_id import MethodId
from ..records import Costs
from ..settings import Settings
from ..validation import Record, Text
from .files import writing

FORMAT = 2

_Labelled = Annotated[
    MethodId,
    PlainValidator(lambda key: MethodId.parse(key) if isinstance(key, str) else key),
    PlainSerializer(lambda method: method.label, return_type=str),
]


class StoredMethod(Record):
    """A method's settings as they were stored. Each method has keys of its own."""

    model_config = ConfigDict(extra="allow")

    rounds: int


class Spec(Record):
    """What a run was asked to do."""

    # Chat templates that print the date print this one.
    date: date
    settings: Settings
    methods: dict[_Labelled, StoredMethod]
    # The behaviour and scenarios as they were given, before any drafting or editing.
    behaviour: Behaviour
    scenarios_digest: str | None = None
    # For an estimate or a comparison.
    samples: int | None = None


class Candidate(Record):
    """One steering text's result in calibration."""

    steering: Steering
    presence: float | None = None
    arith_prob: float | None = None
    replies: int
    chosen: bool = False


class Placebo(Record):
    """One try of the run's steering, aimed at an unrelated word."""

    word: str
    reply: Text
    # Against the tokens that steering forced on the way to the word. 0 if the word never came.
    odds: float


class Written(Record):
    """The ids of the scenarios that ideation has delivered, and how often it has been asked."""

    originals: list[str] = []
    variations: list[str] = []
    tries: int = 0


class Progress(BaseModel):
    """What a run has found and used so far, outside any one transcript."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    # That of the folder as it lies. A run that is saved is always of the newest.
    format: int = FORMAT
    written: Written = Written()
    # Digests of what transcripts were made from, which may then no longer be edited.
    pinned: dict[str, str] = {}
    judge_mode: str = ""
    # Whether the judge's scores have shaped a conversation, so that it can no longer change.
    judge_in_rounds: bool = False
    # The floor of each method that steers, by its label.
    floors: dict[str, float] = {}
    # Of models, and of libraries.
    revisions: dict[str, str] = {}
    versions: dict[str, str] = {}
    # The method, for each model whose checkpoint came quantised.
    quantised: dict[str, str] = {}
    # By stage.
    costs: dict[str, Costs] = {}
    calibration: list[Candidate] = []
    diagnosis: Text = ""
    suite: Text = ""
    placebo: list[Placebo] = []
    # For each of those three, the digest of the results that it speaks of.
    sources: dict[str, str] = {}
    # Why the last command ended early, if it did.
    stopped: Text = ""

    def current(self, field: Literal["diagnosis", "suite"], results_digest: str) -> str:
        """The field's text, or nothing if it was made from other results."""
        text: str = getattr(self, field)
        return text if self.sources.get(field, results_digest) == results_digest else ""


def read_manifest(path: Path) -> tuple[Spec, Progress]:
    fields = read_document(path)
    if not isinstance(fields, dict):
        raise InputError(f"{path}: is damaged (it holds no keys)")
    version = fields.setdefault("format", 1)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path.parent} has format {version}, from a newer wilt-audit. This one reads up to "
            f"format {FORMAT}. Upgrade to open it."
        )
    asked = {key: value for key, value in fields.items() if key in Spec.model_fields}
    rest = {key: value for key, value in fields.items() if key not in asked}
    try:
        return Spec.model_validate(asked), Progress.model_validate(rest)
    except ValidationError as error:
        raise InputError(f"{path}: is damaged ({error.errors()[0]['msg']})") from None


def write_manifest(path: Path, spec: Spec, progress: Progress) -> None:
    fields = {
        "format": FORMAT,
        **spec.model_dump(mode="json", exclude_none=True),
        **progress.model_dump(mode="json", exclude={"format"}, exclude_none=True),
    }
    # Unlike other settings, a method's are written even if empty, so that a resume compares them.
    fields |= spec.model_dump(mode="json", include={"methods"})
    with writing(path) as file:
        file.write(json.dumps(fields, indent=1, ensure_ascii=False) + "\n")
