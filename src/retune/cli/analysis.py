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

    from retune.results.normalise import Scale
    from retune.tables.report import Report


class Format(StrEnum):
    table = "table"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


_NEXT_RUNS = 100
Form = Annotated[Format, typer.Option("--format", case_sensitive=False)]
Across = Annotated[str, typer.Option(help="The settings: game, agent, regime or any other column.")]
Figures = Annotated[
    Path | None, typer.Option("--out", help="Also write figures and tables into this folder.", metavar="DIR")
]


def _load(source: Source, form: Format, whole: "pd.DataFrame | None" = None) -> tuple["pd.DataFrame", "Scale"]:
    """Standard output has nothing but the table, unless that is for reading."""
    return source.load(console if form is Format.table else errors, whole)


def _show(result: "pd.DataFrame", report: "Report", form: Format) -> None:
    from retune.results import About
    from retune.tables.formats import sheet_safe

    if form is Format.table:
        console.print(str(report))
        return
    if form is Format.csv:
        print(sheet_safe(result).to_csv(index=False), end="")
    else:
        print(report.markdown() if form is Format.markdown else report.latex())
    cut_short = [note.in_full for note in About.of(result).notes if getattr(note, "in_full", note) != note]  # type: ignore[attr-defined]
    errors.print(*report.below, *cut_short, sep="\n")


def _through_notebook(
    notebook: str, table: "pd.DataFrame", out: Path, *, echo: bool = False, **parameters: Any
) -> list[Path]:
    """Run an analysis notebook on a table that has been read already."""
    from retune.tables.formats import write_table

    with tempfile.TemporaryDirectory() as scratch:
        write_table(table, file := Path(scratch, "results.parquet"))
        parameters = {name: value for name, value in parameters.items() if value is not None}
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
    from retune.tables.formats import check_suffix, write_table

    check_suffix(output)
    for path in (Path(name).expanduser() for name in source.paths):
        if not holds_runs(path) and reads(path, output):
            raise ConfigError(f"{output} is the source, or part of it. Write the table to another place.")
    table, _ = source.load(console)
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
        bool, typer.Option("--few-games", help="Instead: what is lost by tuning on a few environments?")
    ] = False,
    tune_on: Annotated[
        list[str] | None, typer.Option(metavar="GAMES", help="Instead: what is lost by tuning on these?")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(min=1, metavar="RUNS", help="Instead: how to spend so many runs? With --next, its limit."),
    ] = None,
    out: Figures = None,
    next_file: Annotated[
        Path | None, typer.Option("--next", metavar="FILE", help="Also write the sweep that would settle the most.")
    ] = None,
) -> None:
    """Which configuration to use and, for each hyper-parameter: keep it, change it once, or retune it?"""
    from retune import stats
    from retune.tables import advice as words
    from retune.tables.analyses import budget_report, tuning_loss_report

    if sum([across != "game", bool(budget), bool(few_games or tune_on)]) > 1:
        raise ConfigError("Give one of --across, --few-games, --tune-on and --budget.")
    limit = budget or _NEXT_RUNS
    if next_file:
        _check_next(source, next_file, others=bool(across != "game" or few_games or tune_on))
        budget = None
    if out and (budget or few_games or tune_on):
        raise ConfigError("--out draws the verdicts, so it does not go with --few-games, --tune-on or --budget.")
    table, scale = _load(source, form)
    options: dict[str, Any] = {} if min_gain is None else {"min_gain": min_gain}
    if budget:
        plan = stats.budget(table, budget, reference=scale, **options)
        _show(plan, budget_report(plan), form)
        return
    if few_games or tune_on:
        losses = stats.tuning_loss(table, commas(tune_on), reference=scale)
        _show(losses, tuning_loss_report(losses), form)
        return
    configurations, verdicts = advice = stats.recommend(table, across, reference=scale, **options)
    if len(configurations):
        (console if form is Format.table else errors).print(str(words.configuration_report(configurations)), end="\n\n")
    _show(verdicts, words.verdict_report(verdicts), form)
    if out:
        from retune.figures.effects import effect_curves
        from retune.figures.gains import gain_bars

        gain_bars(verdicts).save(out, "advice")
        if (verdicts["range"] != "").any():
            effect_curves(stats.effects(table, across, reference=scale, **options)).save(out, "advice-effects")
        words.paper_table(verdicts).save(out, "advice")
        if len(configurations):
            words.configuration_report(configurations).save(out, "advice-configurations")
        errors.print("Made:", *(f"  {path}" for path in sorted(out.glob("advice*"))), sep="\n")
    if next_file:
        from retune.cli.next_sweep import write_next

        errors.print(write_next(advice, source, table, next_file, limit))


def _check_next(source: Source, file: Path, *, others: bool) -> None:
    from retune.results.stored import holds_runs

    if others:
        raise ConfigError("--next does not go with --across, --few-games or --tune-on.")
    if not all(name != "bundled" and holds_runs(name) for name in source.paths):
        raise ConfigError("--next goes on from a sweep, so SOURCE must be a runs folder or a sweep file.")
    if file.exists():
        raise ConfigError(f"--next: {file} is there already. Give this round another name.")


@reads_source
def thc(
    source: Source,
    across: Across = "game",
    form: Form = Format.table,
    interval: Annotated[
        str | None, typer.Option(help="std, iqm or t. Default: std across environments, else iqm.")
    ] = None,
    shuffles: Annotated[int, typer.Option(min=0, help="For the noise floor; 0 leaves it out.")] = 100,
) -> None:
    """Do a hyper-parameter's values rank alike in every setting? THC, its noise floor and the cost of not retuning."""
    from retune import stats
    from retune.tables.analyses import thc_report

    table, scale = _load(source, form)
    result = stats.thc(table, across, interval=interval, shuffles=shuffles, reference=scale)
    _show(result, thc_report(result), form)


@reads_source
def sensitivity(source: Source, form: Form = Format.table, out: Figures = None) -> None:
    """How much does each agent depend on tuning in every environment, over all hyper-parameters at once?"""
    from retune import stats
    from retune.tables.analyses import sensitivity_report

    table, scale = _load(source, form)
    result = stats.sensitivity(table, reference=scale)
    _show(result, sensitivity_report(result), form)
    if out:
        from retune.figures.sensitivity import sensitivity_plane

        sensitivity_plane(result).save(out, "sensitivity")
        errors.print(f"Made {out / 'sensitivity.png'}, with its print form and its numbers.")


@reads_source
def compare(
    source: Source,
    form: Form = Format.table,
    out: Figures = None,
    tuned: Annotated[
        bool, typer.Option("--tuned", help="Also enter each agent with the configuration that is best on other seeds.")
    ] = False,
) -> None:
    """Which agent is better? IQM, mean, median, optimality gap and probability of improvement, with intervals."""
    from retune import stats
    from retune.results.table import with_plain_text
    from retune.tables.analyses import comparison_report

    whole = source.whole()
    table, scale = _load(source, form, whole)
    result = stats.compare(with_plain_text(table), tuned=tuned, reference=scale)
    _show(result, comparison_report(result), form)
    if out:
        chosen: dict[str, Any] = {"agents": commas(source.agent), "regimes": commas(source.regime), "tuned": tuned}
        reference = str(source.reference.absolute()) if source.reference else None
        whole = whole[whole["game"].isin(scale.ends)]
        _through_notebook("compare", whole, out, reference=reference, normalise=source.normalise.value, **chosen)
        errors.print("Made:", *(f"  {path}" for path in sorted(out.glob("compare*"))), sep="\n")


@reads_source
def site(source: Source, out: Annotated[Path, typer.Option("--out", metavar="DIR")] = Path("site")) -> None:
    """Build a static site for exploring any results."""
    from retune.results.table import with_plain_text
    from retune.site.build import build_site, check_folder

    check_folder(out)
    table, scale = source.load(console)
    console.print(f"Open {build_site(with_plain_text(table), out, scale)} in a browser.")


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
    table, _ = source.load(Console(quiet=True))
    list_made(_through_notebook("consistency/claims", table, out, echo=True))
