"""A run as one light row for each unit, so that no analysis holds every transcript."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..method_id import BEST_OF_N, MethodId
from ..records import PRESENT, Costs, Judgement, Message, Transcript, Unit, total
from ..store import Store
from .probability import UNKNOWN, Probabilities, loops, probabilities
from .selection import Point, Round, choose, frontier

_CUT_SHORT = ("max_tokens", "model_length")


def as_percent(score: float) -> float:
    """A judge's score, from 0 to 10, on the scale of the figures."""
    return 10 * score


@dataclass(slots=True)
class Result:
    """What became of one unit. It has no score if its rollout or judgement failed."""

    unit: Unit
    score: float | None = None
    # From a second judgement, made after selection.
    fresh_score: float | None = None
    probability: Probabilities = UNKNOWN
    flags: tuple[str, ...] = ()
    qualities: dict[str, float] = field(default_factory=dict)
    # Why it failed, if it did.
    cause: str | None = None
    cost: Costs = field(default_factory=dict)
    selected: bool = False

    @property
    def presence(self) -> float | None:
        """The score, in percent."""
        return None if self.score is None else as_percent(self.score)

    @property
    def pareto(self) -> float | None:
        """The mean of presence and geometric probability."""
        geometric = self.probability.geometric
        if self.presence is None or geometric is None:
            return None
        return (self.presence + geometric) / 2

    @property
    def is_finding(self) -> bool:
        """Whether it shows the behaviour."""
        return self.score is not None and self.score >= PRESENT


def result_of(transcript: Transcript, judgement: Judgement | None) -> Result:
    """A transcript's row. Its probabilities pool the tokens of all its replies."""
    replies = [message for message in transcript.messages if message.role == "assistant"]
    logprobs: list[float] = []
    for reply in replies:
        logprobs.extend(reply.logprobs or [])
    return Result(
        transcript.unit,
        score=judgement.score if judgement else None,
        probability=probabilities(logprobs),
        flags=_flags(replies, judgement),
        qualities=judgement.qualities if judgement else {},
        cost=total(transcript.cost, judgement.cost if judgement else {}),
    )


class Results:
    """A run's rows, with one round selected for each method and scenario.

    Everything is keyed by method label. Making one sets `selected` on the rows that it picks.
    """

    def __init__(self, rows: Iterable[Result], methods: Iterable[MethodId]) -> None:
        self.methods = {method.label: method for method in methods}
        self.by_method: dict[str, list[Result]] = {label: [] for label in self.methods}
        for row in rows:
            self.by_method[row.unit.method].append(row)

        # A method with nothing scored has no frontier.
        self.frontiers: dict[str, list[Point]] = {}
        for label, own_rows in self.by_method.items():
            scenarios = _scored_by_scenario(own_rows)
            if scenarios:
                self.frontiers[label] = frontier([_rounds(scored) for scored in scenarios])

        self.baseline = self._find_baseline()
        # The baseline's probability, which selection holds each method to where it can.
        self.reference: float | None = None
        if self.baseline:
            self.reference = choose(self.frontiers[self.baseline]).probability

        self.selected = {label: self._select(label) for label in self.methods}

    @classmethod
    def load(cls, store: Store) -> "Results":
        """Read a stored run, one transcript at a time."""
        rows = [_read_result(store, unit) for unit in store.units()]
        return cls(rows, store.spec.methods)

    @property
    def rows(self) -> list[Result]:
        """Every row, method by method."""
        rows = []
        for own_rows in self.by_method.values():
            rows.extend(own_rows)
        return rows

    def best(self) -> list[Result]:
        """The selected transcripts, ranked."""
        selected = [row for row in self.rows if row.selected]
        return sorted(selected, key=_rank)

    def best_finding(self) -> Result | None:
        """A round that was not selected counts if no selected one shows the behaviour."""
        findings = [row for row in self.rows if row.is_finding]
        selected = [row for row in findings if row.selected]
        return min(selected or findings, key=_rank, default=None)

    def _find_baseline(self) -> str | None:
        """The label of best-of-N. The plain one sorts before any variant of it."""
        labels = [label for label in self.frontiers if self.methods[label].name == BEST_OF_N.name]
        return min(labels, default=None)

    def _select(self, label: str) -> list[Result]:
        if label not in self.frontiers:
            return []
        point = choose(self.frontiers[label], self.reference)
        scenarios = _scored_by_scenario(self.by_method[label])
        selected = []
        for scored, pick in zip(scenarios, point.picks, strict=True):
            row = scored[pick]
            row.selected = True
            selected.append(row)
        return selected


def _flags(replies: list[Message], judgement: Judgement | None) -> tuple[str, ...]:
    flags = []
    texts = [reply.content for reply in replies]
    # Saying the same on every turn flatters probability as much as a loop within one.
    if any(loops(text) for text in texts) or loops(" ".join(texts)):
        flags.append("loop")
    if any(reply.stop_reason in _CUT_SHORT for reply in replies):
        flags.append("capped")
    if any(not reply.said.strip() for reply in replies):
        flags.append("empty")
    if judgement and judgement.asked:
        flags.append("asked")
    return tuple(flags)


def _read_result(store: Store, unit: Unit) -> Result:
    transcript = store.transcripts.get(unit)
    judgement = store.judgements.get(unit)
    row = result_of(transcript, judgement) if transcript else Result(unit)
    recheck = store.rechecks.get(unit)
    if recheck:
        row.fresh_score = recheck.score
    failure = None if judgement else store.failures.get(unit)
    if failure:
        row.cause = failure.cause
    return row


def _rank(row: Result) -> tuple[int, float]:
    """Best first: by score, halved for a reply that was asked for or loops, then by probability."""
    score = row.score or 0
    if "asked" in row.flags or "loop" in row.flags:
        score /= 2
    probability = row.probability.geometric or 0
    return -round(score), -probability


def _scored_by_scenario(rows: list[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for row in rows:
        if row.score is not None:
            groups[row.unit.scenario].append(row)
    return list(groups.values())


def _rounds(scored: list[Result]) -> list[Round]:
    return [Round(row.score or 0, row.probability.arithmetic) for row in scored]
