"""`retune init`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from retune.cli.output import console
from retune.files import KIT, NOTEBOOKS, PARAMS, atomic


def init(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path()) -> None:
    """Copy the notebooks and the sweep files into a folder of your own. Files that are there already are kept."""
    files = [path for path in (*NOTEBOOKS.rglob("*.ipynb"), *PARAMS.rglob("*.yaml")) if path.parent.name[0] != "."]
    new = [path for path in files if not (folder / path.relative_to(KIT)).exists()]
    for path in new:
        with atomic(folder / path.relative_to(KIT)) as copy:
            shutil.copyfile(path, copy)
    console.print(f"Copied {len(new)} files to {folder}, and kept {len(files) - len(new)} that were there.")
    console.print(f"Start with: jupyter lab {folder / 'notebooks' / 'tour.ipynb'}")
