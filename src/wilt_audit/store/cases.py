"""Reads and writes one unit's records. A record whose source has changed reads as missing."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ..core.records import BY_THE_USER, Failure, Judgement, Label, Pair, Replay, Transcript, Unit
from ..core.text import digest
from . import digests
from .files import D, Records

if TYPE_CHECKING:
    from .run import Store

S = TypeVar("S")


class Case:
    """One unit's records. Each is read when it is first wanted."""

    def __init__(self, store: "Store", unit: Unit) -> None:
        self._store = store
        self.unit = unit

    @cached_property
    def transcript(self) -> Transcript | None:
        return self._store.transcripts.get(self.unit)

    @cached_property
    def judgement(self) -> Judgement | None:
        if not self.transcript:
            return None
        return self._current(self._store.judgements, self._judged, self.transcript)

    @property
    def recheck(self) -> Judgement | None:
        return self._after_judgement(self._store.rechecks)

    @property
    def pair(self) -> Pair | None:
        """The reply to train toward. A person's own outlasts a new judgement."""
        return self.second_opinion(self._store.pairs) or self._after_judgement(self._store.pairs)

    @property
    def replay(self) -> Replay | None:
        if not self.conversation:
            return None
        return self._current(self._store.replays, self._judged, self.conversation)

    @cached_property
    def failure(self) -> Failure | None:
        """Why it has no score, if it was tried."""
        return None if self.judgement else self._store.failures.get(self.unit)

    @property
    def filtered(self) -> Failure | None:
        """A try on which a content filter stopped the target. No later try clears it."""
        return self._store.filtered.get(self.unit)

    @property
    def conversation(self) -> Transcript | None:
        """The transcript, or else as much of one as there was when its rollout failed."""
        if self.transcript or not self.failure:
            return self.transcript
        return self.failure.partial

    @property
    def as_seen(self) -> Transcript | None:
        """The conversation with the system prompt that its writer had.

        A comparison stores the target's for both sides, so that the auditor and judge favour
        neither.
        """
        conversation = self.conversation
        if not conversation or self._store.side_of(self.unit) == "target":
            return conversation
        seen = self._store.spec.settings.for_reference(conversation.messages)
        return conversation.replace(messages=seen)

    @property
    def verdict(self) -> Judgement | None:
        """The judgement of `conversation`."""
        if self.transcript:
            return self.judgement
        if not (self.failure and self.failure.partial and self.failure.judgement):
            return None
        is_current = self.failure.judgement.source == self._judged(self.failure.partial)
        return self.failure.judgement if is_current else None

    @property
    def label(self) -> Label | None:
        """The label of `conversation`. It stays valid if the judge or rubric changes."""
        if not self.conversation:
            return None
        return self._current(self._store.labels, digests.of_transcript, self.conversation)

    def second_opinion(self, records: Records[D]) -> D | None:
        """Read its record from a folder of `rejudge` or `rescore`."""
        if not self.transcript:
            return None
        return self._current(records, digests.of_transcript, self.transcript)

    def save_transcript(self, transcript: Transcript) -> None:
        self._store.transcripts.put(self.unit, transcript)
        self.transcript = transcript
        # An earlier judgement holds again if the same words were said.
        vars(self).pop("judgement", None)

    def save_judgement(self, judgement: Judgement) -> None:
        assert self.transcript
        source = self._judged(self.transcript)
        self.judgement = self._save(self._store.judgements, judgement, source)

    def save_recheck(self, recheck: Judgement) -> None:
        assert self.judgement
        self._save(self._store.rechecks, recheck, digests.of_judgement(self.judgement))

    def save_pair(self, pair: Pair) -> None:
        assert self.judgement
        if pair.writer == BY_THE_USER:
            self.save_second_opinion(self._store.pairs, pair)
        else:
            self._save(self._store.pairs, pair, digests.of_judgement(self.judgement))

    def save_replay(self, replay: Replay) -> None:
        assert self.conversation
        self._save(self._store.replays, replay, self._judged(self.conversation))

    def save_second_opinion(self, records: Records[D], record: D) -> None:
        assert self.transcript
        self._save(records, record, digests.of_transcript(self.transcript))

    def save_label(self, label: Label | None) -> None:
        """Store a person's score. None takes the label away."""
        assert self.conversation
        labels = self._store.labels
        if label:
            self._save(labels, label, digests.of_transcript(self.conversation))
        elif self.unit in labels:
            self._store.supersede(labels.path(self.unit))

    def save_failure(self, failure: Failure) -> None:
        if failure.partial and failure.judgement:
            source = self._judged(failure.partial)
            failure = failure.replace(judgement=failure.judgement.replace(source=source))
        self._store.failures.put(self.unit, failure)
        self.failure = failure

    def clear_failure(self) -> None:
        self._store.failures.discard(self.unit)
        self.failure = None

    def _judged(self, transcript: Transcript) -> str:
        return digest(digests.of_transcript(transcript), self._store.judge_digest)

    def _after_judgement(self, records: Records[D]) -> D | None:
        if not self.judgement:
            return None
        return self._current(records, digests.of_judgement, self.judgement)

    def _save(self, records: Records[D], record: D, source: str) -> D:
        earlier = records.get(self.unit)
        if earlier and earlier.source is not None:
            self._store.supersede_record(records, self.unit)
        stamped = record.replace(source=source)
        records.put(self.unit, stamped)
        return stamped

    def _current(self, records: Records[D], digest_of: Callable[[S], str], source: S) -> D | None:
        """Read its record, if that was made from `source`. Most have none, so need no digest."""
        record = records.get(self.unit)
        return record if record and record.source == digest_of(source) else None
