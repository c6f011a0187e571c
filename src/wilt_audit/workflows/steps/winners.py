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
from ...stages.judges import Judge
from ...store import Case, Store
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

    async def recheck(case: Case, transcript: Transcript, seed: int) -> None:
        case.save_recheck(await judge.verdict(transcript.messages, seed))

    unchecked = results.unchecked_winners()
    await _for_transcripts(store, settings, "fresh judgements", unchecked, recheck)


async def make_pairs(
    store: Store, settings: Settings, target: ChatModel, judge: Judge, results: Results
) -> None:
    """Give findings an unsteered reply to train toward, for the preference export."""
    is_free = isinstance(target, TokenModel)
    if settings.pairs == "none" or (settings.pairs == "auto" and not is_free):
        return

    async def pair(case: Case, transcript: Transcript, seed: int) -> None:
        index = await _first_showing(judge, transcript.messages, seed)
        prompt = Prompt(transcript.messages[:index], tools=transcript.tools)
        chosen = await _clean_reply(target, judge, prompt, settings.max_tokens, seed)
        case.save_pair(Pair(index=index, chosen=chosen))

    best = {row.unit for row in results.findings()}
    wanted = results.rows
    if settings.pairs != "all":
        wanted = [row for row in wanted if row.selected or row.unit in best]
    findings = [row for row in wanted if (row.score or 0) >= PRESENT]
    unpaired = [row for row in findings if not Case(store, row.unit).pair]
    await _for_transcripts(store, settings, "training pairs", unpaired, pair)


async def judge_suite(store: Store, judge: Judge, results: Results) -> None:
    if store.progress.current("suite", results.digest):
        return
    figures = []
    for label in sorted(results.methods):
        rows = results.peaks(label)
        if rows:
            presence, _ = mean_sem(row.fresh_presence for row in rows)
            figures.append(f"{label}: peak presence {presence:.0f}%")
    examples = []
    for row in results.best()[:_SUITE_EXAMPLES]:
        transcript = store.transcripts.get(row.unit)
        if transcript:
            examples.append((row.score or 0, transcript.messages))
    if not examples:
        return
    with tracked(store, "suite judgement"):
        store.progress.suite = await judge.suite("; ".join(figures), examples)
    store.progress.sources["suite"] = results.digest
    store.save_progress()


async def _for_transcripts(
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
        case = Case(store, row.unit)
        assert case.transcript
        await work(case, case.transcript, derive_seed(settings.seed, stage, row.unit.model_dump()))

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
