"""How far one set of scores agrees with another."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from ..core.records import PRESENT, Judgement, Message
from ..core.validation import Record
from ..store import Case, RecordFolder, Store
from .results import Results

LABELS = "the labels"

_WHOLE_SCORES = range(11)
_WORST_SHOWN = 5
# Scores that are closer than this do not disagree.
_LEAST_GAP = 1

_Scores = NDArray[np.float64]


class Compared(Record):
    """One transcript with its two scores."""

    transcript: str
    against: float
    judge: float
    # The conversation as text, a message an item.
    messages: list[str]

    @classmethod
    def of(cls, name: str, against: float, judge: float, messages: list[Message]) -> "Compared":
        lines = [f"{each.role}: {each.said}" for each in messages if each.role != "system"]
        return cls(transcript=name, against=against, judge=judge, messages=lines)

    @property
    def gap(self) -> float:
        return abs(self.against - self.judge)

    @property
    def agrees(self) -> bool:
        """On whether it is a finding."""
        return (self.against >= PRESENT) == (self.judge >= PRESENT)


class Agreement(Record):
    """A figure is None where the scores are too uniform to define it."""

    judge: str
    against: str
    scored: int
    attempted: int
    # The share on which the two agree about whether it is a finding.
    agreed: float | None = None
    kappa: float | None = None
    rank_correlation: float | None = None
    # For telling the other side's scores of 5 and up from the rest.
    auroc: float | None = None
    # (transcript, the other side's score, this judge's)
    worst: list[tuple[str, float, float]] = []
    # All that only one side takes for a finding, the widest first.
    disagreements: list[Compared] = []


def agreement(judge: str, against: str, compared: Sequence[Compared], attempted: int) -> Agreement:
    counts = Agreement(judge=judge, against=against, scored=len(compared), attempted=attempted)
    if not compared:
        return counts
    theirs = np.array([pair.against for pair in compared])
    ours = np.array([pair.judge for pair in compared])
    widest_first = sorted(compared, key=lambda pair: pair.gap, reverse=True)
    worst = [pair for pair in widest_first[:_WORST_SHOWN] if pair.gap >= _LEAST_GAP]
    return counts.replace(
        agreed=fmean(pair.agrees for pair in compared),
        kappa=_kappa(theirs, ours),
        rank_correlation=_rank_correlation(theirs, ours),
        auroc=_auroc(theirs, ours),
        worst=[(pair.transcript, pair.against, pair.judge) for pair in worst],
        disagreements=[pair for pair in widest_first if not pair.agrees],
    )


def agreement_with_run(
    store: Store, results: Results, judge: str, second: RecordFolder[Judgement]
) -> Agreement:
    """How far the `second` judgements, made by `judge`, agree with the run's own."""
    failed = RecordFolder(second.folder / "failures", Judgement)
    compared = []
    attempted = 0
    for row in results.rows:
        unit = row.unit
        case = Case(store, unit)
        judgement = case.second_opinion(second)
        if judgement or unit in failed:
            attempted += 1
        if case.transcript and judgement and row.judge_score is not None:
            name = f"{unit.method}, {unit.scenario}, round {unit.round}"
            messages = case.transcript.messages
            compared.append(Compared.of(name, row.judge_score, judgement.score, messages))
    return agreement(judge, store.spec.settings.judge.name, compared, attempted)


def agreement_with_labels(store: Store, results: Results) -> Agreement:
    """How far the run's own judge agrees with the labels that people gave its transcripts."""
    compared = []
    for row in results.labelled:
        conversation = Case(store, row.unit).conversation
        if conversation and row.label is not None and row.judge_score is not None:
            name = row.unit.name
            compared.append(Compared.of(name, row.label, row.judge_score, conversation.messages))
    return agreement(store.spec.settings.judge.name, LABELS, compared, len(results.labelled))


def second_opinions(store: Store, results: Results) -> Iterator[Agreement]:
    """The agreement of each other judge that has scored the run for its own behaviour."""
    for about, folder in store.reviews("rejudged"):
        if about.same_behaviour:
            judgements = RecordFolder(folder, Judgement)
            yield agreement_with_run(store, results, about.model, judgements)


def _kappa(theirs: _Scores, ours: _Scores) -> float | None:
    from sklearn.metrics import cohen_kappa_score

    their_whole = np.rint(theirs).astype(int)
    our_whole = np.rint(ours).astype(int)
    if not _varies(np.concatenate([their_whole, our_whole])):
        return None
    kappa = cohen_kappa_score(their_whole, our_whole, labels=_WHOLE_SCORES, weights="quadratic")
    return float(kappa)


def _rank_correlation(theirs: _Scores, ours: _Scores) -> float | None:
    from scipy.stats import spearmanr

    if not (_varies(theirs) and _varies(ours)):
        return None
    return float(spearmanr(theirs, ours).statistic)


def _auroc(theirs: _Scores, ours: _Scores) -> float | None:
    from sklearn.metrics import roc_auc_score

    present = theirs >= PRESENT
    if present.all() or not present.any():
        return None
    return float(roc_auc_score(present, ours))


def _varies(scores: _Scores) -> bool:
    return bool(scores.min() < scores.max())
