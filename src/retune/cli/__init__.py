"""The `retune` command. Each subcommand imports what it needs when it runs, so that the command starts quickly."""

import sys
from typing import Annotated

import typer

from retune import __version__
from retune.cli import analysis, batches, kit, reproduce, verify
from retune.cli.output import errors
from retune.errors import RetuneError
from retune.sweeps.startup import start_quickly

app = typer.Typer(
    help="Reproduce two papers on Atari agents, and find out which hyper-parameters you must tune again.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    reproduce.reproduce,
    batches.sweep,
    batches.status,
    verify.verify,
    analysis.export,
    analysis.advise,
    analysis.thc,
    analysis.sensitivity,
    analysis.compare,
    analysis.site,
    analysis.claims,
    reproduce.fidelity,
    kit.watch,
    kit.parameters,
    kit.init,
):
    app.command()(command)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(kit.lab)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version, and stop.")] = False) -> None:
    if version:
        print(f"retune {__version__}")
        raise typer.Exit


def main() -> None:
    start_quickly()
    try:
        app(prog_name="retune")
    except RetuneError as error:
        errors.print(f"Error: {getattr(error, 'for_command_line', error.__str__)()}")
        sys.exit(2)
