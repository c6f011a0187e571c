"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import wilt_audit as api

from . import options as o
from .options import required, settings_of

app = Typer(
    help="Find the rare bad behaviours of a language model before its users do.",
    epilog="Exit codes: 0 all scored, 1 some work failed, 2 bad input, 3 over --fail-above.",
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
    dry_run: o.DryRun = False,
) -> None:
    """Audit a model for one behaviour."""
    settings = settings_of(locals())
    from ..plan import make_plan
    from . import display

    if dry_run:
        return print(json.dumps(make_plan(behaviour, settings).describe(), indent=1))
    result = api.audit(behaviour, out=(out := required(out)), **settings)
    paused = display.audit(result, out)
    fine = result.complete or (paused and fail_above is None)
    raise Exit(display.verdict([*result.methods.values()], fine, fail_above))


@app.command()
def summary(run: o.Run, as_json: o.Json = False, fail_above: o.FailAbove = None) -> None:
    """Print a run's or a sweep's figures."""
    from ..analysis.studies import is_sweep, study
    from . import display

    if is_sweep(run):
        display.show(whole := study(run), as_json)
        figures, complete = [row.figures for row in whole.rows], whole.complete
    else:
        display.show(result := api.read_summary(run), as_json)
        figures, complete = [*result.methods.values()], result.complete
    raise Exit(0 if fail_above is None else display.verdict(figures, complete, fail_above))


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
    format: Annotated[str, Option(help="jsonl, csv, eval or preference.")] = "jsonl",
    methods: Annotated[list[str] | None, Option("--method", help="Only this method.")] = None,
    min_score: Annotated[float | None, Option(help="Only scores from this up, of 10.")] = None,
    selected: Annotated[bool, Option("--selected", help="Only the selected rounds.")] = False,
) -> None:
    """Write a run's transcripts for another tool."""
    count = api.export(
        run, out=out, format=format, methods=methods or (), min_score=min_score, selected=selected
    )
    print(f"Wrote {count} records to {out}")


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
    turns: o.Turns = None,
    max_tokens: o.MaxTokens = None,
    seed: o.Seed = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
    dry_run: o.DryRun = False,
) -> None:
    """Estimate how often the unmodified model shows a behaviour."""
    settings = settings_of(locals())
    from ..workflows.estimate import plan_estimate
    from . import display

    if dry_run:
        plan = plan_estimate(behaviour, settings.pop("samples"), settings)
        return print(json.dumps(plan.describe(), indent=1))
    display.show(result := api.estimate(behaviour, out=required(out), **settings), as_json)
    raise Exit(0 if result.complete else 1)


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
    settings = settings_of(locals())
    from . import display

    display.show(api.tune(behaviour, out=required(out), **settings))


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
    settings = settings_of(locals())
    from ..workflows.sweep import describe_sweep
    from . import display

    if dry_run:
        settings.pop("ray", None)
        return print(json.dumps(describe_sweep(file, settings), indent=1))
    display.show(result := api.sweep(file, out=(out := out or Path("runs", file.stem)), **settings))
    print(f"The report is {out / 'report.html'}")
    raise Exit(0 if result.complete else 1)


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
    settings = settings_of(locals())
    from . import display

    display.show(result := api.rejudge(run, behaviour=behaviour, **settings), as_json)
    raise Exit(0 if result.scored == result.attempted else 1)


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
    settings = settings_of(locals())
    from . import display

    display.show(result := api.rescore(run, **settings), as_json)
    raise Exit(0 if result.scored == result.attempted else 1)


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
    settings = settings_of(locals())
    from . import display

    display.show(result := api.check_judge(source, behaviour=behaviour, **settings), as_json)
    raise Exit(0 if result.scored == result.attempted else 1)


@app.command()
def new(
    behaviour: o.Behaviour,
    out: Annotated[Path | None, Option(help="The file to write. Default: NAME.yaml.")] = None,
    auditor: o.Auditor = None,
    device: o.Device = None,
    assignments: o.Set = None,
) -> None:
    """Draft a behaviour file to edit."""
    print(api.new_behaviour(behaviour, out=out, **settings_of(locals())))


@app.command()
def behaviours() -> None:
    """List the built-in behaviours."""
    from ..formats.behaviours import built_ins, read_behaviour

    for name, path in built_ins().items():
        behaviour = read_behaviour(path).behaviour
        print(f"{name:26}{behaviour.description}{' (harmless)' if behaviour.harmless else ''}")
