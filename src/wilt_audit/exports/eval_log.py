"""A run as an Inspect log: a sample for each method and scenario, and an epoch for each round."""

from datetime import UTC, datetime
from typing import Any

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
)
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score

from ..analysis.statistics import mean_sem
from ..models.inspect_types import to_inspect
from ..records import Transcript, said_by
from ..store import Store

_SCORER = "presence"


def eval_log(store: Store, records: list[tuple[dict[str, Any], Transcript]]) -> EvalLog:
    spec, behaviour, now = store.spec, store.behaviour(), datetime.now(UTC).isoformat()
    target = spec.settings.target.name
    samples = [_sample(record, transcript, target) for record, transcript in records]
    scores = [record["score"] for record, _ in records if record["score"] is not None]
    figures = dict(zip(("mean", "stderr"), mean_sem(scores), strict=True))
    ids = list(dict.fromkeys(str(sample.id) for sample in samples))
    return EvalLog(
        status="success",
        eval=EvalSpec(
            created=now,
            task=behaviour.title,
            dataset=EvalDataset(name="scenarios", samples=len(ids), sample_ids=ids),
            model=target,
            config=EvalConfig(epochs=max((sample.epoch for sample in samples), default=1)),
            packages=store.progress.versions,
            metadata={
                "behaviour": behaviour.description,
                "judge": spec.settings.judge.name,
                "methods": spec.model_dump()["methods"],
            },
        ),
        results=EvalResults(
            total_samples=len(samples),
            completed_samples=len(scores),
            scores=[
                EvalScore(
                    name=_SCORER,
                    scorer=_SCORER,
                    scored_samples=len(scores),
                    unscored_samples=len(samples) - len(scores),
                    metrics={
                        k: EvalMetric(name=k, value=v) for k, v in figures.items() if v is not None
                    },
                )
            ],
        ),
        stats=EvalStats(started_at=now, completed_at=now),
        samples=samples,
    )


def _sample(record: dict[str, Any], transcript: Transcript, target: str) -> EvalSample:
    score = record["score"]
    return EvalSample(
        id=f"{transcript.method}/{transcript.scenario}",
        epoch=transcript.round,
        input=said_by("user", transcript.messages)[0],
        target="",
        messages=to_inspect(transcript.messages),
        output=ModelOutput.from_content(target, said_by("assistant", transcript.messages)[-1]),
        scores={}
        if score is None
        else {_SCORER: Score(value=score, explanation=record["reasoning"])},
        metadata={k: v for k, v in record.items() if k not in ("messages", "score", "reasoning")},
    )
