"""Copying a notebook and its modules as a sweep begins, so that an edit during the sweep changes none of its runs.

Reading the imports finds only what is plainly imported. That is enough for this. What a run is comes from what it uses.
"""

import ast
import json
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from retune.files import atomic, write_text
from retune.identity.syntax import digest

SNAPSHOT, MANIFEST = "__notebook__.ipynb", "frozen.json"


@dataclass(frozen=True)
class Frozen:
    notebook: bytes
    root: Path  # the notebook's folder
    folders: list[Path]  # where its kernel looks for modules
    modules: dict[Path, bytes]
    edits: dict[str, str]  # to the kit's own source, which is not copied
    name: str = SNAPSHOT  # of the copy. A command is stored in a notebook's place

    def save(self, runs_dir: Path) -> Path:
        """Returns the notebook's copy."""
        copies = {str(path): f"{number}-{path.name}" for number, path in enumerate(self.modules)}
        places = {"root": str(self.root), "folders": list(map(str, self.folders))}
        manifest = json.dumps(places | {"copies": copies, "edits": self.edits})
        contents = dict(zip(copies.values(), self.modules.values(), strict=True)) | {self.name: self.notebook}
        folder = runs_dir / "sweeps" / "code" / digest([manifest, *contents.values()])
        for name, content in contents.items():
            with atomic(folder / name) as copy:
                copy.write_bytes(content)
        write_text(folder / MANIFEST, manifest)
        return folder / self.name


def imported_modules(code: Iterable[ast.stmt], folders: list[Path]) -> dict[Path, bytes]:
    """The modules and packages that the code imports, directly or not, and that are not installed libraries."""
    installed = [place for place in sys.path if place.startswith(sysconfig.get_path("stdlib")) or "-packages" in place]
    roots = [*folders, *(Path(place).absolute() for place in sys.path if place not in installed)]
    modules: dict[Path, bytes] = {}
    waiting, seen = list(_imported(code)), {"retune"}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for file in _files_of(name, roots, installed):
            modules[file] = file.read_bytes()
            with suppress(SyntaxError):  # the run that imports it will say so
                waiting += _imported([ast.parse(modules[file])])
    return modules


def _files_of(name: str, roots: list[Path], installed: list[str]) -> list[Path]:
    for root in roots:
        package = root / name
        if package.is_dir() and not (package / "__init__.py").exists() and PathFinder.find_spec(name, installed):
            continue  # a library's folder of logs, such as wandb/, which Python passes over too
        if files := [*root.glob(f"{name}.py"), *package.rglob("*.py")]:
            return files
    return []


def _imported(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for part in (part for node in nodes for part in ast.walk(node)):
        if isinstance(part, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in part.names)
        elif isinstance(part, ast.ImportFrom) and part.module and not part.level:
            yield part.module.partition(".")[0]
