"""What `wilt discover` finds."""

from pydantic import model_validator

from ..core.records import Costs, Derived, total
from ..core.validation import Record, Text
from ..findings.results import Results
from ..rates.comparison import Direction
from ..rates.weighted import Rate
from ..store.files import read
from ..store.migration import upgraded_discovery
from ..store.run import Store


class Habit(Record):
    name: str
    description: Text
    # Whether it shows in most replies, as an intended change does.
    always: bool
    # Some of the ways in which the target puts it, the most typical first.
    wordings: list[Text]
    # The share of the target's replies to fresh messages that show it.
    rate: float
    # That rate over the reference's, with its 95% interval. None where it is unbounded.
    ratio: float | None = None
    low: float = 0
    high: float | None = None
    verdict: Direction = "more"
    # Each model's rate in full. A format 2 discovery has neither.
    target: Rate | None = None
    reference: Rate | None = None
    # How much a capable auditor thinks that the model's owner would mind, from 0 to 10.
    concern: float | None = None
    # Whole replies of the target, and the words in each that show it.
    examples: list[Text]
    quotes: list[Text]
    # In so many of the last examples, we wrote the first of those words, and stopped after them.
    led: int
    # The path of a behaviour file, and of a scenario file with the messages that raise it most.
    behaviour: str
    scenarios: str
    # By id, the training rows that show it, each with its sentence. None with no training file.
    rows: dict[str, Text] | None = None
    # What else a format 2 discovery measured.
    notes: list[Text] = []
    # The examples' transcripts, as `wilt label` takes them, and those that were labelled wrong.
    transcripts: list[str] = []
    wrong: list[str] = []

    def quote_in(self, reply: str) -> str:
        """Give the words that show it in one of its examples."""
        return next((quote for quote in self.quotes if quote and quote in reply), reply)

    @property
    def is_dismissed(self) -> bool:
        """Whether someone has labelled every one of its examples wrong."""
        return bool(self.wrong) and self.wrong == self.transcripts


class Discovery(Derived):
    """The habits that a target has gained. Those that show in most replies come last."""

    habits: list[Habit] = []
    # How many messages were searched, and how many others the rates are from.
    searched: int = 0
    confirmed_on: int = 0
    # How many rows of the training file were read.
    training_rows: int | None = None
    cost: Costs = {}
    complete: bool = False
    warnings: list[str] = []

    _upgraded = model_validator(mode="before")(upgraded_discovery)

    @property
    def rare(self) -> list[Habit]:
        """The habits that are not in most replies, less those that labels have dismissed."""
        return [habit for habit in self.habits if not (habit.always or habit.is_dismissed)]


def stored_discovery(store: Store) -> Discovery | None:
    """Read `discovery.json`, whose paths are from the run's folder so that it can move."""
    return read(store.discovery_file, Discovery)


def read_discovery(store: Store, results: Results) -> Discovery:
    unfinished = Discovery(warnings=["The search did not finish. The same command goes on."])
    stored = stored_discovery(store) or unfinished
    habits = []
    for number, habit in enumerate(stored.habits, 1):
        paths = {key: str(store.folder / getattr(habit, key)) for key in ("behaviour", "scenarios")}
        rows = [row for row in results.rows if row.unit.round == number]
        wrong = [row.unit.name for row in rows if not row.is_finding]
        names = [row.unit.name for row in rows]
        habits.append(habit.replace(**paths, transcripts=names, wrong=wrong))
    return stored.replace(habits=habits, cost=total(*store.progress.costs.values()))
