"""A trainer's state as one zip file: JSON, with each array beside it as .npy. Nothing is pickled."""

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

# What reading a damaged file raises. The zip's checksums catch a changed byte.
DAMAGE = (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError)


@dataclass
class _StoredArray:
    """Read when NumPy asks for it, so that a large state is never in memory twice."""

    archive: zipfile.ZipFile
    name: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        with self.archive.open(self.name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)


def save(path: Path, state: dict[str, Any]) -> None:
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def store(array: Tensor | np.ndarray) -> dict[str, str]:
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                values = array.detach().cpu().numpy() if isinstance(array, Tensor) else array
                np.lib.format.write_array(member, values, allow_pickle=False)
            return {"$array": name}

        archive.writestr("state.json", json.dumps(state, default=store))


@contextmanager
def load(path: Path) -> Iterator[dict[str, Any]]:
    with zipfile.ZipFile(path) as archive:
        yield json.loads(
            archive.read("state.json"),
            object_hook=lambda entry: _StoredArray(archive, entry["$array"]) if "$array" in entry else entry,
        )
