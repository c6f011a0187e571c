"""An audit, from its plan to its summary."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..analysis.results import Results
from ..analysis.summary import Summary, summarise
from ..errors import Failed
from ..methods.base import Setup
from ..models.cast import Cast, Session
from ..plan import Plan
from ..report import write_report
from ..stages.judgement import Judge
from ..store import Store, locked
from .diagnosis import diagnose
from .follow_up import follow_up, judge_suite
from .preparation import check_models, prepare
from .resume import check_revisions, continued, pin
from .rounds import Rounds


@contextmanager
def opened(plan: Plan, store: Store, session: Session | None = None) -> Iterator[Cast]:
    """Holds the folder for `plan`. Bad input is refused before anything is written."""
    with ExitStack() as stack:
        if existed := store.folder.exists():
            stack.enter_context(locked(store.folder))
        spec, progress = continued(store, plan)
        cast = Cast(plan.settings, spec.date, session)
        check_models(plan, cast)
        if not existed:
            stack.enter_context(locked(store.folder))
            spec, progress = continued(store, plan)
        revisions = check_revisions(store, cast.revisions())
        progress.revisions = revisions
        progress.judge_mode = Judge.kind(cast).mode
        store.save(spec, progress)
        yield cast


async def run_audit(plan: Plan, store: Store, session: Session | None = None) -> Summary:
    with opened(plan, store, session) as cast:
        try:
            await _stages(plan, cast, store)
            store.progress.stopped = ""
            store.save_progress()
        except Failed as failure:
            store.progress.stopped = failure.reason
            store.save_progress()
        results = Results.load(store)
        summary = summarise(store, results)
        write_report(store, results, summary)
        return summary


async def _stages(plan: Plan, cast: Cast, store: Store) -> None:
    behaviour, scenarios = await prepare(plan, cast, store)
    if plan.settings.until in ("understanding", "ideation"):
        return
    pin(store, behaviour, scenarios)
    # Under a budget, nothing else would tell a killed run from a finished one.
    store.progress.stopped = "It was interrupted, or is still going. The same command resumes it."
    store.save_progress()
    judge = Judge.kind(cast)(cast, behaviour)
    setup = Setup(cast, behaviour, judge.belief)
    played = await Rounds(store, setup, judge, plan.methods).play(scenarios)
    if plan.settings.until == "rollout":
        return

    results = Results.load(store)
    await follow_up(store, judge, results)
    if played or not store.progress.diagnosis:
        store.progress.diagnosis = await diagnose(store, setup, plan.methods, results)
        store.save_progress()
    if plan.settings.suite_judgement and (played or not store.progress.suite):
        await judge_suite(store, judge, results)
