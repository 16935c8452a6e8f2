"""The commands that read a SOURCE."""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from retune.cli.batches import commas
from retune.cli.output import console, errors
from retune.cli.reproduce import Out, Paper, list_made, run_notebook
from retune.cli.sources import Source, reads_source
from retune.errors import ConfigError
from retune.files import NOTEBOOKS

if TYPE_CHECKING:
    import pandas as pd

    from retune.stats.reading import Reading


class Format(StrEnum):
    table = "table"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


Form = Annotated[Format, typer.Option("--format", case_sensitive=False)]
Across = Annotated[str, typer.Option(help="The settings: game, agent, regime or any other column.")]
Figures = Annotated[Path | None, typer.Option("--out", help="Also draw the figures, into this folder.", metavar="DIR")]


def _load(source: Source, form: Format) -> "pd.DataFrame":
    """Standard output has nothing but the table, unless that is for reading."""
    return source.load(console if form is Format.table else errors)


def _show(result: "pd.DataFrame", reading: "Reading", form: Format) -> None:
    from retune.results.writing import sheet_safe

    if form is Format.table:
        console.print(str(reading))
        return
    texts = {Format.markdown: reading.markdown, Format.latex: reading.latex}
    print(texts[form]() if form in texts else sheet_safe(result).to_csv(index=False).rstrip("\n"))
    errors.print(*reading.below, sep="\n")


def _through_notebook(
    notebook: str, table: "pd.DataFrame", out: Path, *, echo: bool = False, **parameters: Any
) -> list[Path]:
    """Run an analysis notebook on a table that has been read already."""
    from retune.results.writing import write_table

    with tempfile.TemporaryDirectory() as scratch:
        write_table(table, file := Path(scratch, "results.parquet"))
        parameters = {name: str(value) for name, value in parameters.items() if value is not None}
        return run_notebook(
            NOTEBOOKS / f"{notebook}.ipynb", out, Path(notebook).name, parameters | {"source": str(file)}, echo=echo
        )


@reads_source
def export(
    source: Source, output: Annotated[Path, typer.Option("--output", "-o", help="TABLE.csv or TABLE.parquet")]
) -> None:
    """Write the results table."""
    from retune.results.readers import reads
    from retune.results.stored import holds_runs
    from retune.results.writing import check_suffix, write_table

    check_suffix(output)
    for path in (Path(name).expanduser() for name in source.paths):
        if not holds_runs(path) and reads(path, output):
            raise ConfigError(f"{output} is the source, or part of it. Write the table to another place.")
    table = source.load(console)
    write_table(table, output)
    console.print(f"Wrote {len(table):,} rows to {output}.")


@reads_source
def advise(
    source: Source,
    across: Across = "game",
    form: Form = Format.table,
    min_gain: Annotated[
        float | None, typer.Option(help="The smallest gain in normalised score worth having. Default: 0.02.")
    ] = None,
    few_games: Annotated[
        bool, typer.Option("--few-games", help="Instead: what is lost by tuning on a few games?")
    ] = False,
    tune_on: Annotated[
        list[str] | None, typer.Option(metavar="GAMES", help="Instead: what is lost by tuning on these?")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(min=1, metavar="RUNS", help="Instead: how to spend so many runs?")
    ] = None,
) -> None:
    """For each hyper-parameter: keep the default, change it once, or retune it in each setting?"""
    from retune import stats
    from retune.stats import text

    if (budget and (few_games or tune_on)) or (across != "game" and (budget or few_games or tune_on)):
        raise ConfigError("Give one of --across, --few-games, --tune-on and --budget.")
    table, options = _load(source, form), source.scale
    options |= {} if min_gain is None else {"min_gain": min_gain}
    if budget:
        _show(result := stats.budget(table, budget, **options), text.budget_reading(result), form)
    elif few_games or tune_on:
        _show(
            result := stats.tuning_loss(table, commas(tune_on), **source.scale), text.tuning_loss_reading(result), form
        )
    else:
        _show(result := stats.advise(table, across, **options), text.advice_reading(result), form)


@reads_source
def thc(
    source: Source,
    across: Across = "game",
    form: Form = Format.table,
    interval: Annotated[str | None, typer.Option(help="std, iqm or t. Default: std across games, else iqm.")] = None,
    shuffles: Annotated[int, typer.Option(min=0, help="For the noise floor; 0 leaves it out.")] = 100,
) -> None:
    """Do a hyper-parameter's values rank alike in every setting? THC, its noise floor and the cost of not retuning."""
    from retune import stats
    from retune.stats.text import thc_reading

    report = stats.thc(_load(source, form), across, interval=interval, shuffles=shuffles, **source.scale)
    _show(report, thc_reading(report), form)


@reads_source
def sensitivity(source: Source, form: Form = Format.table, out: Figures = None) -> None:
    """How much does each agent depend on tuning in every game, over all hyper-parameters at once?"""
    from retune import stats
    from retune.stats.text import sensitivity_reading

    result = stats.sensitivity(_load(source, form), **source.scale)
    _show(result, sensitivity_reading(result), form)
    if out:
        from retune.figures.sensitivity import sensitivity_plane

        sensitivity_plane(result).save(out, "sensitivity")
        errors.print(f"Made {out / 'sensitivity.png'}, with its print form and its numbers.")


@reads_source
def compare(source: Source, form: Form = Format.table, out: Figures = None) -> None:
    """Which agent is better? IQM, mean, median, optimality gap and probability of improvement, with intervals."""
    from retune import stats
    from retune.stats.text import comparison_reading

    result = stats.compare(table := _load(source, form), **source.scale)
    _show(result, comparison_reading(result), form)
    if out:
        _through_notebook("compare", table, out, **source.scale)
        errors.print("Made:", *(f"  {path}" for path in sorted(out.glob("compare*"))), sep="\n")


@reads_source
def site(source: Source, out: Annotated[Path, typer.Option("--out", metavar="DIR")] = Path("site")) -> None:
    """Build a static site for exploring any results."""
    from retune.site.build import build_site, check_folder

    check_folder(out)
    console.print(f"Open {build_site(source.load(console), out, **source.scale)} in a browser.")


@reads_source
def claims(
    source: Source,
    paper: Annotated[Paper, typer.Option(case_sensitive=False)] = Paper.consistency,
    out: Out = Path("figures"),
) -> None:
    """Check each statement of a paper against results. Those of the heads paper default to the bundled runs."""
    if paper is Paper.heads:
        if source != Source(source.names, source.runs):
            raise ConfigError("The heads paper's claims read whole runs, so they take no option but --runs and --out.")
        parameters = {"source": source.names or ["bundled"], "runs_dir": str(source.runs)}
        list_made(run_notebook(NOTEBOOKS / "heads" / "claims.ipynb", out, "heads-claims", parameters))
        return
    if source.reference or source.normalise != "auto":
        raise ConfigError("The claims are about human-normalised scores, so they take no other scale.")
    list_made(_through_notebook("consistency/claims", source.load(Console(quiet=True)), out, echo=True))
