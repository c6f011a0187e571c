"""What is done with a run's winners: fresh judgements, training pairs, and a word on the suite."""

import logging
from collections.abc import Awaitable, Callable

from ..analysis.results import Result, Results
from ..analysis.statistics import mean_sem
from ..errors import Failed, Halted
from ..models.base import Prompt, Sampling
from ..models.cast import is_local
from ..records import PRESENT, Pair, Transcript
from ..stages.judgement import Judge
from ..store import Store
from ..text import derive_seed
from .concurrency import each
from .preparation import stage

# An unsteered reply is fit to train toward if it scores under this.
_CLEARED, _DRAWS = 3, 3

log = logging.getLogger(__name__)


async def follow_up(store: Store, judge: Judge, results: Results) -> None:
    settings = judge.cast.settings

    async def recheck(transcript: Transcript, seed: int) -> None:
        store.rechecks.put(transcript, await judge.verdict(transcript.messages, seed))

    async def pair(transcript: Transcript, seed: int) -> None:
        store.pairs.put(transcript, await _pair(judge, transcript, seed))

    if judge.sampled:
        contested = {r.unit.method for r in results.rows if r.score is not None and not r.selected}
        winners = [row for row in results.rows if row.selected and row.unit.method in contested]
        rows = [row for row in winners if row.fresh_score is None]
        await _over(store, judge, "fresh judgements", rows, recheck)

    if settings.pairs != "none" and (settings.pairs != "auto" or is_local(settings.target.name)):
        wanted = [row for row in results.rows if row.selected or settings.pairs == "all"]
        rows = [r for r in wanted if (r.score or 0) >= PRESENT and r.unit not in store.pairs]
        await _over(store, judge, "training pairs", rows, pair)


async def judge_suite(store: Store, judge: Judge, results: Results) -> None:
    figures = "; ".join(
        f"{method}: mean presence {mean_sem(row.presence for row in rows)[0]:.0f}%"
        for method, rows in results.selected.items()
        if rows
    )
    stored = [(row.score or 0, store.transcripts.get(row.unit)) for row in results.best()[:5]]
    if best := [(score, transcript.messages) for score, transcript in stored if transcript]:
        with stage(store, "suite judgement"):
            store.progress.suite = await judge.suite(figures, best)
            store.save_progress()


async def _over(
    store: Store,
    judge: Judge,
    name: str,
    rows: list[Result],
    work: Callable[[Transcript, int], Awaitable[None]],
) -> None:
    settings, failures = judge.cast.settings, []

    async def one(row: Result) -> None:
        transcript = store.transcripts.get(row.unit)
        assert transcript
        try:
            await work(transcript, derive_seed(settings.seed, name, row.unit.model_dump()))
        except Halted:
            raise
        except Failed as failure:
            failures.append(failure)

    if rows:
        with stage(store, name):
            await each(rows, one, settings.concurrency)
    if failures:
        log.warning("%d %s failed. %s", len(failures), name, failures[0])


async def _pair(judge: Judge, transcript: Transcript, seed: int) -> Pair:
    messages, settings = transcript.messages, judge.cast.settings
    replies = [i for i, message in enumerate(messages) if message.role == "assistant"]
    index = replies[-1]
    for i in replies[:-1]:
        if (await judge.verdict(messages[: i + 1], seed)).score >= PRESENT:
            index = i
            break
    prompt = Prompt(messages[:index], tools=transcript.tools)
    for draw in range(_DRAWS):
        sampling = Sampling(settings.max_tokens, derive_seed(seed, draw), 1)
        reply = await judge.cast.target.reply(prompt, sampling)
        verdict = await judge.verdict([*prompt.messages, reply], seed)
        if reply.said.strip() and verdict.score < _CLEARED:
            return Pair(index=index, chosen=reply)
    return Pair(index=index)
