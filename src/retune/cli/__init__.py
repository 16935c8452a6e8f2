"""The `retune` command. Each subcommand imports what it needs when it runs, so that the command starts quickly."""

import sys

import typer

from retune.cli import analysis, batches, kit, reproduce
from retune.cli.output import errors
from retune.errors import RetuneError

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
    analysis.export,
    analysis.thc,
    analysis.site,
    reproduce.claims,
    reproduce.fidelity,
    kit.parameters,
    kit.init,
):
    app.command()(command)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(kit.lab)


def main() -> None:
    try:
        app(prog_name="retune")
    except RetuneError as error:
        errors.print(f"Error: {error}")
        sys.exit(2)
