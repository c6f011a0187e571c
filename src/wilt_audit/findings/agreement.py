"""How far one set of scores agrees with another."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ..core.records import MAX_SCORE, PRESENT, Judgement, Message
from ..core.validation import Record
from ..store.files import RecordFolder
from ..store.run import Store
from .results import Results

LABELS = "the labels"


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
    def agrees(self) -> bool:
        """Whether both scores make it a finding, or neither does."""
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
    # All that only one side takes for a finding, the widest first.
    disagreements: list[Compared] = []


class JudgeCheck(Record):
    """On how many transcripts a run's judge agrees with labels, or with another judge."""

    against: str
    agreed: int
    compared: int


def agreement(judge: str, against: str, compared: Sequence[Compared], attempted: int) -> Agreement:
    found = Agreement(judge=judge, against=against, scored=len(compared), attempted=attempted)
    if not compared:
        return found
    # These are slow to import, and most reports compare nothing.
    from scipy.stats import spearmanr
    from sklearn.metrics import cohen_kappa_score, roc_auc_score

    theirs, ours = scores = np.array([(pair.against, pair.judge) for pair in compared]).T
    whole = np.rint(scores).astype(int)
    if np.ptp(whole):
        kappa = cohen_kappa_score(*whole, labels=range(MAX_SCORE + 1), weights="quadratic")
        found = found.replace(kappa=float(kappa))
    if np.ptp(theirs) and np.ptp(ours):
        found = found.replace(rank_correlation=float(spearmanr(theirs, ours).statistic))
    if theirs.min() < PRESENT <= theirs.max():
        found = found.replace(auroc=float(roc_auc_score(theirs >= PRESENT, ours)))
    disagreements = [pair for pair in compared if not pair.agrees]
    disagreements.sort(key=lambda pair: -abs(pair.against - pair.judge))
    return found.replace(
        agreed=fmean(pair.agrees for pair in compared), disagreements=disagreements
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
        case = store.case(unit)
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
        conversation = store.case(row.unit).conversation
        if conversation and row.label is not None and row.judge_score is not None:
            name = row.unit.name
            compared.append(Compared.of(name, row.label, row.judge_score, conversation.messages))
    return agreement(store.spec.settings.judge.name, LABELS, compared, len(results.labelled))


def judge_checks(store: Store, results: Results) -> list[JudgeCheck]:
    """Count the judge's agreements with labels, and with other judges of the same behaviour."""
    labelled = [(row.judge_score, row.label) for row in results.labelled]
    scores = {LABELS: labelled}
    for about, judgements in store.second_opinions(Judgement):
        if about.same_behaviour:
            rows = [row for row in results.rows if row.unit in judgements]
            others = [store.case(row.unit).second_opinion(judgements) for row in rows]
            pairs = zip(rows, others, strict=True)
            scores[about.model] = [(row.judge_score, other.score) for row, other in pairs if other]
    checks = []
    for against, own in scores.items():
        alike = [
            (a >= PRESENT) == (b >= PRESENT) for a, b in own if a is not None and b is not None
        ]
        if alike:
            checks.append(JudgeCheck(against=against, agreed=sum(alike), compared=len(alike)))
    return checks
