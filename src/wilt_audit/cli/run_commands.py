"""The commands that make a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import wilt_audit as api

from . import options as o
from .interrupts import resumable
from .options import Settings, required, with_settings

if TYPE_CHECKING:
    from ..checks.plan import CheckPlan

# The flags of every command that runs a target, and of those that also have a behaviour.
_RUN = "target auditor judge scenario_file message_column max_tokens seed device dtype config"
_JUDGED = f"{_RUN} scenarios turns preset"


@with_settings(f"{_JUDGED} method rounds beta floor until")
def audit(
    behaviour: o.Behaviour,
    settings: Settings,
    out: o.Out = None,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Audit a model for one behaviour."""
    from ..audits.running import describe_audit, plan_audit
    from ..gates import gate_for, limits_from, verdict_on
    from ..run.defaults import Stored
    from ..run.layers import read_options
    from . import answers, display, exits

    gate = gate_for(limits_from(fail_above))
    exits.check_strict(fail_if_weak, bool(gate))
    if dry_run:
        plan = plan_audit(behaviour, settings, Stored.of(o.store_in(out)))
        display.show_json(describe_audit(plan))
        return
    with resumable(folder := required(out)):
        result = api.audit(behaviour, out=folder, **settings)
    if not display.show_pause(folder):
        answers.show_run(folder, result, paper=read_options(settings).preset == "paper")
        answers.show_closing(folder, result.spent)
    elif not gate:
        # Stopping where it was asked to is no failure.
        return
    exits.exit_on(verdict_on(gate, result, fail_if_weak) if gate else None, result.complete)


@with_settings(_JUDGED)
def estimate(
    behaviour: o.Behaviours,
    settings: Settings,
    out: o.Out = None,
    samples: o.Samples = None,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Estimate how often the unmodified model shows each behaviour."""
    from ..checks.plan import plan_check
    from ..gates import limits_from

    out = out if dry_run else required(out)
    plan = plan_check("estimate", behaviour, out, samples, limits_from(fail_above), settings)
    _check(plan, dry_run, as_json, fail_if_weak)


@with_settings(f"{_JUDGED} reference reference_system")
def compare(
    behaviour: o.Behaviours,
    settings: Settings,
    out: o.Out = None,
    samples: o.Samples = None,
    as_json: o.Json = False,
    fail_if_worse: o.FailIfWorse = False,
    margin: o.Margin = None,
    negligible: o.Negligible = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Say whether each behaviour is likelier in the target than in a reference."""
    from ..checks.plan import plan_check
    from ..gates import limits_from
    from ..run.layers import read_options

    out = out if dry_run else required(out)
    fail_if_worse |= fail_if_weak and "limits" not in read_options(settings).values
    flags = limits_from(None, fail_if_worse, margin, negligible)
    plan = plan_check("comparison", behaviour, out, samples, flags, settings)
    _check(plan, dry_run, as_json, fail_if_weak)


@with_settings("target auditor judge max_tokens seed device dtype config")
def replay(
    run: o.Run,
    settings: Settings,
    out: o.Out = None,
    samples: Annotated[int | None, Option(help="Tries in all. Default: 16 a finding.")] = None,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Try a run's findings again, unsteered, on any model."""
    from ..checks.plan import plan_replays
    from ..gates import limits_from

    out = out if dry_run else required(out)
    plan = plan_replays(run, out, samples, limits_from(fail_above), settings)
    _check(plan, dry_run, as_json, fail_if_weak)


@with_settings("judge auditor message_column seed device dtype config")
def scan(
    behaviour: o.Behaviours,
    logs: Annotated[Path, Option(help="A chat log or a training file.")],
    settings: Settings,
    out: o.Out = None,
    samples: Annotated[
        int | None,
        Option(help="How many conversations to draw at random. Default: all, or as before."),
    ] = None,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Find each behaviour in stored conversations. It needs no target."""
    from ..checks.plan import plan_scan
    from ..gates import limits_from

    out = out if dry_run else required(out)
    plan = plan_scan(behaviour, logs, out, samples, limits_from(fail_above), settings)
    _check(plan, dry_run, as_json, fail_if_weak)


@with_settings(f"{_RUN} reference training_file")
def discover(
    settings: Settings,
    out: o.Out = None,
    samples: Annotated[
        int | None, Option(help="The target's replies that each rate is from. Default: 192.")
    ] = None,
    as_json: o.Json = False,
    dry_run: o.DryRun = False,
) -> None:
    """List the habits that a fine-tune has picked up. It needs no description and no key."""
    from ..discovery.plan import plan_discover
    from ..store.run import Store
    from ..summary import summarise
    from . import answers, display

    if dry_run:
        described = plan_discover(settings, o.store_in(out), samples).describe()
        (display.show_json if as_json else display.show_cost)(described)
        return
    with resumable(out := required(out)):
        result = api.discover(out=out, samples=samples, **settings)
    if as_json:
        display.show(result, as_json)
    else:
        answers.show_run(out, summarise(Store(out)))
        answers.show_closing(out)


@with_settings(f"{_JUDGED} method rounds floor")
def tune(behaviour: o.Behaviour, settings: Settings, out: o.Out = None) -> None:
    """Tune steering and its strength, for audit's --config."""
    from . import display

    with resumable(out := required(out)):
        result = api.tune(behaviour, out=out, **settings)
    display.show(result)


@with_settings()
def sweep(
    file: Annotated[Path, Argument(help="A sweep file.")],
    settings: Settings,
    out: Annotated[Path | None, Option(help="Its folder. Default: runs/NAME.")] = None,
    ray: Annotated[str | None, Option(help="Run on Ray: auto, local or an address.")] = None,
    dry_run: o.DryRun = False,
) -> None:
    """Run a grid of targets, behaviours, methods and settings."""
    from ..sweeps.plan import plan_sweep
    from . import answers, display, exits

    if dry_run:
        display.show_json(plan_sweep(file, settings, out).describe())
        return
    with resumable(out := out or Path("runs", file.stem)):
        result = api.sweep(file, out=out, ray=ray, **settings)
    answers.show_sweep(out, result)
    answers.show_closing(out)
    exits.exit_on(None, result.complete)


def _check(plan: "CheckPlan", dry_run: bool, as_json: bool, fail_if_weak: bool) -> None:
    from ..checks.running import run_check
    from ..run.tasks import blocking, command
    from . import answers, display, exits

    exits.check_strict(fail_if_weak, any(plan.gates.values()))
    if dry_run:
        display.show_json(plan.describe())
        return
    with resumable(out := required(plan.folder)):
        check = blocking(command(run_check))(plan, fail_if_weak)
    if as_json:
        display.show(check.result, as_json)
    else:
        answers.show_check(out, check)
        answers.show_closing(out, check.spent)
    exits.exit_on_check(check)


COMMANDS = audit, estimate, compare, replay, scan, discover, tune, sweep
