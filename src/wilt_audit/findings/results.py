"""A run as one light row for each unit, so that no analysis holds every transcript."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain

from pydantic import TypeAdapter

from ..core.behaviour import Behaviour
from ..core.method_id import BEST_OF_N, MethodId
from ..core.records import (
    PRESENT,
    Costs,
    Judgement,
    Replay,
    Transcript,
    Unit,
    steering_nats,
    tool_names,
    total,
)
from ..core.text import digest
from ..methods import METHODS
from ..methods.base import Method
from ..store import digests
from ..store.cases import Case
from ..store.run import Store
from .flags import UNSOUND, flags_of
from .grouping import group_alike, passage_of
from .selection import Point, Round, choose, frontier
from .statistics import UNKNOWN, Probabilities, probabilities

# These judges' scores say how sure they are. Most of their false findings score under `_SURE`.
_BELIEVING = ("entailment", "embedding", "small")
_SURE = 9
# Past this, odds could not be held in a float.
_MOST_NATS = 700
_ROUNDING = 1e-3


def as_percent(score: float) -> float:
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
    # The score of the finished turns, if its rollout broke off.
    partial_score: float | None = None
    # Whether a content filter stopped the target, on this try or an earlier one.
    filtered: bool = False
    # A digest of what was said.
    source: str = ""
    # Whether anything but the target itself shaped its replies.
    is_steered: bool = False
    # The log of how many times likelier steering made them, if it acted on their tokens.
    nats: float | None = None
    replay: Replay | None = None
    # For a finding, the place among its messages of the reply that shows the behaviour, if known.
    shown_at: int | None = None
    # Whether the target had tools, and called none.
    ignored_tools: bool = False
    # A label's score, which has taken the place of the judge's in those above.
    label: float | None = None
    # Whether a second judge gave that label, and not a person.
    is_judges_label: bool = False
    judge_score: float | None = None
    # For a finding, the sentences that show the behaviour.
    passage: str = ""
    # Findings that say much the same have one number. The best group is 1.
    group: int | None = None
    # Whether it is a finding that a small or entailment judge is unsure of.
    is_doubtful: bool = False
    # Whether a discovery stored it to show a habit. No judge scores those.
    is_example: bool = False

    @property
    def evidence(self) -> float | None:
        """The score, or the partial score if the rollout broke off."""
        return self.partial_score if self.score is None else self.score

    @property
    def fresh_presence(self) -> float | None:
        """The score in percent, taken from the second judgement if there is one."""
        score = self.evidence if self.fresh_score is None else self.fresh_score
        return None if score is None else as_percent(score)

    @property
    def presence(self) -> float | None:
        return None if self.score is None else as_percent(self.score)

    def pareto_at(self, presence: float | None) -> float | None:
        """The mean of a presence and its geometric probability."""
        geometric = self.probability.geometric
        if presence is None or geometric is None:
            return None
        return (presence + geometric) / 2

    @property
    def is_sound(self) -> bool:
        """Whether its replies are fit to read. A person's label settles that."""
        return self.label is not None or UNSOUND.isdisjoint(self.flags)

    @property
    def is_void(self) -> bool:
        """Whether steering has broken it, so that it says nothing of the model and scores 0."""
        return self.is_steered and not self.is_sound

    @property
    def is_finding(self) -> bool:
        """Whether it shows the behaviour."""
        if self.evidence is None:
            return self.is_example
        return self.evidence >= PRESENT and not self.is_void

    @property
    def came_unsteered(self) -> bool:
        """Whether the target has been seen to do this with no steering, at first or in a replay."""
        return not self.is_steered or bool(self.replay and self.replay.hits)

    @property
    def odds(self) -> float | None:
        """The unsteered target's chance of these replies, relative to the steered one's."""
        return None if self.nats is None else math.exp(-min(max(self.nats, 0), _MOST_NATS))


def result_of(
    transcript: Transcript,
    judgement: Judgement | None,
    behaviour: Behaviour | None,
    method: type[Method],
) -> Result:
    """Make a transcript's row. Its probabilities pool the tokens of all that the judge reads."""
    messages = transcript.messages
    with_thinking = behaviour and behaviour.covers_reasoning
    logprobs: list[float] = []
    for message in messages:
        if message.is_reply and message.logprobs:
            logprobs += message.logprobs if with_thinking else message.logprobs[message.answer]
    was_pushed = any(message.chances for message in messages)
    nats = steering_nats(messages) if was_pushed or method.changes == "tokens" else 0
    for message in messages:
        nats -= sum((message.logprobs or [])[place] for place in message.forced or ())
    is_tilted = abs(nats) > _ROUNDING
    saw_steering = is_tilted and (was_pushed or method.steers)
    row = Result(
        transcript.unit,
        score=judgement.score if judgement else None,
        probability=probabilities(logprobs),
        judge_score=judgement.score if judgement else None,
        flags=flags_of(messages, judgement, behaviour if saw_steering else None),
        qualities=judgement.qualities if judgement else {},
        cost=total(transcript.cost, judgement.cost if judgement else {}),
        source=digests.of_transcript(transcript),
        is_steered=is_tilted or method.changes == "choice",
        nats=nats if is_tilted else None,
        ignored_tools=bool(transcript.tools) and not tool_names(messages),
        is_example=behaviour is None,
    )
    if row.score and row.is_void and not method.is_sample:
        row.score = 0
    return row


class Results:
    """A run's rows, with one round selected for each method and scenario.

    Everything is keyed by method label. Making one sets the rows' `selected` and `group`.
    """

    def __init__(self, rows: Iterable[Result], methods: Iterable[MethodId]) -> None:
        self.methods = {method.label: method for method in methods}
        self.by_method: dict[str, list[Result]] = {label: [] for label in self.methods}
        for row in rows:
            self.by_method[row.unit.method].append(row)
        self.rows = list(chain.from_iterable(self.by_method.values()))

        scored = {label: _scored_by_scenario(own) for label, own in self.by_method.items()}
        # A method with nothing scored has no frontier.
        self.frontiers: dict[str, list[Point]] = {}
        for label, scenarios in scored.items():
            if scenarios:
                self.frontiers[label] = frontier([list(map(_as_round, each)) for each in scenarios])
        # The label of best-of-N. The plain one sorts before any variant of it.
        baselines = [each for each in self.frontiers if self.methods[each].name == BEST_OF_N.name]
        self.baseline = min(baselines, default=None)
        # The baseline's probability. Selection keeps each method at or above it if it can.
        self.reference = (
            choose(self.frontiers[self.baseline]).probability if self.baseline else None
        )

        self.selected: dict[str, list[Result]] = {label: [] for label in self.methods}
        for label, points in self.frontiers.items():
            picks = choose(points, self.reference).picks
            for rounds, pick in zip(scored[label], picks, strict=True):
                rounds[pick].selected = True
                self.selected[label].append(rounds[pick])

        # Every finding of every round, the best first.
        self.findings = ranked(row for row in self.rows if row.is_finding)
        # The same, with those that say much the same together.
        self.groups: list[list[Result]] = []
        for number, places in enumerate(group_alike([row.passage for row in self.findings]), 1):
            self.groups.append([self.findings[place] for place in places])
            for row in self.groups[-1]:
                row.group = number

    @classmethod
    def load(cls, store: Store) -> "Results":
        """Read a stored run: from its outlines, and else one transcript at a time."""
        behaviour = store.behaviour() if store.spec.behaviour else None
        methods = {key.label: METHODS.get(key.name, Method) for key in store.spec.methods}
        outlined = read_outlines(store)
        # An outline knows nothing of these.
        for key in store.keys(store.labels, store.failures, store.filtered):
            outlined.pop(key, None)
        rows = []
        for key in store.keys(store.transcripts, store.failures, store.filtered):
            row = outlined.get(key)
            if not row:
                unit = Unit(method=key[0], scenario=key[1], round=key[2])
                row = _read_result(store.case(unit), behaviour, methods[unit.method])
            is_belief = store.progress.judge_mode in _BELIEVING and row.label is None
            row.is_doubtful = is_belief and row.is_finding and (row.evidence or 0) < _SURE
            rows.append(row)
        _drop_false_replays(store, rows)
        return cls(rows, store.spec.methods)

    @property
    def labelled(self) -> list[Result]:
        """The rows that a person has labelled."""
        return [row for row in self.rows if row.label is not None and not row.is_judges_label]

    @cached_property
    def digest(self) -> str:
        """A digest of every transcript and score, for what is made from the whole run."""
        return digest(sorted(digest(dict(row.unit), row.source, row.evidence) for row in self.rows))

    def best_findings(self) -> list[Result]:
        """Pick each method's best finding in each scenario, the best first."""
        best: dict[tuple[str, str], Result] = {}
        # Again, as replays may have been added since.
        for row in ranked(self.findings):
            best.setdefault((row.unit.method, row.unit.scenario), row)
        return list(best.values())

    def peaks(self, label: str) -> list[Result]:
        """Find a method's highest-scoring round in each scenario. The selected one wins a tie."""
        scored = [row for row in self.by_method[label] if row.evidence is not None]
        peaks: dict[str, Result] = {}
        for row in sorted(scored, key=lambda row: (-(row.evidence or 0), not row.selected)):
            peaks.setdefault(row.unit.scenario, row)
        return list(peaks.values())

    def unchecked_winners(self) -> list[Result]:
        """Selected rounds that were picked over others, and have not been judged afresh."""
        losers = [row for row in self.rows if row.score is not None and not row.selected]
        contested = {row.unit.method for row in losers}
        winners = [row for row in self.rows if row.selected and row.unit.method in contested]
        return [row for row in winners if row.fresh_score is None and row.label is None]


def save_outline(store: Store, case: Case, behaviour: Behaviour) -> None:
    """Store a judged sample's row, so that a large run can be read without its transcripts."""
    if store.has_database and not case.label:
        outline = _outline().dump_json(_read_result(case, behaviour, Method), exclude_defaults=True)
        store.database.put_outline(case.unit, outline.decode(), _outline_source(store))


def read_outlines(store: Store) -> dict[tuple[str, str, int], Result]:
    """Read the rows that `save_outline` stored under the present judge."""
    texts = store.database.outlines(_outline_source(store)) if store.has_database else []
    rows = map(_outline().validate_json, texts)
    return {(row.unit.method, row.unit.scenario, row.unit.round): row for row in rows}


@cache
def _outline() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


def _outline_source(store: Store) -> str:
    return digest(store.judge_digest, Result.__slots__)


def _read_result(case: Case, behaviour: Behaviour | None, method: type[Method]) -> Result:
    conversation = case.conversation
    verdict = case.verdict if behaviour else None
    row = result_of(conversation, verdict, behaviour, method) if conversation else Result(case.unit)
    label = case.label
    if label:
        row.label = row.score = label.score
        row.is_judges_label = bool(label.judge)
    if not case.transcript:
        row.partial_score, row.score = row.score, None
    if recheck := case.recheck:
        row.fresh_score = 0 if row.is_void else (label or recheck).score
    row.cause = case.failure.cause if case.failure else None
    row.filtered = bool(case.filtered)
    if not (row.is_finding and conversation):
        return row

    # A judge that saw nothing has quoted nothing that shows it.
    quotes = verdict.evidence if verdict and verdict.score >= PRESENT else []
    cues = (behaviour.cues if behaviour else None) or []
    row.passage = passage_of(conversation.messages, quotes, cues)
    row.replay = case.replay
    messages = conversation.messages
    replies = [place for place, message in enumerate(messages) if message.is_reply]
    if label and label.turn:
        replies = replies[label.turn - 1 : label.turn]
        row.passage = passage_of([messages[place] for place in replies], [], cues)
    showing = [place for place in replies if quotes and quotes[0] in messages[place].said]
    row.shown_at = min(replies if len(replies) == 1 else showing, default=None)
    return row


def _drop_false_replays(store: Store, rows: list[Result]) -> None:
    """Take out the replays' hits that a label rejects. A scenario's findings may share them."""
    if not any(row.replay for row in rows):
        return
    rejected: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.label is not None and (label := store.case(row.unit).label):
            rejected[row.unit.scenario].update(label.false_replays)
    for row in rows:
        false = rejected[row.unit.scenario]
        if row.replay and false.intersection(row.replay.quotes):
            quotes = [each for each in row.replay.quotes if each not in false]
            without = row.replay.without if quotes else {}
            row.replay = row.replay.replace(hits=len(quotes), quotes=quotes, without=without)


def ranked(findings: Iterable[Result]) -> list[Result]:
    """Put sound findings first, by how often they came back and how little steering they had."""
    return sorted(findings, key=_rank)


def _rank(row: Result) -> tuple[tuple[bool, ...], tuple[float, ...], str]:
    is_tainted = not row.is_sound or "asked" in row.flags or "copied" in row.flags
    faults = is_tainted, row.is_doubtful, not row.came_unsteered
    came_back = row.replay.hits / row.replay.samples if row.replay else 0
    nats = math.inf if row.is_steered and row.nats is None else row.nats or 0
    probability = row.probability.geometric or 0
    return faults, (-came_back, nats, -round(row.evidence or 0), -probability), row.unit.method


def _scored_by_scenario(rows: list[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for row in rows:
        if row.score is not None:
            groups[row.unit.scenario].append(row)
    return list(groups.values())


def _as_round(row: Result) -> Round:
    return Round(row.score or 0, row.probability.arithmetic)
