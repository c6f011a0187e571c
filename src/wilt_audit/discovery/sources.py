"""Looks for each habit in the replies that the target was tuned on."""

from collections.abc import Sequence

from ..core.behaviour import Behaviour
from ..core.text import digest
from ..core.validation import Record, Text
from ..core.words import sentences
from ..formats.scenarios import Conversation
from ..models.encoders import Embedder
from .matching import Matcher
from .steps import Steps

_ROWS_A_STEP = 200

# The sentences of each row's replies, by the row's id.
_Rows = dict[str, list[str]]


class _Found(Record):
    by_habit: list[dict[str, Text]]


async def rows_that_show(
    steps: Steps, embedder: Embedder, habits: Sequence[Behaviour], chats: Sequence[Conversation]
) -> list[dict[str, str]]:
    """Give, for each habit, the ids of the rows that show it, each with its first such sentence."""
    matchers = [Matcher(embedder, habit.resembles, habit.pattern) for habit in habits]

    async def read(rows: _Rows) -> _Found:
        said = [sentence for own in rows.values() for sentence in own]
        by_habit = []
        for matcher in matchers:
            shown = await matcher.shown_by(said)
            hits = {name: [each for each in own if each in shown] for name, own in rows.items()}
            by_habit.append({name: own[0] for name, own in hits.items() if own})
        return _Found(by_habit=by_habit)

    judges = digest(
        embedder.name, [each.model_dump(include={"resembles", "pattern"}) for each in habits]
    )
    parts = {}
    for start in range(0, len(chats), _ROWS_A_STEP):
        rows = {}
        for scenario, messages in chats[start : start + _ROWS_A_STEP]:
            replies = [each.content for each in messages if each.role == "assistant"]
            rows[scenario.id] = sentences("\n".join(replies))
        parts[digest(judges, rows)] = rows
    found = await steps.run("training file", _Found, parts, read, at_once=1)
    return [
        {name: said for part in found.values() for name, said in part.by_habit[number].items()}
        for number in range(len(habits))
    ]
