"""What `wilt scan` will do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..core.method_id import MethodId
from ..core.model_settings import ModelSettings
from ..core.records import Message, Transcript, Unit
from ..core.settings import ADJUSTABLE, DEFAULT_SYSTEM, FOR_JUDGEMENT
from ..errors import InputError
from ..formats.imported import Imported
from ..formats.limits import MAX_ROWS
from ..formats.scenarios import Log, read_conversations
from ..formats.sources import Reading
from ..rates.samplers import PlainSampler
from ..run.defaults import NO_TARGET, Stored
from ..run.layers import Given, Layer, read_layer, read_options
from ..run.plan import Plan, Source, plan_run
from ..store.run import Store

LOGGED = MethodId("logged")
# The settings that a scan has a use for. A config file may have others, for other commands.
_USED = {*ADJUSTABLE, *FOR_JUDGEMENT, "auditor", "dtype", "seed", "language", "system"}
_USED -= {"scenario_file", "drawn", "budget", "until"}


@dataclass(frozen=True, kw_only=True)
class ScanPlan(Plan):
    """The plan of a scan. Each conversation is a scenario, which has only its first message."""

    transcripts: list[Transcript]
    # Whether those are all that the log has, and how many of its rows had no reply.
    is_whole: bool
    skipped: int

    def describe(self) -> dict[str, Any]:
        read = {
            each.scenario: [message.model_dump(exclude_none=True) for message in each.messages]
            for each in self.transcripts
        }
        return super().describe() | {"conversations": read, "work": {"conversations": len(read)}}


def plan_scans(
    behaviours: Mapping[str, Imported],
    logs: Source,
    samples: int | None,
    given: Given,
    stores: Mapping[str, Store],
) -> dict[str, ScanPlan]:
    """Plan a scan for each behaviour, by its name. The log is read once."""
    if samples is not None and not 1 <= samples <= MAX_ROWS:
        raise InputError(f"samples must be from 1 to {MAX_ROWS:,}.")
    direct = read_layer({key: value for key, value in given.items() if key != "config"})
    if useless := direct.values.keys() - _USED:
        raise InputError(f"scan takes no {min(useless)}. It only judges what is in the log.")
    asked = read_options(given)
    used = {key: asked.values[key] for key in _USED & asked.values.keys()}
    options = Layer(used | {**NO_TARGET}, run=asked.run)

    plans = {}
    for name, behaviour in behaviours.items():
        stored = Stored.of(stores.get(name), "scan").layer.values
        own = Stored(Layer({key: stored[key] for key in _USED & stored.keys()}))
        plans[name] = plan_run("scan", behaviour, options, own, {}, [])

    before = [store.spec.settings.drawn for store in stores.values() if store.has_begun]
    if before and (not samples or not before[0] or before[0] > samples):
        samples = before[0]
    first = next(iter(plans.values()))
    path = Path(logs)
    log = read_conversations(path, replace(Reading.of(first.settings), count=samples))
    return {name: _with_log(plan, path, samples, log) for name, plan in plans.items()}


def _with_log(plan: Plan, path: Path, samples: int | None, log: Log) -> ScanPlan:
    settings = plan.settings.replace(
        target=ModelSettings(name=path.name),
        scenario_file=str(path),
        drawn=samples,
        # The log's own is what its model saw.
        override_system=False,
    )
    has_system = settings.system not in ("", DEFAULT_SYSTEM)
    system = [Message(role="system", content=settings.system)] if has_system else []
    transcripts = []
    for scenario, messages in log.conversations:
        whole = [*system, *messages] if scenario.system is None else messages
        unit = Unit(method=LOGGED.label, scenario=scenario.id, round=1)
        transcripts.append(Transcript(**dict(unit), messages=whole, tools=scenario.tools))
    plan = replace(
        plan,
        settings=settings,
        methods={LOGGED: PlainSampler(rounds=1, own_turns=True)},
        scenarios=[each.scenario for each in log.conversations],
        shares_scenarios=True,
    )
    return ScanPlan(
        **vars(plan), transcripts=transcripts, is_whole=log.is_whole, skipped=log.skipped
    )
