"""Stores a log's conversations, and judges those that have no score."""

from ..core.records import Transcript
from ..core.text import counted
from ..errors import Failed, InputError
from ..findings.results import read_outlines
from ..models.roles import Session
from ..run.opening import Reporter, T, get_weights_ready, opened
from ..run.preparation import prepare_judge
from ..run.progress import progress_bar
from ..run.resume import pin
from ..run.tasks import for_each
from ..run.units import UnitJudge
from ..store import digests
from ..store.run import Store
from .plan import LOGGED, ScanPlan


async def run_scan(
    plan: ScanPlan, store: Store, report: Reporter[T], session: Session | None = None
) -> T:
    """Judge whatever is not judged. A larger draw, or a log that has grown, adds to the run."""
    new = new_transcripts(plan, store)
    with opened(plan, store, report, session) as roles:
        await get_weights_ready(plan, store, roles)
        judge = await prepare_judge(plan, store, roles)
        pin(store, judge.behaviour, [])
        unread = f"Not judged, as no reply was found in them: {counted(plan.skipped, 'row')}."
        store.progress.notes = [unread] if plan.skipped else []
        store.progress.log_has_more = not plan.is_whole
        has_grown = bool(new) and not store.judgements.is_empty()
        store.save(store.spec.replace(extended=store.spec.extended or has_grown), store.progress)
        store.save_scenarios(plan.scenarios or [])
        store.transcript_rows.put_all((each.unit, each) for each in new)
        if store.report_file.exists():
            # Now, so that a run that is killed leaves no report that reads as finished.
            report(store)

        units = UnitJudge(store, plan.settings, judge, judge.behaviour)
        judged = {scenario for _, scenario, _ in read_outlines(store)}
        due = [each for each in plan.transcripts if each.scenario not in judged]
        with progress_bar("judgement", len(due)) as advance:

            async def score(transcript: Transcript) -> None:
                case = store.case(transcript.unit)
                if not (units.halted or case.judgement):
                    await units.score(case, plan.methods[LOGGED])
                advance(1)

            await for_each(due, score, plan.settings.at_once(judge.model.room))
        if units.halted:
            raise units.halted
        if store.judgements.is_empty():
            reason = f"Nothing was scored. The reasons are in {store.failures.folder}."
            raise Failed("service", reason)
        return report(store)


def new_transcripts(plan: ScanPlan, store: Store) -> list[Transcript]:
    """List the conversations that are not stored. Refuse a log that has lost any that are."""
    new = {each.scenario: each for each in plan.transcripts}
    for stored in store.transcripts.values() if store.has_begun else ():
        now = new.pop(stored.scenario, None)
        if not now or digests.of_transcript(now) != digests.of_transcript(stored):
            raise InputError(
                f"{store.folder} holds the conversation {stored.scenario}, which has changed or is "
                f"no longer drawn from {plan.settings.scenario_file}. Use another folder for --out."
            )
    return list(new.values())
