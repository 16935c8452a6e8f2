"""Files that are written whole or not at all, and the folders that the kit keeps its own in."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retune.errors import StorageError

PACKAGE = Path(__file__).parent
KIT = PACKAGE / "kit" if (PACKAGE / "kit").is_dir() else PACKAGE.parents[1]  # a wheel, or a checkout
NOTEBOOKS = KIT / "notebooks"
PARAMS = KIT / "params"
EXAMPLES = KIT / "examples"
BUNDLED = PACKAGE / "bundled"
FIGURE_ENDINGS = (".png", ".pdf", ".csv", "-print.pdf", "-caption.txt")  # of the files that a figure is saved as
TABLE_ENDINGS = (".md", ".tex")
NOTEBOOK_FOLDER = "RETUNE_NOTEBOOK_FOLDER"  # `retune lab` tells each kernel where its notebook is


def located(typed: str | Path) -> Path:
    """A path that a user has typed. In JupyterLab, one that is not in the working folder may be beside the notebook."""
    path = Path(typed).expanduser()
    beside = Path(os.environ.get(NOTEBOOK_FOLDER, ""), path)
    return beside if beside.exists() and not path.exists() else path


def cache_dir() -> Path:
    """Where downloads, noise floors, measured speeds and compiled code are kept. Anything in it can be made again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "retune"
    return Path(os.environ.get("RETUNE_CACHE_DIR") or default).expanduser()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has filled it and it is on the disk."""
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, separators=(",", ":")))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise StorageError(f"Cannot read {path}: {error}") from error
