"""What Hydra leaves in each job's folder: the overrides that set the job apart."""

from dataclasses import replace
from pathlib import Path

from retune.results.readers.files import text_of, yaml_as_text
from retune.results.readers.found import Table


def overrides(folder: Path) -> dict[str, str]:
    """Of the job that this folder is in. A job may log to a folder within its own."""
    for job in [folder, *folder.parents[:3]]:
        if (file := job / ".hydra" / "overrides.yaml").is_file():
            pairs = [entry.lstrip("+~").partition("=") for entry in yaml_as_text(text_of(file)) or []]
            return {f"config/{name}": value for name, _, value in pairs}
    return {}


def with_overrides(table: Table, folder: Path) -> Table:
    told = overrides(folder)
    return replace(table, cells=table.cells.assign(**told), describes_itself=True) if told else table
