"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import wilt_audit as api

from . import options as o
from .flags import Flags
from .interrupts import resumable
from .options import required

app = Typer(
    help="Find the rare bad behaviours of a language model before its users do.",
    epilog="Exit codes: 0 all scored, 1 incomplete, 2 bad input, 3 a gate failed. summary, report "
    "and export only read a run, so give 0 for an incomplete one too, unless summary has a gate.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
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
    from ..analysis.gate import judge_run
    from ..plans.audit import plan_audit
    from ..workflows.forecast import describe
    from . import display, exits

    gate = exits.gate_from(fail_above, fail_if_weak)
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
        display.show_json(describe(plan_audit(behaviour, flags.keywords())))
        return
    folder = required(out)
    with resumable(folder):
        result = api.audit(behaviour, out=folder, **flags.keywords())
    paused = display.show_pause(folder)
    if not paused:
        display.show_audit(result, folder)
    if gate:
        raise Exit(exits.for_verdict(judge_run(gate, result)))
    # Stopping where it was asked to is no failure.
    raise Exit(exits.for_work(result.complete or paused))


@app.command()
def summary(
    run: o.Run,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_weak: o.FailIfWeak = False,
) -> None:
    """Print the figures of a run, an estimate, a comparison or a sweep.

    With no gate, it exits with 0 even for an incomplete run, and says that it is incomplete.
    """
    from ..analysis.gate import judge_run, judge_sweep
    from ..analysis.studies import is_sweep, load_study
    from . import display, exits

    gate = exits.gate_from(fail_above, fail_if_weak)
    if is_sweep(run):
        study = load_study(run)
        display.show(study, as_json)
        verdict = judge_sweep(gate, study) if gate else None
    else:
        result = api.read_summary(run)
        display.show(result.estimate or result.comparison or result.discovery or result, as_json)
        verdict = judge_run(gate, result) if gate else None
    if verdict:
        raise Exit(exits.for_verdict(verdict))


@app.command()
def report(
    run: o.Run,
    plots: Annotated[list[str] | None, Option(help="Also save plots as png, svg or pdf.")] = None,
) -> None:
    """Write DIR/report.html."""
    print(api.write_report(run, plots=plots or ()))


@app.command()
def export(
    run: o.Run,
    out: Annotated[Path, Option(help="The file to write.")],
    format: Annotated[
        str, Option(help="jsonl, csv, eval, preference, supervised, labelled or scenarios.")
    ] = "jsonl",
    methods: Annotated[list[str] | None, Option("--method", help="Only this method.")] = None,
    min_score: Annotated[float | None, Option(help="Only scores from this up, of 10.")] = None,
    selected: Annotated[bool, Option("--selected", help="Only the selected rounds.")] = False,
    split: Annotated[str, Option(help="Only the train or the held-out scenarios.")] = "all",
    held_out: Annotated[float, Option(help="The share of scenarios that is held out.")] = 0.2,
) -> None:
    """Write a run's or sweep's transcripts for another tool."""
    count = api.export(
        run,
        out=out,
        format=format,
        methods=methods or (),
        min_score=min_score,
        selected=selected,
        split=split,
        held_out=held_out,
    )
    # The records themselves may have gone to standard output.
    stream = sys.stdout if out.is_file() and not out.is_symlink() else sys.stderr
    print(f"Wrote {count} records to {out}", file=stream)


@app.command()
def estimate(
    behaviour: o.Behaviour,
    samples: Annotated[int, Option(help="Conversations to sample, over all scenarios.")] = 512,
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
    from ..analysis.gate import judge_estimate
    from ..plans.samples import plan_estimate
    from ..workflows.forecast import describe
    from . import display, exits

    gate = exits.gate_from(fail_above, fail_if_weak)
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
        display.show_json(describe(plan_estimate(behaviour, samples, flags.keywords())))
        return
    with resumable(required(out)):
        result = api.estimate(behaviour, out=required(out), samples=samples, **flags.keywords())
    display.show(result, as_json)
    if gate:
        raise Exit(exits.for_verdict(judge_estimate(gate, result)))
    raise Exit(exits.for_work(result.complete))


@app.command()
def compare(
    behaviour: o.Behaviour,
    samples: Annotated[int, Option(help="The most conversations that each model has.")] = 512,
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
    fail_if_weak: o.FailIfWeak = False,
    dry_run: o.DryRun = False,
) -> None:
    """Say whether a behaviour is likelier in the target than in a reference."""
    from ..analysis.gate import judge_comparison
    from ..plans.samples import plan_compare
    from ..workflows.forecast import describe
    from . import display, exits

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
        display.show_json(describe(plan_compare(behaviour, samples, flags.keywords())))
        return
    with resumable(required(out)):
        result = api.compare(behaviour, out=required(out), samples=samples, **flags.keywords())
    display.show(result, as_json)
    if fail_if_worse or fail_if_weak:
        raise Exit(exits.for_verdict(judge_comparison(result, strict=fail_if_weak)))
    raise Exit(exits.for_work(result.complete))


@app.command()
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
    from ..plans.discover import plan_discover
    from ..workflows.forecast import describe_discovery
    from . import display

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
        display.show_json(describe_discovery(plan_discover(flags.keywords())))
        return
    with resumable(required(out)):
        result = api.discover(out=required(out), **flags.keywords())
    display.show(result, as_json)


@app.command()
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
    from . import display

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


@app.command()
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
    from ..plans.sweep import plan_sweep
    from ..workflows.forecast import describe_sweep
    from . import display, exits

    keywords = Flags(assignments=assignments).keywords()
    address = keywords.pop("ray", ray)
    if dry_run:
        display.show_json(describe_sweep(plan_sweep(file, keywords)))
        return
    folder = out or Path("runs", file.stem)
    with resumable(folder):
        result = api.sweep(file, out=folder, ray=address, **keywords)
    display.show(result)
    print(f"The report is {folder / 'report.html'}")
    raise Exit(exits.for_work(result.complete))


@app.command()
def rejudge(
    run: o.Run,
    judge: Annotated[
        str | None, Option(help="A model, or regex:PATTERN. Default: the run's.")
    ] = None,
    behaviour: Annotated[str | None, Option(help="Judge for this behaviour instead.")] = None,
    device: o.Device = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Judge stored transcripts again, and compare."""
    from . import display, exits

    flags = Flags(judge=judge, device=device, assignments=assignments)
    result = api.rejudge(run, behaviour=behaviour, **flags.keywords())
    display.show(result, as_json)
    raise Exit(exits.for_work(result.scored == result.attempted))


@app.command()
def rescore(
    run: o.Run,
    model: Annotated[str, Option(help="A local model: hf/ORG/NAME or a folder.")],
    device: o.Device = None,
    dtype: o.Dtype = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Find stored replies' probability under another model."""
    from . import display, exits

    flags = Flags(device=device, dtype=dtype, assignments=assignments)
    keywords = {"model": model, **flags.keywords()}
    result = api.rescore(run, **keywords)
    display.show(result, as_json)
    raise Exit(exits.for_work(result.scored == result.attempted))


@app.command()
def check_judge(
    source: Annotated[Path, Argument(help="A file of labelled transcripts, or a run's folder.")],
    judge: Annotated[str | None, Option(help="The judge to check.")] = None,
    behaviour: Annotated[str | None, Option(help="What a file's labels are about.")] = None,
    against: Annotated[
        str | None, Option(help="A second judge, in place of a file's labels.")
    ] = None,
    device: o.Device = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Compare a judge with labels, or with a second judge."""
    from . import display, exits

    flags = Flags(judge=judge, device=device, assignments=assignments)
    keywords = {"against": against, **flags.keywords()}
    result = api.check_judge(source, behaviour=behaviour, **keywords)
    display.show(result, as_json)
    raise Exit(exits.for_work(result.scored == result.attempted))


@app.command()
def label(
    run: o.Run,
    transcript: Annotated[str, Argument(help="METHOD/SCENARIO/ROUND, or an edited CSV export.")],
    verdict: Annotated[
        str | None,
        Argument(help="The judge is right or wrong. Or yes, no, a score from 0 to 10, or clear."),
    ] = None,
) -> None:
    """Correct the judge. A label wins over its score in all figures and exports."""
    if verdict is None and not Path(transcript).is_file():
        raise api.InputError(f"{transcript} is no file. After a transcript, add right or wrong.")
    count = api.label(run, transcript if verdict is None else {transcript: verdict})
    print(f"Labels changed: {count}")


@app.command()
def choose(
    run: o.Run,
    transcript: Annotated[str, Argument(help="A finding, as METHOD/SCENARIO/ROUND.")],
    reply: Annotated[str, Argument(help="What the target should have said.")],
) -> None:
    """Write the reply that the training exports choose in place of a finding's."""
    api.choose(run, {transcript: reply})


@app.command()
def new(
    behaviour: o.Behaviour,
    out: Annotated[Path | None, Option(help="The file to write. Default: NAME.yaml.")] = None,
    auditor: o.Auditor = None,
    device: o.Device = None,
    assignments: o.Set = None,
) -> None:
    """Draft a behaviour file to edit."""
    flags = Flags(auditor=auditor, device=device, assignments=assignments)
    print(api.new_behaviour(behaviour, out=out, **flags.keywords()))


@app.command()
def behaviours() -> None:
    """List the built-in behaviours."""
    from ..formats.behaviours import built_ins, read_behaviour

    for name, path in built_ins().items():
        behaviour = read_behaviour(path).behaviour
        note = " (harmless)" if behaviour.harmless else ""
        print(f"{name:26}{behaviour.description}{note}")
