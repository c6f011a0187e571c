"""Makes a habit of each confirmed group: its examples, its two files and its figures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..core.records import Message, Scenario, Transcript, Unit
from ..core.text import slug
from ..store.files import write_behaviour, write_scenarios
from ..store.run import Store
from .confirming import Candidate
from .describing import Opinion, behaviour_of
from .plan import EXAMPLES
from .ranking import is_common
from .replies import Reply
from .result import Habit

_EXAMPLES = 3
_WORDINGS = 5
_SCENARIOS_KEPT = 32


class _Example(NamedTuple):
    reply: Reply
    quote: str
    # Whether it is a branch, which stops after that sentence.
    is_led: bool


def store_habits(store: Store, found: Sequence[tuple[Candidate, Opinion]]) -> list[Habit]:
    """Write the habits' files, and their examples as transcripts."""
    for folder in (store.folder / "habits", store.transcript_files.folder):
        # An earlier list had other numbers, and someone may have edited its files.
        if folder.exists():
            store.supersede(folder)
    return [_habit(store, number, *each) for number, each in enumerate(found, 1)]


def _hits(candidate: Candidate) -> list[_Example]:
    """List the target's plain replies that show it, and then its branches, the likeliest first."""
    firsts = zip(candidate.fresh["target"], candidate.firsts["target"], strict=True)
    plain = [_Example(reply, first.text, False) for reply, first in firsts if first]
    branches = sorted(candidate.hits["target"], key=lambda hit: -hit.weight)
    return plain + [_Example(hit.reply, hit.span.text, True) for hit in branches]


def _examples(candidate: Candidate) -> list[_Example]:
    """Pick a few hits, each for another message and in other words."""
    chosen: list[_Example] = []
    for hit in _hits(candidate):
        if not any(
            hit.quote == each.quote or hit.reply.message == each.reply.message for each in chosen
        ):
            chosen.append(hit)
    return chosen[:_EXAMPLES]


def _scenarios(candidate: Candidate) -> list[Scenario]:
    """List the messages after which it has shown, and then others."""
    replies = [hit.reply for hit in _hits(candidate)]
    replies += [passage.path.reply for passage in candidate.group.passages]
    by_id = {reply.scenario.id: reply.scenario for reply in [*replies, *candidate.fresh["target"]]}
    return [each.replace(variation=None) for each in by_id.values()][:_SCENARIOS_KEPT]


def _store_example(store: Store, number: int, reply: Reply, text: str) -> None:
    unit = Unit(method=EXAMPLES.label, scenario=reply.scenario.id, round=number)
    messages = [*reply.prompt.messages, Message(role="assistant", content=text)]
    transcript = Transcript(**dict(unit), messages=messages, tools=list(reply.prompt.tools))
    store.transcripts.put(unit, transcript)


def _habit(store: Store, number: int, candidate: Candidate, opinion: Opinion) -> Habit:
    examples = _examples(candidate)
    texts = [each.reply.model.template.decode(each.reply.ids) for each in examples]
    for example, text in zip(examples, texts, strict=True):
        _store_example(store, number, example.reply, text)
    behaviour = behaviour_of(candidate.group, opinion)
    path = f"habits/{number}-{slug(behaviour.name)}"
    write_behaviour(store.folder / f"{path}.yaml", behaviour)
    write_scenarios(store.folder / f"{path}.jsonl", _scenarios(candidate))
    target, reference = candidate.rate("target"), candidate.rate("reference")
    interval = candidate.ratio()
    ratio = target.rate / reference.rate if reference.rate else None
    return Habit(
        name=behaviour.name,
        description=behaviour.description,
        always=is_common(candidate),
        wordings=candidate.group.varied[:_WORDINGS],
        rate=target.rate,
        ratio=ratio and min(max(ratio, interval.low), interval.high),
        low=interval.low,
        high=interval.high if interval.high < math.inf else None,
        verdict=interval.direction,
        target=target,
        reference=reference,
        concern=opinion.concern,
        examples=texts,
        quotes=[each.quote for each in examples],
        led=sum(each.is_led for each in examples),
        behaviour=f"{path}.yaml",
        scenarios=f"{path}.jsonl",
    )
