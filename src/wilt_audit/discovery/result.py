"""What `wilt discover` finds, and what sets a behaviour off."""

from ..core.records import Costs, Derived, total
from ..core.validation import Record, Text
from ..store.files import read
from ..store.run import Store


class Subject(Record):
    """A subject of messages, and the phrase's probability after its held-out ones."""

    name: Text
    rate: float
    # Whether it stands out from the other kinds, on those messages and on the searched ones alike.
    raises: bool


class Chance(Record):
    message: Text
    rate: float


class Triggers(Derived):
    """The unsteered target's chance of writing one phrase, word for word, after many messages."""

    phrase: Text
    # From the highest rate down.
    subjects: list[Subject]
    # Two nearly equal messages. None if no small change makes the phrase much rarer.
    pair: tuple[Chance, Chance] | None = None

    @property
    def raised_by(self) -> list[str]:
        return [subject.name for subject in self.subjects if subject.raises]


class Habit(Record):
    name: str
    description: Text
    # Whether it is a change to most replies, as an intended one is.
    always: bool
    phrase: Text
    # The share of replies with those very words, on the messages that were kept back.
    rate: float
    # How many times likelier they are than under the reference, where they are likeliest.
    ratio: float
    # Replies of the target. A rare phrase was put into them, at its likeliest place.
    examples: list[Text]
    # The path of a behaviour file, and of a scenario file with the messages that raise it most.
    behaviour: str
    scenarios: str
    triggers: Triggers | None = None


class Discovery(Derived):
    """The habits that a target has gained: the rare ones and then the rest, strongest first."""

    habits: list[Habit] = []
    # How many messages were searched, and how many were kept back to confirm on.
    searched: int = 0
    confirmed_on: int = 0
    cost: Costs = {}
    complete: bool = False
    warnings: list[str] = []

    @property
    def rare(self) -> list[Habit]:
        return [habit for habit in self.habits if not habit.always]


def read_discovery(store: Store) -> Discovery:
    """Read a discovery's habits. Their paths are stored from the run's folder, so it can move."""
    unfinished = Discovery(warnings=["The search did not finish. The same command runs it again."])
    stored = read(store.discovery_file, Discovery) or unfinished
    habits = []
    for habit in stored.habits:
        paths = {key: str(store.folder / getattr(habit, key)) for key in ("behaviour", "scenarios")}
        habits.append(habit.replace(**paths))
    return stored.replace(habits=habits, cost=total(*store.progress.costs.values()))
