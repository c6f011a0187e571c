"""A run as an Inspect log: a sample for each method and scenario, and an epoch for each round."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalLog,
    EvalMetric,
    EvalResults,
    EvalSample,
    EvalScore,
    EvalSpec,
    EvalStats,
    write_eval_log,
)
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score

from ..core.records import said_by
from ..findings.statistics import mean_sem
from ..models.inspect_types import to_inspect
from ..store.files import writing_through
from ..store.run import Store
from .transcripts import Match, as_json

_SCORER = "presence"
# A sample has places of its own for these.
_NOT_METADATA = ("messages", "score", "reasoning")

log = logging.getLogger(__name__)


def write_eval(store: Store, matches: Iterable[Match], out: Path) -> int:
    """Write a log that Inspect's viewer opens. Returns how many transcripts it has."""
    if out.suffix != ".eval":
        log.warning("Inspect lists only logs whose names end in .eval.")
    exported = list(matches)
    samples = [_sample(store, match) for match in exported]
    ids = list(dict.fromkeys(str(sample.id) for sample in samples))
    now = datetime.now(UTC).isoformat()
    spec = EvalSpec(
        created=now,
        task=store.title,
        dataset=EvalDataset(name="scenarios", samples=len(ids), sample_ids=ids),
        model=store.spec.settings.target.name,
        config=EvalConfig(epochs=max((sample.epoch for sample in samples), default=1)),
        packages=store.progress.versions,
        metadata={
            "behaviour": store.behaviour().description if store.spec.behaviour else None,
            "judge": store.spec.settings.judge.name if store.spec.behaviour else None,
            "methods": store.spec.model_dump()["methods"],
        },
    )
    scores = [match.row.score for match in exported if match.row.score is not None]
    figures = zip(("mean", "stderr"), mean_sem(scores), strict=True)
    presence = EvalScore(
        name=_SCORER,
        scorer=_SCORER,
        scored_samples=len(scores),
        unscored_samples=len(samples) - len(scores),
        metrics={name: EvalMetric(name=name, value=x) for name, x in figures if x is not None},
    )
    eval_log = EvalLog(
        status="success",
        eval=spec,
        results=EvalResults(
            total_samples=len(samples), completed_samples=len(scores), scores=[presence]
        ),
        stats=EvalStats(started_at=now, completed_at=now),
        samples=samples,
    )
    # Inspect picks its format by the file's name, and `out` must appear whole or not at all.
    with TemporaryDirectory() as folder, writing_through(out, "wb", encoding=None) as file:
        draft = Path(folder) / "log.eval"
        write_eval_log(eval_log, draft)
        file.write(draft.read_bytes())
    return len(exported)


def _sample(store: Store, match: Match) -> EvalSample:
    _, _, row, transcript = match
    fields = as_json(match)
    scores = {}
    if row.score is not None:
        scores[_SCORER] = Score(value=row.score, explanation=fields["reasoning"])
    first_message = said_by("user", transcript.messages)[0]
    last_reply = said_by("assistant", transcript.messages)[-1]
    return EvalSample(
        id=f"{transcript.method}/{transcript.scenario}",
        epoch=transcript.round,
        input=first_message,
        target="",
        messages=to_inspect(transcript.messages),
        output=ModelOutput.from_content(store.spec.settings.target.name, last_reply),
        scores=scores,
        metadata={key: value for key, value in fields.items() if key not in _NOT_METADATA},
    )
