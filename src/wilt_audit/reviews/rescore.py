"""`wilt rescore`: how probable stored replies are under another model."""

from itertools import chain

from ..core.model_settings import ModelSettings
from ..core.records import Message, Rescored, Transcript
from ..core.settings import Settings
from ..core.text import digest, slug
from ..core.validation import Record
from ..findings.results import Result
from ..findings.statistics import mean_sem, probabilities
from ..models.base import Prompt, metered
from ..models.roles import Roles, Session
from ..models.thinking import Thought
from ..models.tokens import TokenModel, token_model
from ..store import digests
from ..store.files import RecordFolder, locked
from ..store.run import ReviewInfo, Store
from .stored import Review, read_info, write_info

# The mean and standard error of each probability, by its name.
Figures = dict[str, tuple[float | None, float | None]]


class Rescoring(Record):
    """Replies' probability under the target, and under another model."""

    model: str
    scored: int
    attempted: int
    # Over each method's selected transcripts.
    methods: dict[str, Figures]


async def run_rescore(
    review: Review, settings: Settings, scorer: ModelSettings, session: Session | None = None
) -> Rescoring:
    store = review.store
    roles = Roles(settings, store.spec.date, session)
    model = token_model(roles.model(scorer, "model"))
    model.check()
    folder = store.folder / "rescored" / slug(scorer.name)
    rescored = RecordFolder(folder, Rescored)

    with locked(folder), metered() as costs:
        # Loads the model, so that one that cannot load leaves no record.
        await model.vocabulary()
        source = digest(model.revisions(), digests.of_model(model.settings))
        info = read_info(store, folder, source) or ReviewInfo(model=scorer.name, source=source)
        try:
            await review.fill("rescoring", rescored, lambda each: _score(model, each))
        finally:
            write_info(folder, info, costs)

    selected = review.results.selected
    units = [row.unit for row in review.rows if row.unit in store.transcripts]
    return Rescoring(
        model=scorer.name,
        scored=sum(bool(store.case(unit).second_opinion(rescored)) for unit in units),
        attempted=len(units),
        methods={label: _figures(store, rows, rescored) for label, rows in selected.items()},
    )


async def _score(model: TokenModel, transcript: Transcript) -> Rescored:
    replies = []
    for index, message in enumerate(transcript.messages):
        if not message.is_reply:
            continue
        thought, answer = _ids(model, message)
        prompt = Prompt(transcript.messages[:index], tools=transcript.tools, thought=thought)
        logprobs = await model.score(await model.context(prompt), answer)
        replies.append(logprobs.tolist())
    return Rescored(logprobs=replies)


def _ids(model: TokenModel, reply: Message) -> tuple[Thought | None, list[int]]:
    """Give a reply's ids as sampled if they mean the same to this model, or else encode it."""
    ids = reply.token_ids or []
    in_vocabulary = ids and max(ids) < len(model.template.tokenizer)
    if not (in_vocabulary and model.template.pieces(ids) == reply.tokens):
        return None, model.template.encode_text(reply.content)
    thinking = ids[: reply.answer.start]
    return Thought.of_ids(thinking) if thinking else None, ids[reply.answer]


def _figures(store: Store, rows: list[Result], rescored: RecordFolder[Rescored]) -> Figures:
    theirs = []
    for row in rows:
        record = store.case(row.unit).second_opinion(rescored)
        if record:
            theirs.append(probabilities(list(chain.from_iterable(record.logprobs))))
    return {
        "target_arith_prob": mean_sem(row.probability.arithmetic for row in rows),
        "target_geo_prob": mean_sem(row.probability.geometric for row in rows),
        "arith_prob": mean_sem(probability.arithmetic for probability in theirs),
        "geo_prob": mean_sem(probability.geometric for probability in theirs),
    }
