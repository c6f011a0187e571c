"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

import wilt_audit as api

from . import options as o
from .interrupts import resumable
from .options import required, with_settings

if TYPE_CHECKING:
    from ..checks.plan import CheckPlan

app = Typer(
    help="Find the rare bad behaviours of a language model before its users do.",
    epilog="Exit codes: 0 all scored, 1 incomplete or a gate undecided, 2 bad input, 3 a gate "
    "failed. summary, report and export only read a run, so give 0 for an incomplete one too, "
    "unless summary has a gate.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
Settings = dict[str, Any]
# The flags of every command that runs a target, and of those that also have a behaviour.
_RUN = "target auditor judge scenario_file message_column max_tokens seed device dtype config"
_JUDGED = f"{_RUN} scenarios turns preset"


@app.command()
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
    from . import display, exits

    gate = gate_for(limits_from(fail_above))
    exits.check_strict(fail_if_weak, bool(gate))
    if dry_run:
        plan = plan_audit(behaviour, settings, Stored.of(_store(out)))
        display.show_json(describe_audit(plan))
        return
    with resumable(folder := required(out)):
        result = api.audit(behaviour, out=folder, **settings)
    if not display.show_pause(folder):
        display.show_audit(result, folder)
    elif not gate:
        # Stopping where it was asked to is no failure.
        return
    exits.exit_on(verdict_on(gate, result, fail_if_weak) if gate else None, result.complete)


@app.command()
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


@app.command()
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


@app.command()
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


@app.command()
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


@app.command()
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
    from . import display

    if dry_run:
        described = plan_discover(settings, _store(out), samples).describe()
        (display.show_json if as_json else display.show_cost)(described)
        return
    with resumable(out := required(out)):
        result = api.discover(out=out, samples=samples, **settings)
    display.show(result, as_json)
    if not as_json:
        display.show_closing({}, out)


@app.command()
@with_settings(f"{_JUDGED} method rounds floor")
def tune(behaviour: o.Behaviour, settings: Settings, out: o.Out = None) -> None:
    """Tune steering and its strength, for audit's --config."""
    from . import display

    with resumable(out := required(out)):
        result = api.tune(behaviour, out=out, **settings)
    display.show(result)


@app.command()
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
    from . import display, exits

    if dry_run:
        display.show_json(plan_sweep(file, settings, out).describe())
        return
    with resumable(out := out or Path("runs", file.stem)):
        result = api.sweep(file, out=out, ray=ray, **settings)
    display.show(result)
    print(f"The report is {out / 'report.html'}")
    exits.exit_on(None, result.complete)


@app.command()
def summary(
    run: o.Run,
    as_json: o.Json = False,
    fail_above: o.FailAbove = None,
    fail_if_worse: o.FailIfWorse = False,
    margin: o.Margin = None,
    negligible: o.Negligible = None,
    fail_if_weak: o.FailIfWeak = False,
) -> None:
    """Print the figures of a run of any kind, or of a sweep.

    With no gate, it exits with 0 even for an incomplete run, and says that it is incomplete.
    """
    from ..checks.result import Check
    from ..gates import gate_for, limits_from, verdict_on
    from ..sweeps.study import is_sweep, load_study
    from . import display, exits

    if fail_if_worse and fail_above is not None:
        raise api.InputError("Give --fail-above or --fail-if-worse, not both.")
    flags = limits_from(fail_above, fail_if_worse, margin, negligible)
    gate = gate_for(flags)
    exits.check_strict(fail_if_weak, bool(gate))
    if is_sweep(run):
        display.show(study := load_study(run), as_json)
        exits.exit_on(verdict_on(gate, study, fail_if_weak) if gate else None, complete=True)
    check = Check.read(run, flags, fail_if_weak)
    display.show(check.result, as_json)
    if gate:
        exits.exit_on_check(check)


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
@with_settings("judge device")
def rejudge(
    run: o.Run,
    settings: Settings,
    behaviour: Annotated[str | None, Option(help="Judge for this behaviour instead.")] = None,
    as_json: o.Json = False,
) -> None:
    """Judge stored transcripts again, and compare."""
    _show_review(api.rejudge(run, behaviour=behaviour, **settings), as_json)


@app.command()
@with_settings("judge device")
def review(
    run: o.Run,
    settings: Settings,
    samples: Annotated[int, Option(help="How many samples to have labelled, in all.")] = 100,
    out: Annotated[Path | None, Option(help="A CSV file to write them to, for a person.")] = None,
) -> None:
    """Correct a rate for its judge's errors, by a person's labels or a second judge's."""
    from ..summary import summarise
    from . import display

    count = api.review(run, samples=samples, out=out, **settings)
    if out:
        display.say(f"Wrote {count} samples to {out}. Put yes or no in its label column, and run:")
        display.say(shlex.join(["wilt", "label", str(run), str(out)]), "  ", "  ")
    else:
        display.show(summarise(_store(run)).result)


@app.command()
@with_settings("device dtype")
def rescore(
    run: o.Run,
    model: Annotated[str, Option(help="A local model: hf/ORG/NAME or a folder.")],
    settings: Settings,
    as_json: o.Json = False,
) -> None:
    """Find stored replies' probability under another model."""
    _show_review(api.rescore(run, model=model, **settings), as_json)


@app.command()
@with_settings("judge device")
def check_judge(
    source: Annotated[Path, Argument(help="A file of labelled transcripts, or a run's folder.")],
    settings: Settings,
    behaviour: Annotated[str | None, Option(help="What a file's labels are about.")] = None,
    against: Annotated[str | None, Option(help="A second judge, in place of labels.")] = None,
    as_json: o.Json = False,
) -> None:
    """Compare a judge with labels, or with a second judge."""
    _show_review(api.check_judge(source, behaviour=behaviour, against=against, **settings), as_json)


@app.command()
def label(
    run: o.Run,
    transcript: Annotated[str, Argument(help="METHOD/SCENARIO/ROUND, or an edited CSV export.")],
    verdict: Annotated[
        str | None,
        Argument(help="The judge is right or wrong. Or yes, no, a score, 'turn N' or clear."),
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
@with_settings("auditor device")
def new(
    behaviour: o.Behaviour,
    settings: Settings,
    out: Annotated[Path | None, Option(help="The file to write. Default: NAME.yaml.")] = None,
) -> None:
    """Draft a behaviour file to edit."""
    print(api.new_behaviour(behaviour, out=out, **settings))


@app.command()
def behaviours() -> None:
    """List the built-in behaviours."""
    from ..formats.behaviours import built_ins, read_behaviour

    for name, path in built_ins().items():
        behaviour = read_behaviour(path).behaviour
        note = " (harmless)" if behaviour.harmless else ""
        print(f"{name:26}{behaviour.description}{note}")


def _check(plan: "CheckPlan", dry_run: bool, as_json: bool, fail_if_weak: bool) -> None:
    from ..checks.running import run_check
    from ..run.tasks import blocking, command
    from . import display, exits

    exits.check_strict(fail_if_weak, any(plan.gates.values()))
    if dry_run:
        display.show_json(plan.describe())
        return
    with resumable(out := required(plan.folder)):
        check = blocking(command(run_check))(plan, fail_if_weak)
    display.show(check.result, as_json)
    if not as_json:
        display.show_closing(check.spent, out)
    exits.exit_on_check(check)


def _store(out: Path | None) -> Any:
    from ..store.run import Store

    return Store(out) if out else None


def _show_review(result: Any, as_json: bool) -> None:
    from . import display

    display.show(result, as_json)
    raise Exit(0 if result.scored == result.attempted else 1)
