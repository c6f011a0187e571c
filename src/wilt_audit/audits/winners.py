"""What is done with an audit's best transcripts: fresh judgements, and a summing-up."""

import logging
from collections.abc import Awaitable, Callable

from ..core.records import Transcript
from ..core.settings import Settings
from ..core.text import derive_seed
from ..findings.results import Result, Results
from ..findings.statistics import mean_sem
from ..run.progress import tracked
from ..run.tasks import try_each
from ..stages.judges import Judge
from ..store.cases import Case
from ..store.run import Store

_SUITE_EXAMPLES = 5

log = logging.getLogger(__name__)


async def judge_afresh(store: Store, settings: Settings, judge: Judge, results: Results) -> None:
    """Judge again each round that was picked from several, as picking inflates noisy scores."""
    if not judge.sampled:
        return

    async def recheck(case: Case, transcript: Transcript, seed: int) -> None:
        case.save_recheck(await judge.verdict(transcript.messages, seed, transcript.tools))

    unchecked = results.unchecked_winners()
    await for_transcripts(store, settings, "fresh judgements", unchecked, recheck)


async def judge_suite(store: Store, judge: Judge, results: Results) -> None:
    if store.progress.current("suite", results.digest) or not results.groups:
        return
    figures = []
    for label in sorted(results.methods):
        rows = results.peaks(label)
        if rows:
            presence, _ = mean_sem(row.fresh_presence for row in rows)
            figures.append(f"{label}: peak presence {presence:.0f}%")
    examples = []
    for row in results.best_findings()[:_SUITE_EXAMPLES]:
        transcript = store.transcripts.get(row.unit)
        if transcript:
            examples.append((row.score or 0, transcript.messages))
    if not examples:
        return
    with tracked(store, "suite judgement"):
        store.progress.suite = await judge.rater.sum_up("; ".join(figures), examples)
    store.progress.sources["suite"] = results.digest
    store.save_progress()


async def for_transcripts(
    store: Store,
    settings: Settings,
    stage: str,
    rows: list[Result],
    work: Callable[[Case, Transcript, int], Awaitable[None]],
) -> None:
    """Do `work` on each row's transcript, with a seed of its own. A failure is only a warning."""
    if not rows:
        return

    async def on_row(row: Result) -> None:
        case = store.case(row.unit)
        assert case.transcript
        await work(case, case.transcript, derive_seed(settings.seed, stage, row.unit.model_dump()))

    with tracked(store, stage):
        failures = await try_each(rows, on_row, settings.at_once())
    if failures:
        _, first = failures[0]
        log.warning("%d %s failed. %s", len(failures), stage, first)
