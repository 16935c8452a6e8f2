"""`retune export`, `retune thc` and `retune site`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retune.cli.batches import Runs
from retune.cli.output import console, errors
from retune.errors import ConfigError

if TYPE_CHECKING:
    import pandas as pd

Source = Annotated[
    str, typer.Argument(help="published, bundled, a runs folder, a sweep file, or a CSV or Parquet file.")
]
Scores = Annotated[str | None, typer.Option(help="training or evaluation returns. Default for runs: training.")]
Columns = Annotated[list[str] | None, typer.Option("--column", metavar="OURS=YOURS", help="Name a file's column.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A file's column that is not a parameter.")]
Reference = Annotated[Path | None, typer.Option(help="A file of game, random and human (or low and high) scores.")]


class Format(StrEnum):
    table = "table"
    csv = "csv"


def _load(
    source: str, runs: Path, scores: str | None, columns: list[str] | None, ignore: list[str] | None
) -> "pd.DataFrame":
    from retune.results import load

    for pair in columns or []:
        if "=" not in pair:
            raise ConfigError(f"--column {pair}: write it as OURS=YOURS, such as score=eval/return")
    mapped = dict(pair.split("=", 1) for pair in columns or [])
    return load(source, runs_dir=runs, scores=scores, columns=mapped, ignore=ignore or [])


def export(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", help="TABLE.csv or TABLE.parquet")],
    runs: Runs = Path("runs"),
    scores: Scores = None,
    column: Columns = None,
    ignore: Ignore = None,
) -> None:
    """Write the results table."""
    from retune.results.writing import check_suffix, write_table

    check_suffix(output)
    if output.resolve() == Path(source).resolve():
        raise ConfigError(f"{output} is the source. Write the table to another file.")
    table = _load(source, runs, scores, column, ignore)
    write_table(table, output)
    console.print(*table.attrs["notes"], f"Wrote {len(table):,} rows to {output}.", sep="\n")


def thc(
    source: Source,
    across: Annotated[str, typer.Option(help="game, agent, regime or any other column.")] = "game",
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.table,
    interval: Annotated[str | None, typer.Option(help="std, iqm or t. Default: std across games, else iqm.")] = None,
    reference: Reference = None,
    shuffles: Annotated[int, typer.Option(min=0, help="For the noise floor; 0 leaves it out.")] = 100,
    runs: Runs = Path("runs"),
    scores: Scores = None,
    column: Columns = None,
    ignore: Ignore = None,
) -> None:
    """Which hyper-parameters must be tuned again? THC, its noise floor and the cost of not retuning."""
    from retune import stats
    from retune.results.writing import sheet_safe
    from retune.stats.text import report_text

    table = _load(source, runs, scores, column, ignore)
    report = stats.thc(table, across, interval=interval, reference=reference, shuffles=shuffles)
    if form is Format.csv:
        print(sheet_safe(report).to_csv(index=False), end="")
        errors.print(*report.attrs["notes"], sep="\n")
    else:
        console.print(report_text(report))


def site(
    source: Source = "published",
    out: Annotated[Path, typer.Option("--out", metavar="DIR")] = Path("site"),
    reference: Reference = None,
    runs: Runs = Path("runs"),
    scores: Scores = None,
    column: Columns = None,
    ignore: Ignore = None,
) -> None:
    """Build a static site for exploring any results."""
    from retune.site.build import build_site, check_folder

    check_folder(out)
    console.print(f"Open {build_site(_load(source, runs, scores, column, ignore), out, reference)} in a browser.")
