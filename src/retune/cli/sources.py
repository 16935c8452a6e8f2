"""The options that every command which reads a SOURCE shares."""

import dataclasses
import functools
import inspect
import re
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

    from retune.results.normalise import Scale

_NEXT = re.compile(r",(?=[^,=]*=)")  # a comma before the next name, and not one within a value such as 64,64


class Normalise(StrEnum):
    auto = "auto"
    best = "best"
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
    path: Annotated[
        str | None, _option("What the paths say, as in {agent}/{game}/seed{seed}/progress.txt.", metavar="PATTERN")
    ] = None
    default: Annotated[list[str] | None, _option("Your default values.", metavar="lr=3e-4,batch_size=64")] = None
    lower_is_better: Annotated[
        bool | None, _option("For a loss or an error.", "--lower-is-better/--higher-is-better")
    ] = None
    reference: Annotated[Path | None, _option("A file of game, random and human (or low and high) scores.")] = None
    normalise: Annotated[
        Normalise,
        _option(
            "best: by each one's best configuration. range: by its worst and best score. none: on one scale already."
        ),
    ] = Normalise.auto

    @property
    def paths(self) -> list[str]:
        return self.names or ["published"]

    def whole(self) -> "pd.DataFrame":
        """The table in the games that were asked for, with every agent and regime. Its text may be categories."""
        from retune.results.load import load_compact
        from retune.results.schema import Options
        from retune.results.table import select

        options = Options(
            _pairs("--column", self.column, "score=eval/return"),
            [] if self.parameters == ["none"] else commas(self.parameters),
            self.ignore or [],
            self.scores,
            self.lower_is_better,
            self.path,
        )
        default = _pairs("--default", [pair for one in self.default or [] for pair in _NEXT.split(one)], "lr=3e-4")
        # Only the published files of a regime need be fetched, if the other's cannot change the scale.
        regimes = commas(self.regime) if self.paths == ["published"] and self.normalise == "auto" else None
        table = load_compact(self.paths, options, self.runs, default, regimes=regimes)
        return select(table, game=commas(self.game))

    def load(self, console: Console, whole: "pd.DataFrame | None" = None) -> tuple["pd.DataFrame", "Scale"]:
        """The results table and its scale, after saying how it was read. The scale is that of every agent."""
        from retune.results import scale_for, select, summary

        whole = self.whole() if whole is None else whole
        table = select(whole, agent=commas(self.agent), regime=commas(self.regime))
        games = list(table["game"].unique())
        scale = scale_for(
            whole if table is whole else whole[whole["game"].isin(games)], self.reference, self.normalise.value
        )
        console.print(summary(table, scale), end="\n\n")
        return table, scale


def _pairs(option: str, typed: list[str] | None, example: str) -> dict[str, str]:
    pairs = {}
    for pair in typed or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ConfigError(f"{option} {pair}: write it as a name, = and a value, such as {example}")
        pairs[name.strip()] = value.strip()
    return pairs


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
