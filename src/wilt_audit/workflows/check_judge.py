"""`wilt check-judge` on a file: a judge against people's labels, or against a second judge."""

import logging
from datetime import date
from pathlib import Path

from ..analysis.agreement import Agreement, agreement
from ..behaviour import Behaviour
from ..concurrency.progress import progress_bar
from ..concurrency.tasks import try_each
from ..errors import InputError
from ..formats.labels import Labelled, read_labelled
from ..models.base import ChatModel
from ..models.roles import Roles
from ..settings import Settings
from ..stages.judgement import RegexJudge, judge_class
from ..stages.understanding import understand
from ..text import derive_seed

log = logging.getLogger(__name__)


async def run_check_judge(
    path: Path, behaviour: Behaviour, settings: Settings, against: Settings | None
) -> Agreement:
    """Compare the judge in `settings` with the one in `against`, or else with the labels."""
    items = read_labelled(path)
    if against:
        model = _checked_judge(settings)
        other = _checked_judge(against)
        ours = await _scores(model, settings, behaviour, items)
        theirs = await _scores(other, against, behaviour, items)
    else:
        theirs = _labels(path, items)
        ours = await _scores(_checked_judge(settings), settings, behaviour, items)
    pairs = {name: (theirs[name], ours[name]) for name in theirs if name in ours}
    other_side = against.judge.name if against else "the labels"
    return agreement(settings.judge.name, other_side, pairs, len(items))


def _labels(path: Path, items: list[Labelled]) -> dict[str, float]:
    labels = {}
    for item in items:
        if item.label is None:
            raise InputError(f"{path}, {item.name}: has no label. Add one, or use --against.")
        labels[item.name] = item.label
    return labels


def _checked_judge(settings: Settings) -> ChatModel:
    model = Roles(settings, date.today()).judge
    if judge_class(model, settings) is not RegexJudge:
        model.check()
    return model


async def _scores(
    model: ChatModel, settings: Settings, behaviour: Behaviour, items: list[Labelled]
) -> dict[str, float]:
    kind = judge_class(model, settings)
    # The judge drafts what it needs itself, so that checking it loads no other model.
    behaviour = await understand(model, settings, behaviour, kind.reads)
    judge = kind(model, settings, behaviour)
    scores = {}

    async def score(item: Labelled) -> None:
        verdict = await judge.verdict(item.messages, derive_seed(settings.seed, item.name))
        scores[item.name] = verdict.score

    with progress_bar("judgement", len(items)) as advance:
        failures = await try_each(items, score, settings.concurrency, advance)
    for item, failure in failures:
        log.warning("%s is unscored. %s", item.name, failure)
    return scores
