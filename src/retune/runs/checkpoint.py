"""A run's state as one zip file: JSON, with each array beside it as .npy. Nothing is pickled."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from retune.files import atomic


class DamagedError(Exception):
    """The file is not as it was written. The zip's checksums catch a changed byte."""


@contextmanager
def _reading() -> Iterator[None]:
    """Only around reads of the file, so that an error in the code that restores a state is never taken for damage."""
    try:
        yield
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError) as error:
        raise DamagedError(error) from error


@dataclass
class _StoredArray:
    """Read when NumPy asks for it, so that a large state is never in memory twice."""

    archive: zipfile.ZipFile
    name: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        with _reading(), self.archive.open(self.name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)


def save(path: Path, state: dict[str, Any]) -> None:
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def store(array: Tensor | np.ndarray | np.generic) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                values = array.detach().cpu().numpy() if isinstance(array, Tensor) else array
                np.lib.format.write_array(member, values, allow_pickle=False)
            return {"$array": name}

        archive.writestr("state.json", json.dumps(state, default=store))


@contextmanager
def load(path: Path) -> Iterator[dict[str, Any]]:
    with _reading():
        archive = zipfile.ZipFile(path)
    with archive:
        with _reading():
            state = json.loads(
                archive.read("state.json"),
                object_hook=lambda entry: _StoredArray(archive, entry["$array"]) if "$array" in entry else entry,
            )
        yield state
