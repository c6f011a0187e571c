"""`wilt rejudge`: stored transcripts under another judge or rubric. Nothing is replaced."""

from ..core.behaviour import Behaviour
from ..core.product import Product
from ..core.records import Failure, Judgement, Transcript
from ..core.settings import Settings
from ..core.text import derive_seed, digest
from ..errors import Failed
from ..findings.agreement import Agreement, agreement_with_run
from ..models.base import ChatModel, metered
from ..models.roles import Roles, Session
from ..run.addresses import check_reached_as_before
from ..stages.judges import judge_class
from ..stages.understanding import missing_fields, understand
from ..store.files import RecordFolder, locked
from ..store.migration import rejudging_name
from ..store.run import ReviewInfo
from .stored import Review, read_info, write_info

# What a judge may read of a behaviour.
_CRITERIA = {"description", "question", "sees", "signs", "resembles", "rubric", "guidance", "cues"}


async def run_rejudge(
    review: Review, settings: Settings, other: Behaviour | None, session: Session | None = None
) -> Agreement:
    """Judge for the behaviour `other`, or else for the run's own."""
    store = review.store
    roles = Roles(settings, store.spec.date, session)
    behaviour = other or store.behaviour()
    own = store.behaviour().description if store.spec.behaviour else None
    kind = judge_class(roles.judge, settings)
    kind.check(behaviour)
    scorer = roles.scorer
    revisions = {}
    drafters = [roles.auditor] if missing_fields(behaviour, kind.reads) else []
    for model in (scorer, *drafters):
        if isinstance(model, ChatModel):
            check_reached_as_before(store, model)
    if scorer:
        scorer.check()
        revisions = scorer.revisions()
    folder = store.folder / "rejudged" / rejudging_name(settings, other)
    judgements = RecordFolder(folder, Judgement)
    failures = RecordFolder(folder / "failures", Failure)
    criteria = behaviour.model_dump(include=_CRITERIA, exclude_defaults=True)
    source = digest(revisions, kind.mode, settings.seed, criteria)

    with locked(folder), metered() as costs:
        info = read_info(store, folder, source) or ReviewInfo(
            source=source,
            model=settings.judge.name,
            behaviour=await understand(
                roles.auditor, settings, behaviour, Product.of(settings), kind.reads
            ),
            same_behaviour=behaviour.description == own,
        )
        # Now, so that a resume judges by the same drafted rubric.
        write_info(folder, info, spent={})
        judge = kind(roles.judge, settings, info.behaviour or behaviour)

        async def verdict(transcript: Transcript) -> Judgement:
            unit = transcript.unit
            seed = derive_seed(settings.seed, "rejudge", unit.model_dump())
            try:
                judgement = await judge.verdict(transcript.messages, seed, transcript.tools)
            except Failed as error:
                failures.put(unit, Failure.of(unit, "judgement", error))
                raise
            failures.discard(unit)
            return judgement

        try:
            await review.fill("judgement", judgements, verdict)
        finally:
            write_info(folder, info, costs)
    return agreement_with_run(store, review.results, info.model, judgements)
