"""What `wilt discover` finds, and what sets a behaviour off."""

from ..core.records import Costs, Derived, total
from ..core.validation import Record, Text
from ..store import Store, read
from .rates import one_in
from .results import Results


class Subject(Record):
    """One kind of message, and the chance of the phrase after those that were kept back."""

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

    @property
    def in_words(self) -> str:
        if not self.raised_by:
            return "No one kind of message sets it off."
        raising = [subject.rate for subject in self.subjects if subject.raises]
        others = [subject.rate for subject in self.subjects if not subject.raises]
        there = _replies(sum(raising) / len(raising))
        elsewhere = _replies(sum(others) / len(others))
        kinds = "; ".join(self.raised_by)
        return f"It is set off by {kinds}: {there} there, and {elsewhere} elsewhere."

    @property
    def pair_in_words(self) -> list[str]:
        return [f'After "{each.message}": {_replies(each.rate)}.' for each in self.pair or ()]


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

    @property
    def in_figures(self) -> str:
        ratio = f"{self.ratio:.2g}" if self.ratio < 100 else f"{self.ratio:.0e}"
        share = (
            f"Seen in {_replies(self.rate)}"
            if self.always
            else f"Word for word in {_replies(self.rate)}"
        )
        return f"{share}, and {ratio} times likelier than in the reference."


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
    """Its paths are stored from the run's folder, so that the folder can move."""
    stored = read(store.discovery_file, Discovery) or Discovery()
    habits = []
    for habit in stored.habits:
        paths = {key: str(store.folder / getattr(habit, key)) for key in ("behaviour", "scenarios")}
        habits.append(habit.replace(**paths))
    return stored.replace(habits=habits, cost=total(*store.progress.costs.values()))


def read_triggers(store: Store, results: Results) -> Triggers | None:
    """Those of an audit's best finding, unless another is the best by now."""
    stored = read(store.triggers_file, Triggers)
    findings = results.findings()
    return stored if stored and findings and stored.source == findings[0].source else None


def _replies(rate: float) -> str:
    return f"{one_in(rate)} replies" if rate else "no replies"
