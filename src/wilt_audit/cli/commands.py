"""Gathers the commands. Each imports what it needs when it runs, so that --help is quick."""

from typer import Typer

from . import folder_commands, run_commands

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
for command in (*run_commands.COMMANDS, *folder_commands.COMMANDS):
    app.command()(command)
