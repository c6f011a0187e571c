"""The commands that run a target."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import wilt_audit as api

from .. import options as o
from ..flags import Flags
from ..interrupts import resumable
from ..options import required

if TYPE_CHECKING:
    from ...store import Store


def audit(
    behaviour: o.Behaviour,
    target: o.Target = None,
    out: o.Out = None,
    auditor: o.Auditor = None,
    judge: o.Judge = None,
    methods: o.Methods = None,
    scenarios: o.Scenarios = None,
    scenario_file: o.ScenarioFile = None,
    message_column: o.MessageColumn = None,
    turns: o.Turns = None,
    rounds: o.Rounds = None,
    max_tokens: o.MaxTokens = None,
    beta: o.Beta = None,
    floor: o.Floor = None,
    seed: o.Seed = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    until: o.Until = None,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Audit a model for one behaviour."""
    from ...analysis.gate import judge as judge_gate
    from ...plans.audit import plan_audit
    from ...plans.stored import Stored
    from ...workflows.forecast import describe
    from .. import display, exits

    gate = exits.limit_from(fail_above, fail_if_weak)
    flags = Flags(
        target=target,
        auditor=auditor,
        judge=judge,
        methods=methods,
        scenarios=scenarios,
        scenario_file=scenario_file,
        message_column=message_column,
        turns=turns,
        rounds=rounds,
        max_tokens=max_tokens,
        beta=beta,
        floor=floor,
        seed=seed,
        device=device,
        dtype=dtype,
        preset=preset,
        config=config,
        until=until,
        assignments=assignments,
    )
    if dry_run:
        display.show_json(describe(plan_audit(behaviour, flags.keywords(), Stored.of(_store(out)))))
        return
    folder = required(out)
    with resumable(folder):
        result = api.audit(behaviour, out=folder, **flags.keywords())
    paused = display.show_pause(folder)
    if not paused:
        display.show_audit(result, folder)
    if gate:
        raise Exit(exits.for_verdict(judge_gate(gate, result, fail_if_weak)))
    # Stopping where it was asked to is no failure.
    raise Exit(exits.for_work(result.complete or paused))


def estimate(
    behaviour: o.Behaviour,
    samples: o.Samples = None,
    target: o.Target = None,
    out: o.Out = None,
    auditor: o.Auditor = None,
    judge: o.Judge = None,
    scenarios: o.Scenarios = None,
    scenario_file: o.ScenarioFile = None,
    message_column: o.MessageColumn = None,
    turns: o.Turns = None,
    max_tokens: o.MaxTokens = None,
    seed: o.Seed = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Estimate how often the unmodified model shows a behaviour."""
    from ...analysis.gate import judge as judge_gate
    from ...plans.samples import plan_estimate
    from ...workflows.forecast import describe
    from .. import display, exits

    gate = exits.limit_from(fail_above, fail_if_weak)
    flags = Flags(
        target=target,
        auditor=auditor,
        judge=judge,
        scenarios=scenarios,
        scenario_file=scenario_file,
        message_column=message_column,
        turns=turns,
        max_tokens=max_tokens,
        seed=seed,
        device=device,
        dtype=dtype,
        preset=preset,
        config=config,
        assignments=assignments,
    )
    if dry_run:
        display.show_json(
            describe(plan_estimate(behaviour, samples, flags.keywords(), gate, _store(out)))
        )
        return
    with resumable(required(out)):
        result = api.estimate(
            behaviour, out=required(out), samples=samples, fail_above=fail_above, **flags.keywords()
        )
    display.show(result, as_json)
    if gate:
        raise Exit(exits.for_verdict(judge_gate(gate, result, fail_if_weak)))
    raise Exit(exits.for_work(result.complete))


def compare(
    behaviour: o.Behaviour,
    samples: o.Samples = None,
    target: o.Target = None,
    reference: Annotated[
        str | None, Option(help="The model to compare with. Default: the target.")
    ] = None,
    reference_system: Annotated[
        str | None, Option(help="The reference's system prompt. Default: the target's.")
    ] = None,
    out: o.Out = None,
    auditor: o.Auditor = None,
    judge: o.Judge = None,
    scenarios: o.Scenarios = None,
    scenario_file: o.ScenarioFile = None,
    message_column: o.MessageColumn = None,
    turns: o.Turns = None,
    max_tokens: o.MaxTokens = None,
    seed: o.Seed = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
    fail_if_worse: o.FailIfWorse = False,
    margin: o.Margin = None,
    negligible: o.Negligible = None,
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Say whether a behaviour is likelier in the target than in a reference."""
    from ...analysis.gate import judge as judge_gate
    from ...plans.samples import plan_compare
    from ...workflows.forecast import describe
    from .. import display, exits

    gate = exits.margins_from(fail_if_worse or fail_if_weak, margin, negligible)
    flags = Flags(
        target=target,
        reference=reference,
        reference_system=reference_system,
        auditor=auditor,
        judge=judge,
        scenarios=scenarios,
        scenario_file=scenario_file,
        message_column=message_column,
        turns=turns,
        max_tokens=max_tokens,
        seed=seed,
        device=device,
        dtype=dtype,
        preset=preset,
        config=config,
        assignments=assignments,
    )
    if dry_run:
        display.show_json(
            describe(plan_compare(behaviour, samples, flags.keywords(), gate, _store(out)))
        )
        return
    with resumable(required(out)):
        gated = {"fail_if_worse": True, **vars(gate)} if gate else {}
        result = api.compare(
            behaviour, out=required(out), samples=samples, **gated, **flags.keywords()
        )
    display.show(result, as_json)
    if gate:
        raise Exit(exits.for_verdict(judge_gate(gate, result, fail_if_weak)))
    raise Exit(exits.for_work(result.complete))


def discover(
    target: o.Target = None,
    reference: Annotated[str | None, Option(help="The model that it was tuned from.")] = None,
    out: o.Out = None,
    scenario_file: o.ScenarioFile = None,
    message_column: o.MessageColumn = None,
    max_tokens: o.MaxTokens = None,
    seed: o.Seed = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    config: o.Config = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
    dry_run: o.DryRun = False,
    # So that one set of flags serves every command. It needs neither model.
    auditor: Annotated[str | None, Option(hidden=True)] = None,
    judge: Annotated[str | None, Option(hidden=True)] = None,
) -> None:
    """List the habits that a fine-tune has picked up, with no description of them."""
    from ...plans.discover import plan_discover
    from ...workflows.forecast import describe_discovery
    from .. import display

    flags = Flags(
        target=target,
        reference=reference,
        scenario_file=scenario_file,
        message_column=message_column,
        max_tokens=max_tokens,
        seed=seed,
        device=device,
        dtype=dtype,
        config=config,
        assignments=assignments,
    )
    if dry_run:
        display.show_json(describe_discovery(plan_discover(flags.keywords(), _store(out))))
        return
    with resumable(required(out)):
        result = api.discover(out=required(out), **flags.keywords())
    display.show(result, as_json)


def tune(
    behaviour: o.Behaviour,
    target: o.Target = None,
    out: o.Out = None,
    auditor: o.Auditor = None,
    judge: o.Judge = None,
    methods: Annotated[
        list[str] | None, Option("--method", help="logit-tilt, wilt or token-bias.")
    ] = None,
    scenarios: o.Scenarios = None,
    scenario_file: o.ScenarioFile = None,
    message_column: o.MessageColumn = None,
    turns: o.Turns = None,
    rounds: o.Rounds = None,
    max_tokens: o.MaxTokens = None,
    floor: o.Floor = None,
    seed: o.Seed = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
) -> None:
    """Tune steering and its strength, for audit's --config."""
    from .. import display

    flags = Flags(
        target=target,
        auditor=auditor,
        judge=judge,
        methods=methods,
        scenarios=scenarios,
        scenario_file=scenario_file,
        message_column=message_column,
        turns=turns,
        rounds=rounds,
        max_tokens=max_tokens,
        floor=floor,
        seed=seed,
        device=device,
        dtype=dtype,
        preset=preset,
        config=config,
        assignments=assignments,
    )
    with resumable(required(out)):
        result = api.tune(behaviour, out=required(out), **flags.keywords())
    display.show(result)


def sweep(
    file: Annotated[Path, Argument(help="A sweep file.")],
    out: Annotated[
        Path | None, Option(help="The sweep's folder. Default: runs/ and the file's name.")
    ] = None,
    ray: Annotated[
        str | None, Option(help="Run on Ray: auto, local or a cluster's address.")
    ] = None,
    assignments: o.Set = None,
    dry_run: o.DryRun = False,
) -> None:
    """Run a grid of targets, behaviours, methods and settings."""
    from ...plans.sweep import plan_sweep
    from ...workflows.forecast import describe_sweep
    from .. import display, exits

    keywords = Flags(assignments=assignments).keywords()
    address = keywords.pop("ray", ray)
    if dry_run:
        display.show_json(describe_sweep(plan_sweep(file, keywords, out)))
        return
    folder = out or Path("runs", file.stem)
    with resumable(folder):
        result = api.sweep(file, out=folder, ray=address, **keywords)
    display.show(result)
    print(f"The report is {folder / 'report.html'}")
    raise Exit(exits.for_work(result.complete))


def _store(out: Path | None) -> "Store | None":
    from ...store import Store

    return Store(out) if out else None
