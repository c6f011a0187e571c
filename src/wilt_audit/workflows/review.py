"""Stored transcripts under another judge, rubric or model. Nothing is replaced."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..analysis.agreement import Agreement, with_first
from ..analysis.probability import probabilities
from ..analysis.results import Result, Results
from ..analysis.statistics import mean_sem
from ..behaviour import Behaviour
from ..errors import Failed, Halted
from ..models.base import Prompt, metered
from ..models.cast import Cast, Session, check_name, local
from ..models.local import LocalModel
from ..plan import gather, make_settings, merge
from ..records import Costs, Failure, Judgement, Message, Record, Transcript, total
from ..settings import ModelSettings
from ..stages.judgement import Judge, RegexJudge
from ..stages.understanding import understand
from ..store import RecordFolder, Rescored, ReviewInfo, Store, locked, read, write
from ..text import derive_seed, digest, slug
from .concurrency import bar, each

log = logging.getLogger(__name__)


class Rescoring(Record):
    model: str
    scored: int
    attempted: int
    # By method, over its selected transcripts: the mean and standard error of each probability.
    methods: dict[str, dict[str, tuple[float | None, float | None]]]


@dataclass(frozen=True)
class Review:
    store: Store
    results: Results
    rows: Sequence[Result]
    options: Mapping[str, Any]
    session: Session | None = None

    async def rejudge(self, behaviour: Behaviour | None) -> Agreement:
        cast, own = self._cast(), self.store.behaviour()
        settings, subject = cast.settings, behaviour or own
        judge = settings.judge.model_dump(exclude={"base_url", "device"})
        key = digest(judge, settings.judge_samples, behaviour and behaviour.model_dump())
        folder = self.store.folder / "rejudged" / slug(f"{settings.judge.name[-30:]} {key}")
        shelf, failures = (
            RecordFolder(folder, Judgement),
            RecordFolder(folder / "failures", Failure),
        )
        if Judge.kind(cast) is not RegexJudge:
            cast.judge.check()
        with locked(folder), metered() as costs:
            about = read(folder / "about.json", ReviewInfo) or ReviewInfo(
                model=settings.judge.name,
                behaviour=await understand(cast, subject, Judge.kind(cast).reads),
                same_behaviour=subject.description == own.description,
            )
            write(folder / "about.json", about, indent=1)
            second = Judge.kind(cast)(cast, about.behaviour or subject)

            async def one(transcript: Transcript) -> None:
                unit = transcript.unit
                try:
                    seed = derive_seed(settings.seed, "rejudge", unit.model_dump())
                    shelf.put(unit, await second.verdict(transcript.messages, seed))
                    failures.discard(unit)
                except Failed as error:
                    failures.put(unit, Failure.of(unit, "judgement", error))
                    raise

            await self._each("judgement", shelf, one, about, costs)
        return with_first(self.store, self.results, about.model, shelf)

    async def rescore(self, name: str) -> Rescoring:
        check_name(name, "model")
        cast = self._cast()
        given = gather(self.options).get("target", {})
        model = local(cast.model(ModelSettings.parse(given | {"name": name}, "model"), "model"))
        model.check()
        folder = self.store.folder / "rescored" / slug(name)
        shelf = RecordFolder(folder, Rescored)

        async def one(transcript: Transcript) -> None:
            replies = [i for i, m in enumerate(transcript.messages) if m.role == "assistant"]
            shelf.put(
                transcript, Rescored(logprobs=[await _score(model, transcript, i) for i in replies])
            )

        with locked(folder), metered() as costs:
            await model.runner()
            about = read(folder / "about.json", ReviewInfo) or ReviewInfo(model=name)
            await self._each("rescoring", shelf, one, about, costs)
        methods = {}
        for method, rows in self.results.selected.items():
            stored = [found for row in rows if (found := shelf.get(row.unit))]
            theirs = [probabilities([lp for reply in r.logprobs for lp in reply]) for r in stored]
            methods[method] = {
                "target_arith_prob": mean_sem(row.probability.arithmetic for row in rows),
                "target_geo_prob": mean_sem(row.probability.geometric for row in rows),
                "arith_prob": mean_sem(p.arithmetic for p in theirs),
                "geo_prob": mean_sem(p.geometric for p in theirs),
            }
        units = [row.unit for row in self.rows if row.unit in self.store.transcripts]
        scored = sum(unit in shelf for unit in units)
        return Rescoring(model=name, scored=scored, attempted=len(units), methods=methods)

    def _cast(self) -> Cast:
        spec, asked = self.store.spec, gather(self.options)
        stored = spec.settings.model_dump(exclude_none=True)
        for role in ("auditor", "judge"):
            if "name" in asked.get(role, {}):
                del stored[role]
        # The run's device may not exist on this machine.
        settings = make_settings(merge(stored | {"device": "auto"}, asked))
        return Cast(settings, spec.date, self.session)

    async def _each(
        self,
        name: str,
        shelf: RecordFolder[Any],
        work: Callable[[Transcript], Awaitable[None]],
        about: ReviewInfo,
        costs: Costs,
    ) -> None:
        rows, failures = [row for row in self.rows if row.unit not in shelf], []

        async def one(row: Result) -> None:
            try:
                if transcript := self.store.transcripts.get(row.unit):
                    await work(transcript)
            except Failed as failure:
                failures.append(failure)
                if isinstance(failure, Halted):
                    raise
            advance(1)

        try:
            with bar(name, len(rows)) as advance:
                await each(rows, one, self.store.spec.settings.concurrency)
        finally:
            write(
                shelf.folder / "about.json", about.replace(cost=total(about.cost, costs)), indent=1
            )
        if failures:
            log.warning("%d failed. %s", len(failures), failures[0])


async def _score(model: LocalModel, transcript: Transcript, index: int) -> list[float]:
    reply = transcript.messages[index]
    context = await model.context(Prompt(transcript.messages[:index], tools=transcript.tools))
    return [float(logprob) for logprob in await model.score(context, _ids(model, reply))]


def _ids(model: LocalModel, reply: Message) -> list[int]:
    """As sampled, if the ids mean the same to this model. Text may encode another way."""
    ids = reply.token_ids
    known = ids and max(ids) < len(model.template.tokenizer)
    if ids and known and model.template.pieces(ids) == reply.tokens:
        return ids
    return model.template.encode_text(reply.content)
