"""What a worker does around its kernel: the notebook with its parameters, a working folder, and the files it uses."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat

from retune.errors import ConfigError
from retune.files import NOTEBOOK_FOLDER, read_json
from retune.identity.baseline import edited_source
from retune.identity.observer.sitecustomize import FROZEN, LOG, Observer
from retune.identity.parameters import ParametersCell
from retune.identity.usage import Usage, named_files
from retune.notebook_code import Code, notebook_text, read_cells
from retune.runs.folder import KITS_NAMES, WORK, RunFolder
from retune.sweeps.frozen import MANIFEST


def observe(snapshot: Path, family: str, parameters: Mapping[str, Any], log: Path) -> Usage:
    """Have the next kernel import the sweep's copies of the user's modules, and log what it uses."""
    manifest = read_json(snapshot.with_name(MANIFEST))
    edited_source.cache_clear()
    if manifest["edits"] != edited_source(family):
        raise ConfigError("The kit's own source has been edited since this sweep began. Start the sweep again.")
    log.touch()
    os.environ.update({LOG: str(log), FROZEN: str(snapshot.with_name(MANIFEST)), NOTEBOOK_FOLDER: manifest["root"]})
    for name in named_files(Code.of(read_cells(snapshot.read_bytes())[0]).statements, parameters.values()):
        Observer([str(log)]).note("named", name)
    return Usage(log, Path(manifest["root"]))


def with_parameters(snapshot: Path, parameters: Mapping[str, Any], target: Path) -> Path:
    """papermill would write the values as JSON has them, and leave those that follow from others at their defaults."""
    notebook = nbformat.read(snapshot, 4)
    cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    position = next(index for index, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", []))
    source = ParametersCell(cells[position].source).injected(parameters)
    cells.insert(position + 1, nbformat.v4.new_code_cell(source, metadata={"tags": ["injected-parameters"]}))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    notebook.cells, notebook.nbformat_minor = cells, 5
    target.write_text(json.dumps(notebook), "utf-8")
    return target


def code_alone(snapshot: Path) -> bytes:
    """The notebook without its prose and its outputs."""
    cells, (parameters, *injected) = read_cells(snapshot.read_bytes())
    return notebook_text([cell for index, cell in enumerate(cells) if index not in injected], parameters).encode()


def enter_working_folder(folder: RunFolder) -> None:
    """A notebook may write a result.json of its own, so it does not work among the kit's files."""
    (folder.path / WORK).mkdir(exist_ok=True)
    os.chdir(folder.path / WORK)


def leave_working_folder(folder: RunFolder) -> None:
    """What the notebook wrote moves up into the run's folder, unless the kit has a use for that name."""
    os.chdir(folder.path)
    for entry in (folder.path / WORK).iterdir():
        if entry.name not in KITS_NAMES and not (folder.path / entry.name).exists():
            entry.rename(folder.path / entry.name)
    with suppress(OSError):  # it is not empty
        (folder.path / WORK).rmdir()
