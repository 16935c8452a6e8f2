"""`retune reproduce` and `retune fidelity`: train what is needed, then run a notebook."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from retune.catalogue import PaperFigure, find
from retune.cli.batches import Runs, train
from retune.cli.output import console
from retune.errors import ConfigError
from retune.files import FIGURE_ENDINGS, NOTEBOOKS, PARAMS, TABLE_ENDINGS
from retune.sweeps.plan import plan

_MADE = (*FIGURE_ENDINGS, *TABLE_ENDINGS, ".ipynb")
Out = Annotated[Path, typer.Option("--out", help="The folder for what is made.", metavar="DIR")]


class Paper(StrEnum):
    consistency = "consistency"
    heads = "heads"


class Scale(StrEnum):
    published = "published"
    bundled = "bundled"
    quick = "quick"
    mini = "mini"
    benchmark = "100k"
    paper = "paper"


def run_notebook(notebook: Path, out: Path, name: str, parameters: dict[str, Any], *, echo: bool = True) -> list[Path]:
    """Execute an analysis notebook, pass on what it prints, and return the files that it made."""
    from retune.sweeps.execute import execute

    executed = execute(notebook, parameters | {"out_dir": str(out.absolute()), "name": name}, out / f"{name}.ipynb")
    for cell in executed.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stdout" and echo:
                console.print(output["text"].rstrip())
    return [path for ending in _MADE if (path := out / f"{name}{ending}").exists()]


def _draw(figure: PaperFigure, out: Path, scale: str, **parameters: Any) -> list[Path]:
    title = f"Figure {figure.number}: {figure.title}"
    if scale in ("quick", "mini", "100k"):
        title += f" ({scale} scale)"
    console.print(
        f"Drawing {title} from the {scale} runs ..." if scale in ("published", "bundled") else f"Drawing {title} ..."
    )
    name = f"{figure.paper}-figure-{figure.number}-{scale}"
    made = run_notebook(figure.notebook, out, name, figure.parameters | parameters | {"title": title})
    console.print(f"  {made[0]}")
    return made


def _draw_ready(figure: PaperFigure, out: Path, scale: Scale) -> list[Path]:
    """The figure from runs that need no training: the authors' own, or those that come with the kit."""
    from retune.results.published import UnavailableError, fetch, file_names

    if figure.paper == "heads":
        return _draw(figure, out, "bundled", source="bundled", **figure.ready)
    wanted = figure.parameters | figure.ready
    names = wanted.get("hyperparameters") or ([wanted["hyperparameter"]] if "hyperparameter" in wanted else None)
    try:
        for name in file_names(names, [wanted["regime"]] if "regime" in wanted else None).values():
            fetch(name)
    except UnavailableError as error:
        if scale is Scale.published:
            raise
        console.print(f"{error}\nGoing on without the published figure.")
        return []
    return _draw(figure, out, "published", source="published", **figure.ready)


def list_made(made: list[Path]) -> None:
    console.print("Made:", *(f"  {path}" for path in made), sep="\n")


def reproduce(
    name: Annotated[str, typer.Argument(metavar="FIGURE", help="figure-1 to figure-7")],
    paper: Annotated[Paper | None, typer.Option(case_sensitive=False, help="Default: consistency.")] = None,
    scale: Annotated[
        Scale | None, typer.Option(case_sensitive=False, help="Default: quick, and bundled for the heads paper.")
    ] = None,
    out: Out = Path("figures"),
    runs: Runs = Path("runs"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what the training would cost, and stop.")] = False,
) -> None:
    """Draw a figure: from stored runs (published, bundled), or by training for minutes (quick) or in full."""
    figure, made, status = find(paper or Paper.consistency, name), [], 0
    if scale is None:
        scale = Scale.bundled if figure.paper == "heads" else Scale.quick
    if figure.paper == "heads" and scale in (Scale.published, Scale.benchmark):
        lack = "published runs" if scale is Scale.published else "100k regime"
        raise ConfigError(f"The heads paper has no {lack}. Its scales are bundled, quick, mini and paper.")
    if figure.paper == "consistency" and scale is Scale.bundled:
        raise ConfigError("The bundled scale is the heads paper's. To draw this one with no training, use published.")
    if scale is Scale.mini and not figure.sweep(scale).exists():
        raise ConfigError("The mini scale has Figures 1 and 3.")
    trains = scale not in (Scale.published, Scale.bundled) and figure.stem != "architecture"
    if dry_run:
        if trains:
            train(plan(figure.sweep(scale), runs), dry_run=True)
        else:
            console.print("This trains nothing.")
        return

    if figure.stem == "architecture":
        made += _draw(figure, out, "model")
    elif scale in (Scale.published, Scale.bundled, Scale.quick):
        made += _draw_ready(figure, out, scale)
    if trains:
        study = plan(figure.sweep(scale), runs)
        status = train(study)
        if status != 130 and len(study.unfinished()) < len(study.configs):
            made += _draw(figure, out, scale, source=str(figure.sweep(scale)), runs_dir=str(runs.absolute()))
    list_made(made)
    if paper is None:
        number = figure.number
        console.print(f"This is the consistency paper's Figure {number}. The heads paper has one too:")
        console.print(
            f"  make reproduce-figure-{number} PAPER=heads   (or: retune reproduce figure-{number} --paper heads)"
        )
    raise typer.Exit(status)


def fidelity(
    full: Annotated[bool, typer.Option("--full", help="Whole runs with 5 seeds, for a GPU.")] = False,
    out: Out = Path("figures"),
    runs: Runs = Path("runs"),
) -> None:
    """Train DER and DrQ(ε) for 10,000 steps in all 26 games, and rank them among the published runs."""
    name = "fidelity-full" if full else "fidelity"
    if status := train(plan(PARAMS / f"{name}.yaml", runs)):
        raise typer.Exit(status)
    parameters = {"source": str(PARAMS / f"{name}.yaml"), "runs_dir": str(runs.absolute())}
    run_notebook(NOTEBOOKS / "consistency" / "fidelity.ipynb", out, name, parameters)
    list_made(sorted(out.glob(f"{name}*")))
