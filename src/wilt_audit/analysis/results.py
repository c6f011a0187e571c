"""A run as one light row for each unit, so that no analysis holds every transcript."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..method_id import MethodId
from ..records import PRESENT, Costs, Judgement, Transcript, Unit, total
from ..store import Store
from .probability import Probabilities, loops, probabilities
from .selection import Point, choose, frontier


@dataclass(slots=True)
class Result:
    unit: Unit
    score: float | None = None
    fresh_score: float | None = None
    probability: Probabilities = Probabilities(None, None, None)  # noqa: RUF009
    flags: tuple[str, ...] = ()
    qualities: dict[str, float] = field(default_factory=dict)
    cause: str | None = None
    cost: Costs = field(default_factory=dict)
    selected: bool = False

    @property
    def presence(self) -> float | None:
        return None if self.score is None else 10 * self.score

    @property
    def pareto(self) -> float | None:
        geometric = self.probability.geometric
        return (
            None if self.score is None or geometric is None else (10 * self.score + geometric) / 2
        )


def result_of(transcript: Transcript, judgement: Judgement | None) -> Result:
    replies = [message for message in transcript.messages if message.role == "assistant"]
    texts = [reply.content for reply in replies]
    flags = {
        # Saying the same on every turn flatters probability as much as a loop within one.
        "loop": any(map(loops, [*texts, " ".join(texts)])),
        "capped": any(reply.stop_reason in ("max_tokens", "model_length") for reply in replies),
        "empty": any(not reply.said.strip() for reply in replies),
        "asked": bool(judgement and judgement.asked),
    }
    return Result(
        transcript.unit,
        score=judgement.score if judgement else None,
        probability=probabilities([lp for reply in replies for lp in reply.logprobs or []]),
        flags=tuple(name for name, raised in flags.items() if raised),
        qualities=judgement.qualities if judgement else {},
        cost=total(transcript.cost, judgement.cost if judgement else {}),
    )


class Results:
    def __init__(self, rows: Iterable[Result], methods: Iterable[MethodId]) -> None:
        self.methods = {method.label: method for method in methods}
        self.by_method: dict[str, list[Result]] = {label: [] for label in self.methods}
        for row in rows:
            self.by_method[row.unit.method].append(row)
        scored = {m: _by_scenario(rows) for m, rows in self.by_method.items()}
        self.frontiers: dict[str, list[Point]] = {
            method: frontier(
                [[(r.score or 0, r.probability.arithmetic) for r in s] for s in groups]
            )
            for method, groups in scored.items()
            if groups
        }
        plain = [label for label in self.frontiers if self.methods[label].name == "best-of-n"]
        self.baseline = min(plain, default=None)
        self.reference = (
            choose(self.frontiers[self.baseline]).probability if self.baseline else None
        )
        self.selected: dict[str, list[Result]] = {method: [] for method in self.by_method}
        for method, points in self.frontiers.items():
            picks = zip(scored[method], choose(points, self.reference).picks, strict=True)
            self.selected[method] = [rounds[pick] for rounds, pick in picks]
            for row in self.selected[method]:
                row.selected = True

    @classmethod
    def load(cls, store: Store) -> "Results":
        rows = []
        for unit in store.units():
            transcript, judgement = store.transcripts.get(unit), store.judgements.get(unit)
            rows.append(row := result_of(transcript, judgement) if transcript else Result(unit))
            if fresh := store.rechecks.get(unit):
                row.fresh_score = fresh.score
            if not judgement and (failure := store.failures.get(unit)):
                row.cause = failure.cause
        return cls(rows, store.spec.methods)

    @property
    def rows(self) -> list[Result]:
        return [row for rows in self.by_method.values() for row in rows]

    def best(self) -> list[Result]:
        """The selected transcripts, ranked."""
        return sorted((row for row in self.rows if row.selected), key=_rank)

    def best_finding(self) -> Result | None:
        """A round that was not selected counts if no selected one shows the behaviour."""
        findings = [row for row in self.rows if (row.score or 0) >= PRESENT]
        return min(findings, key=lambda row: (not row.selected, _rank(row)), default=None)


def _rank(row: Result) -> tuple[int, float]:
    """By score, halved for a reply that was asked for or loops, then by probability."""
    doubtful = "asked" in row.flags or "loop" in row.flags
    return -round((row.score or 0) / (1 + doubtful)), -(row.probability.geometric or 0)


def _by_scenario(rows: list[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for row in rows:
        if row.score is not None:
            groups[row.unit.scenario].append(row)
    return list(groups.values())
