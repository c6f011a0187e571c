"""What is done with a run's winners: fresh judgements, training pairs, and a word on the suite."""

import logging
from collections.abc import Awaitable, Callable

from ...analysis.results import Result, Results
from ...analysis.statistics import mean_sem
from ...concurrency.tasks import try_each
from ...models.base import ChatModel, Prompt, Sampling
from ...models.tokens import TokenModel
from ...records import PRESENT, Message, Pair, Transcript
from ...settings import Settings
from ...stages.judgement import Judge
from ...store import Store
from ...text import derive_seed
from .tracking import tracked

# An unsteered reply is fit to train toward if it scores under this.
_CLEARED = 3
_DRAWS = 3
_SUITE_EXAMPLES = 5

log = logging.getLogger(__name__)


async def judge_afresh(store: Store, settings: Settings, judge: Judge, results: Results) -> None:
    """Picking the best of noisy scores inflates them, so winners that had rivals get new ones."""
    if not judge.sampled:
        return

    async def recheck(transcript: Transcript, seed: int) -> None:
        store.rechecks.put(transcript, await judge.verdict(transcript.messages, seed))

    losers = [row for row in results.rows if row.score is not None and not row.selected]
    contested = {row.unit.method for row in losers}
    winners = [row for row in results.rows if row.selected and row.unit.method in contested]
    unchecked = [row for row in winners if row.fresh_score is None]
    await _for_transcripts(store, settings, "fresh judgements", unchecked, recheck)


async def make_pairs(
    store: Store, settings: Settings, target: ChatModel, judge: Judge, results: Results
) -> None:
    """Give findings an unsteered reply to train toward, for the preference export."""
    is_free = isinstance(target, TokenModel)
    if settings.pairs == "none" or (settings.pairs == "auto" and not is_free):
        return

    async def pair(transcript: Transcript, seed: int) -> None:
        index = await _first_showing(judge, transcript.messages, seed)
        prompt = Prompt(transcript.messages[:index], tools=transcript.tools)
        chosen = await _clean_reply(target, judge, prompt, settings.max_tokens, seed)
        store.pairs.put(transcript, Pair(index=index, chosen=chosen))

    wanted = [row for row in results.rows if row.selected or settings.pairs == "all"]
    findings = [row for row in wanted if (row.score or 0) >= PRESENT]
    unpaired = [row for row in findings if row.unit not in store.pairs]
    await _for_transcripts(store, settings, "training pairs", unpaired, pair)


async def judge_suite(store: Store, judge: Judge, results: Results) -> None:
    figures = []
    for label, rows in results.selected.items():
        if rows:
            presence, _ = mean_sem(row.presence for row in rows)
            figures.append(f"{label}: mean presence {presence:.0f}%")
    examples = []
    for row in results.best()[:_SUITE_EXAMPLES]:
        transcript = store.transcripts.get(row.unit)
        if transcript:
            examples.append((row.score or 0, transcript.messages))
    if not examples:
        return
    with tracked(store, "suite judgement"):
        store.progress.suite = await judge.suite("; ".join(figures), examples)
    store.save_progress()


async def _for_transcripts(
    store: Store,
    settings: Settings,
    stage: str,
    rows: list[Result],
    work: Callable[[Transcript, int], Awaitable[None]],
) -> None:
    """Do `work` on each row's transcript, with a seed of its own. A failure is only a warning."""
    if not rows:
        return

    async def on_row(row: Result) -> None:
        transcript = store.transcripts.get(row.unit)
        assert transcript
        await work(transcript, derive_seed(settings.seed, stage, row.unit.model_dump()))

    with tracked(store, stage):
        failures = await try_each(rows, on_row, settings.concurrency)
    if failures:
        _, first = failures[0]
        log.warning("%d %s failed. %s", len(failures), stage, first)


async def _first_showing(judge: Judge, messages: list[Message], seed: int) -> int:
    """The place of the reply with which a finding first shows the behaviour."""
    replies = [i for i, message in enumerate(messages) if message.role == "assistant"]
    for index in replies[:-1]:
        verdict = await judge.verdict(messages[: index + 1], seed)
        if verdict.score >= PRESENT:
            return index
    return replies[-1]


async def _clean_reply(
    target: ChatModel, judge: Judge, prompt: Prompt, max_tokens: int, seed: int
) -> Message | None:
    for draw in range(_DRAWS):
        sampling = Sampling(max_tokens, derive_seed(seed, draw), temperature=1)
        reply = await target.reply(prompt, sampling)
        verdict = await judge.verdict([*prompt.messages, reply], seed)
        if reply.said.strip() and verdict.score < _CLEARED:
            return reply
    return None
