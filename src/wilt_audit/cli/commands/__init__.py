"""The commands. Each imports what it needs when it runs, so that --help is quick."""

from typer import Typer

from . import describing, reading, reviewing, running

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

app.command()(running.audit)
app.command()(running.estimate)
app.command()(running.compare)
app.command()(running.discover)
app.command()(running.tune)
app.command()(running.sweep)
app.command()(reading.summary)
app.command()(reading.report)
app.command()(reading.export)
app.command()(reviewing.rejudge)
app.command()(reviewing.rescore)
app.command()(reviewing.check_judge)
app.command()(reviewing.label)
app.command()(reviewing.choose)
app.command()(describing.new)
app.command()(describing.behaviours)
