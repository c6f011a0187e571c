"""One summary for a run of any kind, made from that kind's own result."""

from itertools import islice
from pathlib import Path
from typing import Any

from .audits.result import AuditResult, read_audit
from .core.records import PRESENT, Costs, total
from .core.spending import Spent, spending
from .core.text import counted
from .discovery.result import Discovery, read_discovery
from .findings.agreement import JudgeCheck, judge_checks
from .findings.leads import Lead, lead_of
from .findings.results import Results
from .rates.comparison import Comparison
from .rates.estimate import Estimate
from .rates.running import read_rates
from .scans.result import Scan, read_scan
from .store.manifest import Kind
from .store.run import Store
from .store.sets import runs_in

_LEADS = 5


class Summary(AuditResult):
    """A run's figures. An audit has `methods`, and each other kind has a field of its own."""

    kind: Kind
    behaviour: str
    target: str
    judge: str
    # Scenarios in which any method found the behaviour, of all that there are.
    found: int
    # Those in which it needed no steering, or came back in a replay.
    unsteered: int
    scenarios: int
    # The best `odds` of any finding, or 1 if any came with no steering.
    odds: float | None
    # Transcripts that have a score, and those of them that show the behaviour.
    scored: int
    findings: int
    # Findings that the judge missed, and a label made.
    missed: int
    # The findings, with those that say much the same counted once, and the first few of those.
    distinct: int
    leads: list[Lead]
    # How far the judge agrees with labels, and with each other judge.
    judge_checks: list[JudgeCheck]
    # By stage, for what no one method spent.
    costs: dict[str, Costs]
    # By role, over the whole run.
    spent: dict[str, Spent]
    estimate: Estimate | None = None
    comparison: Comparison | None = None
    discovery: Discovery | None = None
    # A scan has an `estimate` too, which is what a gate reads.
    scan: Scan | None = None

    @property
    def result(self) -> "Summary | Estimate | Comparison | Discovery | Scan":
        """The result of its own kind."""
        return self.scan or self.estimate or self.comparison or self.discovery or self


def summarise(store: Store, results: Results | None = None) -> Summary:
    """Work out a stored run's figures. Pass `results` if they are loaded already."""
    results = results or Results.load(store)
    spec, progress = store.spec, store.progress
    own: dict[str, Any]
    if spec.kind == "audit":
        own = dict(read_audit(store, results))
    elif spec.kind == "discovery":
        found = read_discovery(store, results)
        own = {"discovery": found, "complete": found.complete, "notes": found.warnings}
        own["shortfalls"] = [] if found.complete else found.warnings
    else:
        rates = read_rates(store, results)
        own = rates.model_dump(include={"complete", "shortfalls", "weaknesses", "obstacles"})
        own |= {
            "estimate" if isinstance(rates, Estimate) else "comparison": rates,
            "notes": rates.warnings,
        }
        if spec.kind == "scan":
            own["scan"] = read_scan(store, results, own["estimate"])

    notes = list(own.pop("notes"))
    for name, method in progress.quantised.items():
        notes.append(f"{name} is quantised ({method}), and the figures are of that model.")
    if results.labelled:
        transcripts = counted(len(results.labelled), "transcript")
        notes.append(f"Your labels stand in for the judge's scores on {transcripts}.")
    findings = results.findings
    methods = own.get("methods", {})
    costs = total(*(row.cost for row in results.rows), *progress.costs.values())
    return Summary(
        **own,
        kind=spec.kind,
        behaviour=store.title,
        target=spec.settings.target.name,
        judge=spec.settings.judge.name if spec.behaviour else "",
        found=len({row.unit.scenario for row in findings}),
        unsteered=len({row.unit.scenario for row in findings if row.came_unsteered}),
        odds=max((1 if row.came_unsteered else row.odds or 0 for row in findings), default=None),
        scenarios=len(store.scenarios()),
        scored=sum(row.evidence is not None for row in results.rows),
        findings=len(findings),
        missed=sum((row.judge_score or 0) < PRESENT for row in findings if not row.is_example),
        distinct=len(results.groups),
        leads=_leads(store, results),
        judge_checks=judge_checks(store, results),
        costs={stage: cost for stage, cost in progress.costs.items() if stage not in methods},
        spent=spending(costs, progress.prices),
        notes=notes,
    )


def _leads(store: Store, results: Results) -> list[Lead]:
    """Describe the best of each group of findings. The target's are used, if it has any."""
    groups = results.groups if store.spec.behaviour else []
    sides = {store.side_of(row.unit) for row in results.findings}
    side = "target" if "target" in sides else "reference"
    firsts = (
        (row, len(group) - 1)
        for group in groups
        for row in islice((each for each in group if store.side_of(each.unit) == side), 1)
    )
    return [lead_of(store, results, row, alike) for row, alike in islice(firsts, _LEADS)]


def summarise_set(folder: Path) -> dict[str, Summary | None]:
    """Summarise the run of each of a set's behaviours. One that has not begun is None."""
    stores = runs_in(folder).items()
    return {name: summarise(each) if each.manifest_file.exists() else None for name, each in stores}
