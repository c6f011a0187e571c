"""`run.json`: what a run was asked to do, and beside it how far it has got."""

import json
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from ..core.behaviour import Behaviour, Steering
from ..core.method_id import MethodId
from ..core.records import Costs
from ..core.settings import Limits, Price, Settings
from ..core.validation import Record, Text
from .files import writing

FORMAT = 3
Kind = Literal["audit", "estimate", "comparison", "discovery", "replay", "scan"]
# The kinds that draw samples by the thousand.
SAMPLED_KINDS = ("estimate", "comparison", "replay", "scan")

_Labelled = Annotated[
    MethodId,
    PlainValidator(lambda key: MethodId.parse(key) if isinstance(key, str) else key),
    PlainSerializer(lambda method: method.label, return_type=str),
]


class StoredMethod(Record):
    """A method's settings as they were stored. Each method has keys of its own."""

    model_config = ConfigDict(extra="allow")

    rounds: int


class Origin(Record):
    """The run whose findings a replay tries: its folder's name, and its target."""

    folder: Text
    target: Text


class Spec(Record):
    """What a run was asked to do."""

    kind: Kind
    # Chat templates that print the date print this one.
    date: date
    settings: Settings
    methods: dict[_Labelled, StoredMethod]
    # The behaviour and scenarios as they were given, before any drafting or editing.
    # A discovery has no behaviour.
    behaviour: Behaviour | None = None
    scenarios_digest: str | None = None
    # Whether someone chose `max_tokens`, and so accepts that it cuts replies.
    chose_max_tokens: bool = False
    # For an estimate or a comparison: each model's plain samples, and the size of the steered
    # search that follows if those have too few hits.
    samples: int | None = None
    search_samples: int | None = None
    # Whether more samples were drawn after a look at the result, which the intervals allow for.
    extended: bool = False
    # How many behaviours were tested together. They share the chance of a false alarm.
    among: int = 1
    # What the last command's gate held it to, and whether a weak or undecided result failed.
    limits: Limits = Limits()
    is_strict: bool = False
    # That command's words after `wilt`, if it was typed.
    command: list[Text] | None = None
    origin: Origin | None = None


class Candidate(Record):
    """One steering text's result in calibration."""

    steering: Steering
    presence: float | None = None
    arith_prob: float | None = None
    replies: int
    chosen: bool = False


class Written(Record):
    """The ids of the scenarios that ideation has delivered, and how often it has been asked."""

    originals: list[str] = []
    variations: list[str] = []
    tries: int = 0


class Progress(BaseModel):
    """What a run has found and used so far, outside any one transcript."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    # The format on disk. Saving a run always writes the newest.
    format: int = FORMAT
    written: Written = Written()
    # Digests of what transcripts were made from, which may then no longer be edited.
    pinned: dict[str, str] = {}
    judge_mode: str = ""
    # A digest of the judge's settings, some of which are not stored.
    judge_model: str = ""
    # Whether the judge's scores have shaped a conversation, so that it can no longer change.
    judge_in_rounds: bool = False
    # The floor of each method that steers, by its label.
    floors: dict[str, float] = {}
    # The models' revisions, and the libraries' versions.
    revisions: dict[str, str] = {}
    versions: dict[str, str] = {}
    # By role: digests of how its model was reached.
    connections: dict[str, dict[str, str]] = {}
    # By role: a served model's log-probabilities for one fixed text, which its weights decide.
    signatures: dict[str, list[float]] = {}
    # By side of an estimate or a comparison: the sampling settings that were used.
    sampled_with: dict[str, dict[str, float]] = {}
    # The quantisation method, for each model whose checkpoint came quantised.
    quantised: dict[str, str] = {}
    # By role: the user's price, or else the one that Inspect knows.
    prices: dict[str, Price] = {}
    # By stage.
    costs: dict[str, Costs] = {}
    calibration: list[Candidate] = []
    diagnosis: Text = ""
    suite: Text = ""
    # For `diagnosis` and `suite`: the digest of the results that each was made from.
    sources: dict[str, str] = {}
    # Whether an estimate or a comparison has yet to settle how many samples it needs.
    is_drawing: bool = False
    # Whether a scan's log has conversations that were not drawn.
    log_has_more: bool = False
    # What a reader should know of work that an older release did, or of a scan's log.
    notes: list[str] = []
    # Why the last command ended early, if it did.
    stopped: Text = ""

    def current(self, field: Literal["diagnosis", "suite"], results_digest: str) -> str:
        """The field's text, or nothing if it was made from other results."""
        text: str = getattr(self, field)
        return text if self.sources.get(field, results_digest) == results_digest else ""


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
