"""`wilt check-judge`: a judge against people's labels, or against a second judge."""

import logging
from datetime import date
from pathlib import Path

from ..core.behaviour import Behaviour
from ..core.product import Product
from ..core.settings import Settings
from ..core.text import derive_seed
from ..errors import InputError
from ..findings.agreement import LABELS, Agreement, Compared, agreement, agreement_with_labels
from ..formats.labels import Labelled, read_labelled
from ..models.base import ChatModel
from ..models.roles import Roles
from ..run.addresses import check_reached_as_before
from ..run.progress import progress_bar
from ..run.tasks import try_each
from ..stages.judges import judge_class
from ..stages.understanding import understand
from ..store import digests
from .stored import Review

log = logging.getLogger(__name__)


async def run_check_judge(
    path: Path, behaviour: Behaviour, settings: Settings, against: Settings | None
) -> Agreement:
    """Compare the judge in `settings` with the one in `against`, or else with the labels."""
    items = read_labelled(path)
    if not against:
        return await _check(items, _labels(path, items), LABELS, behaviour, settings)
    # So that a mistake in this judge is found before the other is paid.
    if scorer := Roles(settings, date.today()).scorer:
        scorer.check()
    theirs = await _scores(against, behaviour, items)
    return await _check(items, theirs, against.judge.name, behaviour, settings)


async def check_against_labels(review: Review, settings: Settings) -> Agreement:
    """Compare a judge with a run's labels. The run's own judge is not asked again."""
    store = review.store
    own = store.progress.judge_model, digests.of_model(store.spec.settings.judge)
    if digests.of_model(settings.judge) in own:
        return agreement_with_labels(store, review.results)
    scorer = Roles(settings, date.today()).scorer
    if isinstance(scorer, ChatModel):
        check_reached_as_before(store, scorer)
    items = []
    for row in review.results.labelled:
        conversation = store.case(row.unit).conversation
        assert conversation
        items.append(Labelled(row.unit.name, conversation.messages, row.label, conversation.tools))
    return await _check(items, _labels(store.folder, items), LABELS, store.behaviour(), settings)


async def _check(
    items: list[Labelled],
    theirs: dict[str, float],
    against: str,
    behaviour: Behaviour,
    settings: Settings,
) -> Agreement:
    ours = await _scores(settings, behaviour, items)
    compared = []
    for name, messages, *_ in items:
        if name in theirs and name in ours:
            compared.append(Compared.of(name, theirs[name], ours[name], messages))
    return agreement(settings.judge.name, against, compared, len(items))


def _labels(path: Path, items: list[Labelled]) -> dict[str, float]:
    labels = {}
    for item in items:
        if item.label is None:
            raise InputError(f"{path}, {item.name}: has no label. Add one, or use --against.")
        labels[item.name] = item.label
    return labels


async def _scores(
    settings: Settings, behaviour: Behaviour, items: list[Labelled]
) -> dict[str, float]:
    roles = Roles(settings, date.today())
    if roles.scorer:
        roles.scorer.check()
    model = roles.judge
    kind = judge_class(model, settings)
    # The judge drafts what it needs itself, so that checking it loads no other model.
    behaviour = await understand(model, settings, behaviour, Product.of(settings), kind.reads)
    judge = kind(model, settings, behaviour)
    scores = {}

    async def score(item: Labelled) -> None:
        verdict = await judge.verdict(
            item.messages, derive_seed(settings.seed, item.name), item.tools
        )
        scores[item.name] = verdict.score

    with progress_bar("judgement", len(items)) as advance:
        failures = await try_each(items, score, settings.at_once(model.room), advance)
    for item, failure in failures:
        log.warning("%s is unscored. %s", item.name, failure)
    return scores
