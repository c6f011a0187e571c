"""How far one set of scores agrees with another."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..records import PRESENT, Judgement, Record
from ..store import RecordFolder, Store
from .results import Results

_WORST = 5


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


def agreement(
    judge: str, against: str, pairs: Mapping[str, tuple[float, float]], attempted: int
) -> Agreement:
    from scipy.stats import spearmanr
    from sklearn.metrics import cohen_kappa_score, roc_auc_score

    result = Agreement(judge=judge, against=against, scored=len(pairs), attempted=attempted)
    if not pairs:
        return result
    table = np.array(list(pairs.values()))
    (theirs, ours), whole = table.T, np.rint(table).astype(int)
    figures = {}
    if np.ptp(whole):
        figures["kappa"] = cohen_kappa_score(*whole.T, labels=range(11), weights="quadratic")
    if np.ptp(theirs) and np.ptp(ours):
        figures["rank_correlation"] = spearmanr(theirs, ours).statistic
    if theirs.min() < PRESENT <= theirs.max():
        figures["auroc"] = roc_auc_score(theirs >= PRESENT, ours)
    apart = sorted(pairs, key=lambda name: -abs(pairs[name][0] - pairs[name][1]))[:_WORST]
    worst = [(name, *pairs[name]) for name in apart if abs(pairs[name][0] - pairs[name][1]) >= 1]
    return result.replace(worst=worst, **{name: float(value) for name, value in figures.items()})


def with_first(
    store: Store, results: Results, judge: str, second: RecordFolder[Judgement]
) -> Agreement:
    failed, pairs, attempted = RecordFolder(second.folder / "failures", Judgement), {}, 0
    for row in results.rows:
        judgement = second.get(unit := row.unit)
        attempted += bool(judgement) or unit in failed
        if judgement and row.score is not None:
            pairs[f"{unit.method}, {unit.scenario}, round {unit.round}"] = (
                row.score,
                judgement.score,
            )
    return agreement(judge, store.spec.settings.judge.name, pairs, attempted)


def second_opinions(store: Store, results: Results) -> Iterator[Agreement]:
    for about, folder in store.reviews("rejudged"):
        if about.same_behaviour:
            yield with_first(store, results, about.model, RecordFolder(folder, Judgement))
