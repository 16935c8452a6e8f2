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
from retune.files import EXAMPLES, KIT, NOTEBOOKS, PARAMS, atomic
from retune.spelling import agent_name

_TOUR, _OWN = "notebooks/tour.ipynb", "notebooks/your_results.ipynb"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path(),
    own: Annotated[bool, typer.Option("--own", help="Only a script, a search and a notebook, for your study.")] = False,
) -> None:
    """Copy the notebooks and the sweep files into a folder of your own. Files that are there already are kept."""
    if own:
        files = {name: EXAMPLES / name for name in ("train.py", "search.yaml")} | {_OWN: KIT / _OWN}
    else:
        found = [*NOTEBOOKS.rglob("*.ipynb"), *PARAMS.rglob("*.yaml")]
        files = {str(path.relative_to(KIT)): path for path in found if path.parent.name[0] != "."}
    new = [name for name in files if not (folder / name).exists()]
    for name in new:
        with atomic(folder / name) as copy:
            shutil.copyfile(files[name], copy)
    console.print(f"Copied {len(new)} files to {folder}, and kept {len(files) - len(new)} that were there.")
    if own:
        console.print("In that folder, `retune sweep search.yaml` runs the example. Put your script in its place.")
    else:
        console.print("In that folder, `retune lab` opens them.")


def lab(context: typer.Context) -> None:
    """Open JupyterLab on the tour, beside the explorer. Further options go to `jupyter lab`."""
    first = _TOUR if Path(_TOUR).exists() else _OWN
    if not Path(first).exists():
        raise ConfigError(f"There is no {_TOUR} here. `retune init` copies the notebooks to this folder.")
    options = [
        f"--LabApp.default_url=/lab/tree/{first}",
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
