"""Brings a folder of format 1 up to date. It can be read without this, but not added to."""

from typing import Any

from ..core.records import Judgement
from .cases import Case
from .files import RecordFolder
from .run import Rescored, Store


def name_sources(store: Store) -> None:
    """Tie each derived record to what is stored now. If this is cut short, it can run again."""
    rejudged = [RecordFolder(folder, Judgement) for _, folder in store.reviews("rejudged")]
    rescored = [RecordFolder(folder, Rescored) for _, folder in store.reviews("rescored")]
    for unit in store.units():
        case = Case(store, unit)
        _name_own_sources(case)
        for judgements in rejudged:
            judgement = case.second_opinion(judgements)
            if judgement:
                case.save_second_opinion(judgements, judgement)
        for rescorings in rescored:
            rescoring = case.second_opinion(rescorings)
            if rescoring:
                case.save_second_opinion(rescorings, rescoring)
        failure = case.failure
        if failure and failure.stage == "rollout" and failure.cause == "filtered":
            store.filtered.put(unit, failure)

    # Whatever still names no source had lost it, and must not be trusted of a new one.
    derived: list[RecordFolder[Any]] = [store.judgements, store.rechecks, store.pairs]
    for records in (*derived, *rejudged, *rescored):
        for path, record in records.items():
            if record.source is None:
                store.supersede(path)


def _name_own_sources(case: Case) -> None:
    if not case.judgement:
        return
    case.save_judgement(case.judgement)
    if case.recheck:
        case.save_recheck(case.recheck)
    if case.pair:
        case.save_pair(case.pair)
