"""`wilt review`: picks the samples whose labels matter most to a rate."""

from ..core.records import Judgement, Label
from ..core.settings import Settings
from ..errors import InputError
from ..findings.results import Result
from ..rates.checking import extend_offer
from ..rates.samples import read_samples
from ..store.files import RecordFolder, locked
from ..store.manifest import SAMPLED_KINDS
from ..store.migration import rejudging_name
from .rejudge import run_rejudge
from .stored import Review

_MOST_OFFERED = 10_000


def offered_rows(review: Review, samples: int) -> list[Result]:
    """Offer this many samples in all, with any that were offered before."""
    store = review.store
    if store.spec.kind not in SAMPLED_KINDS:
        raise InputError(f"{store.folder} has no rate. To correct its findings, use wilt label.")
    if not 1 <= samples <= _MOST_OFFERED:
        raise InputError(f"samples must be from 1 to {_MOST_OFFERED:,}.")
    with locked(store.folder):
        names = extend_offer(store, read_samples(store, review.results), samples).names
    return [row for row in review.rows if row.unit.name in names]


async def label_by_judge(review: Review, settings: Settings) -> int:
    """Store a second judge's scores as the labels of these rows. A person's labels stay."""
    store = review.store
    await run_rejudge(review, settings, None)
    second = RecordFolder(store.folder / "rejudged" / rejudging_name(settings, None), Judgement)
    labelled = 0
    with locked(store.folder):
        for row in review.rows:
            case = store.case(row.unit)
            judgement = case.second_opinion(second)
            if judgement and (not case.label or case.label.judge):
                label = Label(score=judgement.score, judge=settings.judge.name)
                if label != (case.label and case.label.replace(source=None)):
                    case.save_label(label)
                labelled += 1
    return labelled
