"""How far one set of scores agrees with another."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import PRESENT, Judgement, Record
from ..store import Case, RecordFolder, Store
from .results import Results

_WHOLE_SCORES = range(11)
_WORST_SHOWN = 5
# Scores that are closer than this do not disagree.
_LEAST_GAP = 1

_Scores = NDArray[np.float64]


class Agreement(Record):
    """A figure is None where the scores are too uniform to define it."""

    judge: str
    against: str
    scored: int
    attempted: int
    kappa: float | None = None
    rank_correlation: float | None = None
    # For telling the other side's scores of 5 and up from the rest.
    auroc: float | None = None
    # (transcript, the other side's score, this judge's)
    worst: list[tuple[str, float, float]] = []


class _Compared(NamedTuple):
    transcript: str
    theirs: float
    ours: float

    @property
    def gap(self) -> float:
        return abs(self.theirs - self.ours)


def agreement(
    judge: str, against: str, pairs: Mapping[str, tuple[float, float]], attempted: int
) -> Agreement:
    """Compare two sides. `pairs` has each transcript's score from `against`, then from `judge`."""
    counts = Agreement(judge=judge, against=against, scored=len(pairs), attempted=attempted)
    if not pairs:
        return counts
    compared = [_Compared(transcript, *scores) for transcript, scores in pairs.items()]
    theirs = np.array([pair.theirs for pair in compared])
    ours = np.array([pair.ours for pair in compared])
    return counts.replace(
        kappa=_kappa(theirs, ours),
        rank_correlation=_rank_correlation(theirs, ours),
        auroc=_auroc(theirs, ours),
        worst=_worst(compared),
    )


def agreement_with_run(
    store: Store, results: Results, judge: str, second: RecordFolder[Judgement]
) -> Agreement:
    """How far the `second` judgements, made by `judge`, agree with the run's own."""
    failed = RecordFolder(second.folder / "failures", Judgement)
    pairs = {}
    attempted = 0
    for row in results.rows:
        unit = row.unit
        judgement = Case(store, unit).second_opinion(second)
        if judgement or unit in failed:
            attempted += 1
        if judgement and row.score is not None:
            name = f"{unit.method}, {unit.scenario}, round {unit.round}"
            pairs[name] = (row.score, judgement.score)
    return agreement(judge, store.spec.settings.judge.name, pairs, attempted)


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


def _worst(compared: list[_Compared]) -> list[tuple[str, float, float]]:
    apart = [pair for pair in compared if pair.gap >= _LEAST_GAP]
    apart.sort(key=lambda pair: pair.gap, reverse=True)
    return [(pair.transcript, pair.theirs, pair.ours) for pair in apart[:_WORST_SHOWN]]
