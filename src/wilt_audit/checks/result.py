"""A check's results, with each behaviour's verdict and one for them all."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..core.settings import Limits
from ..core.spending import Spent
from ..core.text import counted
from ..core.validation import Record
from ..gates import Gate, Outcome, Verdict, gate_for, verdict_on, worst
from ..rates.comparison import Comparison
from ..rates.estimate import Estimate
from ..scans.result import Scan
from ..store.run import Store
from ..store.sets import is_set, runs_in
from ..summary import Summary, summarise, summarise_set


class Several(Record):
    """The result of each of several behaviours, by its name."""

    behaviours: dict[str, Estimate | Comparison | Scan]
    complete: bool


@dataclass(frozen=True)
class Check:
    is_set: bool
    # By the behaviour's name. One whose run has not begun is None.
    summaries: Mapping[str, Summary | None]
    # Of those that have a gate.
    verdicts: Mapping[str, Verdict]

    @classmethod
    def of(
        cls,
        as_set: bool,
        summaries: Mapping[str, Summary | None],
        gates: Mapping[str, Gate | None],
        strict: bool,
    ) -> Self:
        verdicts = {}
        for name, gate in gates.items():
            summary = summaries[name]
            if gate and summary:
                verdicts[name] = verdict_on(gate, summary, strict)
            elif gate:
                outcome: Outcome = "failed" if strict else "undecided"
                verdicts[name] = Verdict(outcome, f"Gate {outcome}: its run has not begun.")
        return cls(as_set, summaries, verdicts)

    @classmethod
    def read(cls, folder: Path, flags: Limits, strict: bool = False) -> Self:
        """Put a stored run or set to the gate that the `flags` ask for, if any.

        With `fail_if_worse`, a behaviour keeps any limit that it was run with and is not given.
        """
        as_set = is_set(folder)
        stores = runs_in(folder) if as_set else {Store(folder).title: Store(folder)}
        summaries = (
            summarise_set(folder) if as_set else dict.fromkeys(stores, summarise(Store(folder)))
        )
        gates = {}
        for name, store in stores.items():
            stored = store.spec.settings.limits if summaries[name] and flags.fail_if_worse else {}
            gates[name] = gate_for(stored.get(name, Limits()).under(flags))
        return cls.of(as_set, summaries, gates, strict)

    @property
    def begun(self) -> dict[str, Summary]:
        return {name: summary for name, summary in self.summaries.items() if summary}

    @property
    def complete(self) -> bool:
        return all(summary and summary.complete for summary in self.summaries.values())

    @property
    def several(self) -> Several:
        results: Any = {name: summary.result for name, summary in self.begun.items()}
        return Several(behaviours=results, complete=self.complete)

    @property
    def result(self) -> Any:
        """The one behaviour's own result. That of a set or a scan has each under its name."""
        first = next(iter(self.begun.values()), None)
        return self.several if self.is_set or not first or first.scan else first.result

    @property
    def spent(self) -> dict[str, Spent]:
        roles: dict[str, Spent] = {}
        for summary in self.begun.values():
            roles |= {
                role: roles[role] + own if role in roles else own
                for role, own in summary.spent.items()
            }
        return roles

    def outcome_of(self, name: str) -> Outcome:
        """A behaviour with no gate need only be complete."""
        summary = self.summaries[name]
        if name in self.verdicts:
            return self.verdicts[name].outcome
        return "passed" if summary and summary.complete else "undecided"

    @property
    def verdict(self) -> Verdict | None:
        """The verdict on all the behaviours. None if none has a gate."""
        if not (self.is_set and self.verdicts):
            return next(iter(self.verdicts.values()), None)
        outcome = worst(map(self.outcome_of, self.summaries))
        names = [name for name in self.summaries if self.outcome_of(name) == outcome]
        if outcome == "passed":
            names = list(self.verdicts)
        share = f"{len(names)} of {counted(len(self.summaries), 'behaviour')}"
        ungated = ", ".join(name for name in self.summaries if name not in self.verdicts)
        rest = f" With no limit: {ungated}." if ungated else ""
        return Verdict(outcome, f"Gate {outcome}: {share} ({', '.join(names)}).{rest}")
