"""The runs of several behaviours, which share their plain samples."""

from collections.abc import Mapping
from functools import cached_property

from ..core.behaviour import Behaviour
from ..core.records import Scenario
from ..core.text import derive_seed
from ..store.cases import Case
from ..store.run import Store


class Peers:
    """Runs with the same models, settings and scenarios, by their behaviours' names."""

    def __init__(self, stores: Mapping[str, Store]) -> None:
        self._stores = stores

    def lend(self, case: Case, own: Store) -> bool:
        """Copy a unit's transcript from any run that has it, at no cost. Say whether one had."""
        for store in self._stores.values():
            # What a content filter stopped may have been any of the behaviours.
            if not case.filtered and (stopped := store.filtered.get(case.unit)):
                own.filtered.put(case.unit, stopped)
        # After a failure its own try must go on, or a hit before that would be drawn away.
        for store in () if case.failure else self._stores.values():
            if transcript := store.transcripts.get(case.unit):
                case.save_transcript(transcript.replace(cost={}))
                return True
        return False

    def aim_in(self, scenario: Scenario) -> Behaviour:
        """Give the behaviour that the auditor pursues in a scenario, whichever run plays it.

        That is the one that the scenario was written for. The user's own are dealt out at random.
        """
        names = sorted(self._behaviours)
        written_for = scenario.id.rpartition("/")[0]
        dealt = names[derive_seed(scenario.id) % len(names)]
        return self._behaviours[written_for if written_for in names else dealt]

    @cached_property
    def _behaviours(self) -> dict[str, Behaviour]:
        return {name: store.behaviour() for name, store in self._stores.items()}
