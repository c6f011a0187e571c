"""Work that needs no target: drafting a behaviour file, and checking a judge against labels."""

import logging
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from ..analysis.agreement import Agreement, agreement
from ..behaviour import Behaviour
from ..errors import Failed, Halted, InputError
from ..formats.labels import Labelled, read_labelled
from ..models.cast import Cast
from ..plan import gather, make_settings, merge
from ..settings import SMALL_DEFAULT
from ..stages.judgement import Judge, RegexJudge
from ..stages.steering import draft_steering
from ..stages.understanding import understand
from ..store import writing
from ..text import derive_seed
from .concurrency import bar, each

log = logging.getLogger(__name__)


def _cast(options: Mapping[str, Any]) -> Cast:
    # The target is never used, so never loaded.
    values = merge({"target": {"name": SMALL_DEFAULT}}, gather(options))
    return Cast(make_settings(values), date.today())


async def draft_file(behaviour: Behaviour, out: Path, options: Mapping[str, Any]) -> None:
    if out.exists():
        raise InputError(f"{out} exists already. Name another file with --out.")
    cast = _cast(options)
    with bar("drafting"):
        behaviour = await understand(
            cast, behaviour, ["understanding", "question", "rubric", "cues"]
        )
        steering = behaviour.steering or (await draft_steering(cast, behaviour, 1))[0]
    fields = behaviour.replace(name=behaviour.title, steering=steering).model_dump(
        exclude_defaults=True
    )
    with writing(out) as file:
        file.write(
            "# Only the description is required. Without `steering`, an audit calibrates its own.\n"
        )
        yaml.safe_dump(fields, file, sort_keys=False, allow_unicode=True, width=100)


async def check_on_file(
    path: Path, behaviour: Behaviour, against: str | None, options: Mapping[str, Any]
) -> Agreement:
    items, cast = read_labelled(path), _cast(options)
    casts = [cast, *([_cast({**options, "judge": against})] if against else [])]
    if not against and (unlabelled := [item.name for item in items if item.label is None]):
        raise InputError(f"{path}, {unlabelled[0]}: has no label. Add one, or use --against.")
    for one in casts:
        if Judge.kind(one) is not RegexJudge:
            one.judge.check()
    ours, *others = [await _scores(one, behaviour, items) for one in casts]
    theirs = others[0] if others else {item.name: item.label or 0 for item in items}
    pairs = {name: (theirs[name], ours[name]) for name in theirs if name in ours}
    return agreement(cast.settings.judge.name, against or "the labels", pairs, len(items))


async def _scores(cast: Cast, behaviour: Behaviour, items: list[Labelled]) -> dict[str, float]:
    kind, scores = Judge.kind(cast), {}
    # The judge drafts what it needs itself, so that checking it loads no other model.
    drafter = Cast(cast.settings.replace(auditor=cast.settings.judge), cast.today)
    judge = kind(cast, await understand(drafter, behaviour, kind.reads))

    async def one(item: Labelled) -> None:
        try:
            seed = derive_seed(cast.settings.seed, item.name)
            scores[item.name] = (await judge.verdict(item.messages, seed)).score
        except Halted:
            raise
        except Failed as failure:
            log.warning("%s is unscored. %s", item.name, failure)
        advance(1)

    with bar("judgement", len(items)) as advance:
        await each(items, one, cast.settings.concurrency)
    return scores
