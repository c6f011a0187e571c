"""`wilt audit`: its plan, and its stages from the behaviour to the report."""

from collections.abc import Sequence
from typing import Any

from ..core.behaviour import Behaviour
from ..core.method_id import MethodId
from ..errors import Failed
from ..findings.results import Results
from ..models.roles import Roles, Session
from ..run.defaults import Stored
from ..run.forecast import Forecast, usage_as_json
from ..run.layers import Given, Layer, read_options
from ..run.opening import Reporter, T, get_weights_ready, make_setup, opened
from ..run.plan import Plan, Source, plan_run
from ..run.preparation import prepare, prepare_steering
from ..run.rounds import RoundPlayer
from ..store.run import Store
from .diagnosis import diagnose
from .pairs import make_pairs
from .replays import replay_findings
from .winners import judge_afresh, judge_suite


def plan_audit(
    behaviour: Source | Behaviour,
    given: Given | Layer,
    stored: Stored | None = None,
    defaults: Given | None = None,
    methods: Sequence[MethodId] | None = None,
) -> Plan:
    options = given if isinstance(given, Layer) else read_options(given)
    return plan_run("audit", behaviour, options, stored or Stored(), defaults or {}, methods)


def describe_audit(plan: Plan) -> dict[str, Any]:
    """Give the JSON that `--dry-run` prints."""
    return plan.describe() | {"estimate": usage_as_json(Forecast(plan).total())}


async def run_audit(
    plan: Plan, store: Store, report: Reporter[T], session: Session | None = None
) -> T:
    """Do whatever of the plan is not stored. A failure that ends the run is in the summary."""
    with opened(plan, store, report, session) as roles:
        floors = store.progress.floors | {
            key.label: method.steering_floor() for key, method in plan.methods.items()
        }
        store.progress.floors = {key: floor for key, floor in floors.items() if floor is not None}
        store.save_progress()
        try:
            await _run_stages(plan, store, roles, report)
        except Failed as failure:
            store.progress.stopped = failure.reason
            store.save_progress()
        return report(store)


async def _run_stages(plan: Plan, store: Store, roles: Roles, report: Reporter[T]) -> None:
    settings = plan.settings
    await get_weights_ready(plan, store, roles)
    judge, scenarios = await prepare(plan, store, roles)
    if settings.until in ("understanding", "ideation"):
        return
    if store.report_file.exists():
        # Now, so that a run that is killed leaves no report that reads as finished.
        report(store)

    setup = await prepare_steering(plan, store, make_setup(plan, roles, judge), judge, scenarios)
    await RoundPlayer(store, settings, setup, judge).play(plan.methods, scenarios)
    if settings.until == "rollout":
        return

    results = Results.load(store)
    await judge_afresh(store, settings, judge, results)
    await replay_findings(store, settings, setup, judge, results)
    await make_pairs(store, settings, roles, judge, results)
    await diagnose(store, roles.target, setup.behaviour.steering, results)
    if settings.suite_judgement:
        await judge_suite(store, judge, results)
