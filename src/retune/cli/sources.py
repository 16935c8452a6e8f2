"""The options that every command which reads a SOURCE shares."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from retune.cli.batches import Runs, commas
from retune.errors import ConfigError

if TYPE_CHECKING:
    import pandas as pd


class Normalise(StrEnum):
    auto = "auto"
    range = "range"
    none = "none"


def _option(about: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names,
        help=about,
        metavar=metavar,
        rich_help_panel="Reading the source",
        show_default=False,
        case_sensitive=False,
    )


@dataclasses.dataclass(frozen=True)
class Source:
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="published (the default), bundled, a runs folder, a sweep file, a results file or a folder of logs.",
            show_default=False,
        ),
    ] = None
    runs: Runs = Path("runs")
    agent: Annotated[list[str] | None, _option("Keep only these. Repeat it, or separate names by commas.")] = None
    regime: Annotated[list[str] | None, _option("Keep only these.")] = None
    game: Annotated[list[str] | None, _option("Keep only these.")] = None
    scores: Annotated[
        str | None, _option("training or evaluation returns. Default: training, where there are both.")
    ] = None
    column: Annotated[
        list[str] | None, _option("Name a column or a tag, as in score=eval/return.", metavar="OURS=YOURS")
    ] = None
    parameters: Annotated[
        list[str] | None, _option("The columns that are hyper-parameters, or none.", metavar="A,B")
    ] = None
    ignore: Annotated[list[str] | None, _option("A column to leave out.", metavar="COLUMN")] = None
    lower_is_better: Annotated[
        bool | None, _option("For a loss or an error.", "--lower-is-better/--higher-is-better")
    ] = None
    reference: Annotated[Path | None, _option("A file of game, random and human (or low and high) scores.")] = None
    normalise: Annotated[
        Normalise, _option("range: by each game's worst and best score. none: already on one scale.")
    ] = Normalise.auto

    @property
    def paths(self) -> list[str]:
        return self.names or ["published"]

    @property
    def scale(self) -> dict[str, Any]:
        return {"reference": self.reference, "normalise": self.normalise.value}

    def load(self, console: Console) -> "pd.DataFrame":
        """The results table, after saying how it was read."""
        from retune.results import load, select, summary

        for pair in self.column or []:
            if "=" not in pair:
                raise ConfigError(f"--column {pair}: write it as OURS=YOURS, such as score=eval/return")
        table = load(
            self.paths,
            runs_dir=self.runs,
            scores=self.scores,
            regimes=commas(self.regime),
            columns=dict(pair.split("=", 1) for pair in self.column or []),
            parameters=[] if self.parameters == ["none"] else commas(self.parameters),
            ignore=self.ignore or [],
            lower_is_better=self.lower_is_better,
        )
        table = select(table, agent=commas(self.agent), game=commas(self.game))
        console.print(summary(table, **self.scale), end="\n\n")
        return table


def reads_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its first parameter, which gets them as one `Source`."""
    shared, own = (inspect.signature(function).parameters.values() for function in (Source, command))

    @functools.wraps(command)
    def with_options(**options: Any) -> None:
        command(Source(**{parameter.name: options.pop(parameter.name) for parameter in shared}), **options)

    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*shared, *list(own)[1:])]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
