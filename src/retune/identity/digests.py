"""The digest of a user's file. That of a module leaves out its comments, and that of a large file is made once."""

import ast
import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from retune.errors import StorageError
from retune.files import cache_dir, write_text
from retune.identity import syntax

SMALL = 1_000_000  # bytes


def file_digest(path: Path) -> str | None:
    """None if the file is gone, or cannot be read."""
    try:
        status = path.stat()
        return _digest(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))
    except OSError:
        return None


@lru_cache(maxsize=100_000)
def _digest(path: Path, stamp: tuple[int, int, int, int]) -> str:
    if stamp[2] <= SMALL:
        return content_digest(path.name, path.read_bytes())
    kept = cache_dir() / "digests" / syntax.digest([str(path), stamp])
    with suppress(StorageError, PermissionError), FileLock(kept.with_suffix(".lock")):  # a sweep's runs start together
        if not kept.exists():
            write_text(kept, sha256(path)[:12])
        return kept.read_text("utf-8")
    return sha256(path)[:12]


def content_digest(name: str, content: bytes) -> str:
    with suppress(SyntaxError, ValueError, KeyError, TypeError):
        if name.endswith(".py") and b"__doc__" not in content:
            return syntax.digest(ast.parse(content), syntax.is_docstring)  # what a script prints may be its result
        if name.endswith(".ipynb"):  # as `%run` executes it, without its outputs
            return syntax.digest([cell["source"] for cell in json.loads(content)["cells"] if "outputs" in cell])
    return hashlib.sha256(content).hexdigest()[:12]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
