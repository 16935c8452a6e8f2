"""SHA256SUMS: the checksums of a finished run's files, in the form that `sha256sum --check` reads."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from retune.errors import StorageError
from retune.files import write_text
from retune.identity.digests import sha256

FILE = "SHA256SUMS"
RESULTS = ("run.json", "result.json", "episodes.csv.gz", "metrics.csv.gz", "extras.json")  # what analyses read
WEIGHTS = "weights.safetensors"


def write(folder: Path, to_come: Mapping[str, str] | None = None) -> None:
    """to_come: the text of a file that must be written after this one."""
    files = [*(folder / name for name in (*RESULTS, WEIGHTS)), *sorted(folder.glob("code/**/*"))]
    kept = [file for file in files if file.is_file() and "__pycache__" not in file.parts]
    sums = {file.relative_to(folder).as_posix(): sha256(file) for file in kept}
    sums |= {name: hashlib.sha256(text.encode()).hexdigest() for name, text in (to_come or {}).items()}
    write_text(folder / FILE, "".join(f"{checksum}  {name}\n" for name, checksum in sums.items()))


def check(folder: Path, names: Iterable[str] | None = None) -> None:
    """Raise if one of these files is not as the run left it. By default, check all that are listed."""
    try:
        lines = (folder / FILE).read_text("utf-8", errors="replace").splitlines()
        sums = {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}
        for name in [*RESULTS, *sums] if names is None else names:
            file = folder / name
            if name in sums and not file.is_file():
                raise StorageError(f"{file} is missing")
            if file.is_file() and sums.get(name) != sha256(file):
                raise StorageError(f"{file} has changed since the run finished: it fails its checksum")
    except OSError as error:
        raise StorageError(f"Cannot read {error.filename}: {error.strerror}") from None
