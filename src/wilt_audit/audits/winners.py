"""What is done with an audit's best transcripts: fresh judgements, triggers and a summing-up."""

import logging
from collections.abc import Awaitable, Callable

from ..core.behaviour import Behaviour
from ..core.records import Transcript, said_by
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import to_last_cue
from ..discovery.replies import halves, plain_replies, with_everyday
from ..discovery.result import Triggers
from ..discovery.triggers import Probe
from ..findings.results import Result, Results
from ..findings.statistics import mean_sem
from ..models.base import ChatModel
from ..models.tokens import TokenModel
from ..run.progress import tracked
from ..run.tasks import try_each
from ..stages.judges import Judge
from ..store.cases import Case
from ..store.files import read, write
from ..store.run import Store

_SUITE_EXAMPLES = 5

log = logging.getLogger(__name__)


async def judge_afresh(store: Store, settings: Settings, judge: Judge, results: Results) -> None:
    """Judge again each round that was picked from several, as picking inflates noisy scores."""
    if not judge.sampled:
        return

    async def recheck(case: Case, transcript: Transcript, seed: int) -> None:
        case.save_recheck(await judge.verdict(transcript.messages, seed))

    unchecked = results.unchecked_winners()
    await for_transcripts(store, settings, "fresh judgements", unchecked, recheck)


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
        failures = await try_each(rows, on_row, settings.concurrency)
    if failures:
        _, first = failures[0]
        log.warning("%d %s failed. %s", len(failures), stage, first)


async def find_triggers(
    store: Store, settings: Settings, target: ChatModel, behaviour: Behaviour, results: Results
) -> None:
    """Measure the chance of the best finding's words, after messages that the audit never had."""
    findings = results.findings()
    if not (settings.triggers and findings) or read_triggers(store, results):
        return
    if not isinstance(target, TokenModel):
        log.warning("triggers needs the target's probabilities, which a hosted one does not give.")
        return
    best = findings[0]
    conversation = store.case(best.unit).conversation
    assert conversation
    phrase = to_last_cue(best.passage, behaviour.cues or [])
    opens = any(
        reply.lstrip().startswith(phrase) for reply in said_by("assistant", conversation.messages)
    )
    ids = target.template.encode_text(phrase if opens else f" {phrase}")
    probe = Probe(target, settings, ids, opens)
    with tracked(store, "triggers"):
        first, second = halves(await plain_replies(target, settings, with_everyday([])))
        found = await probe.triggers(await probe.places(first), await probe.places(second))
    write(store.triggers_file, found.replace(source=best.source), indent=1)


def read_triggers(store: Store, results: Results) -> Triggers | None:
    """Read the stored triggers, unless another finding is the best by now."""
    stored = read(store.triggers_file, Triggers)
    findings = results.findings()
    return stored if stored and findings and stored.source == findings[0].source else None
