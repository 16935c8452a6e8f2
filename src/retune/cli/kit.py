"""`retune init`, `retune lab` and `retune parameters`: getting at the kit itself."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

import typer

from retune.cli.output import console
from retune.errors import ConfigError, did_you_mean
from retune.families import FAMILIES
from retune.files import KIT, NOTEBOOKS, PARAMS, atomic
from retune.spelling import agent_name


def init(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path()) -> None:
    """Copy the notebooks and the sweep files into a folder of your own. Files that are there already are kept."""
    files = [path for path in (*NOTEBOOKS.rglob("*.ipynb"), *PARAMS.rglob("*.yaml")) if path.parent.name[0] != "."]
    new = [path for path in files if not (folder / path.relative_to(KIT)).exists()]
    for path in new:
        with atomic(folder / path.relative_to(KIT)) as copy:
            shutil.copyfile(path, copy)
    console.print(f"Copied {len(new)} files to {folder}, and kept {len(files) - len(new)} that were there.")
    console.print("In that folder, `retune lab` opens them.")


def lab(context: typer.Context) -> None:
    """Open JupyterLab on the tour, beside the explorer. Further options go to `jupyter lab`."""
    if not Path("notebooks", "tour.ipynb").exists():
        raise ConfigError("There is no notebooks/tour.ipynb here. `retune init` copies the notebooks to this folder.")
    options = [
        "--LabApp.default_url=/lab/tree/notebooks/tour.ipynb",
        "--ServerApp.kernel_manager_class=retune.notebook.lab.KernelsAtRoot",
    ]
    if os.geteuid() == 0:
        options.append("--allow-root")  # as in a container; the token is still needed
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *options, *context.args])


def watch(
    run: Annotated[Path, typer.Argument(help="The folder of a run that kept its weights.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="GAME.gif or GAME.mp4")],
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the episode.")] = 0,
    max_steps: Annotated[int, typer.Option(min=1, help="The film ends here, if the episode has not.")] = 2000,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the code in the run's folder, if that is needed.")
    ] = False,
) -> None:
    """Record an episode by a trained agent. TDA and DTDA are shown with their attention."""
    from retune.watch import film

    steps, score = film(run, output, seed=seed, max_steps=max_steps, trust=trust)
    console.print(f"Wrote {steps:,} steps to {output}. The score is {score:,g}.")


def parameters(
    agent: Annotated[str, typer.Argument(help="der, drq_eps, tda or dtda")],
    game: Annotated[str | None, typer.Option(help="Outside Atari, some defaults differ.")] = None,
) -> None:
    """List an agent's parameters, with their defaults and what they may be."""
    families = {
        name: family for family in FAMILIES.values() for name in get_args(family.parameters()["agent"].annotation)
    }
    if (name := agent_name(agent)) not in families:
        raise ConfigError(f"agent: {agent!r} is not one of {', '.join(families)}.{did_you_mean(agent, families)}")
    config = families[name].parse({"agent": name, "game": game})
    for parameter, field in config.parameters().items():
        choices = f": {', '.join(get_args(field.annotation))}" if get_origin(field.annotation) is Literal else ""
        console.print(f"{parameter:22}{getattr(config, parameter)!s:15}{field.description}{choices}")
