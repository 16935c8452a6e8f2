"""Reading the observer's log: which of the user's own files a run has used, and as they were when it used them."""

import ast
import json
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from retune.files import PACKAGE, cache_dir
from retune.identity import packages
from retune.identity.digests import SMALL, content_digest, file_digest
from retune.identity.observer.sitecustomize import SCRIPTS, stamp

UNKNOWN = "changed while in use"  # in place of a digest. No file ever matches it
_COPIED = (*SCRIPTS, ".ipynb", ".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".gin", ".xml")
_SECRET = re.compile(r"^\.|secret|credential|passw|token|key|auth", re.IGNORECASE)
_NOT_OWN = re.compile(r"^\.|cache|\.(dist|egg)-info$", re.IGNORECASE)  # a folder of some tool's
_GENERATED = re.compile(r"\.cache$|\.triton$|torchinductor_")  # where compilers keep the modules that they write
_SAVES = re.compile(r"save|write|dump|export|^to_")


class Version(NamedTuple):
    digest: str
    content: bytes | None  # of code and settings, for the run to keep


class Use(NamedTuple):
    kind: str  # import, read or named
    path: Path
    cell: int  # the number of the execution in which it happened
    version: Version


@dataclass
class Usage:
    """Call `read_log` soon after files are used. One that is edited before that is no longer known."""

    log: Path
    root: Path  # the notebook's folder
    uses: list[Use] = field(default_factory=list)
    borrowed: dict[Path, list[int]] = field(default_factory=dict)  # the stamp of each copy that a command was given
    _writes: set[tuple[Path, int]] = field(default_factory=set)  # each with its cell
    _libraries: set[Path] = field(default_factory=set)
    _frozen: dict[Path, Path] = field(default_factory=dict)
    _versions: dict[tuple[Path, str], Version] = field(default_factory=dict)
    _position: int = 0
    _cell: int = -1

    def read_log(self) -> None:
        with self.log.open("rb") as file:
            file.seek(self._position)
            lines = file.read().split(b"\n")[:-1]  # the last may be half written
        self._position += sum(len(line) + 1 for line in lines)
        for kind, path, detail in map(json.loads, lines):
            if kind == "cell":
                self._cell = path
            elif kind == "library":
                self._libraries.add(Path(path))
            elif kind == "borrowed":
                self.borrowed[Path(path)] = detail
            elif kind == "frozen":
                self._frozen[Path(path)] = Path(detail)
            elif kind == "write":
                self._writes.add((Path(path), self._cell))
            elif self._is_own(Path(path), kind):
                self.uses.append(Use(kind, Path(path), self._cell, self._version(Path(path), detail)))

    def _is_own(self, path: Path, kind: str) -> bool:
        """Neither a tool's settings or cache, nor a file of the kit's runs."""
        folders = [folder for folder in path.parents if not self.root.is_relative_to(folder)]
        if kind == "import":
            return not any(_GENERATED.match(folder.name) for folder in folders) or path.is_relative_to(PACKAGE)
        if (path, self._cell) in self._writes or (path.parent == Path.home() and path.name.startswith(".")):
            return False
        if path.is_relative_to(PACKAGE) or path.is_relative_to(cache_dir()):
            return False
        return not any(_NOT_OWN.search(folder.name) or _is_the_kits(folder) for folder in folders)

    def _version(self, path: Path, then: list[int]) -> Version:
        if path in self._frozen:
            content = self._frozen[path].read_bytes()
            return Version(content_digest(path.name, content), content)
        if (key := (path, str(then))) not in self._versions:
            copied = path.name.endswith(_COPIED) and then[1] <= SMALL
            secret = _SECRET.search(path.name) and not path.name.endswith(".py")
            kit = path.is_relative_to(PACKAGE)  # `baseline` knows these, so only their staleness matters
            version = Version(str(then) if kit else file_digest(path) or UNKNOWN, None)
            if copied and not secret and not kit and path.exists():
                version = version._replace(content=path.read_bytes())
            self._versions[key] = version if stamp(str(path)) == then else Version(UNKNOWN, None)
        return self._versions[key]

    def files(self, cells: Mapping[int, Hashable] | None = None) -> dict[Path, Version]:
        """The user's files. One that was used in two versions has none that is known.

        cells: from the number of each execution that counts to its cell. When a cell reads a file again, that replaces
        what it read before. A module stays imported, whichever cell imported it.
        """
        cell_of = {use.cell: None for use in self.uses} if cells is None else cells
        written = {path for path, cell in self._writes if cells is None or cell in cells}
        imports = [use for use in self.uses if use.kind == "import"]
        imported = {use.path for use in imports}
        reads = [use for use in self.uses if use.path not in imported and use.cell in cell_of and self._is_input(use)]
        latest = {(cell_of[use.cell], use.path): use.cell for use in reads}
        reads = [use for use in reads if use.cell == latest[cell_of[use.cell], use.path]]

        found: dict[Path, Version] = {}
        for use in (*imports, *reads):
            if use.path in written or use.path.is_relative_to(PACKAGE):
                continue
            if found.setdefault(use.path, use.version).digest != use.version.digest:
                found[use.path] = Version(UNKNOWN, None)
        return dict(sorted(found.items()))

    def _is_input(self, use: Use) -> bool:
        """A file that is gone before it was looked at was a scratch file. One that is only named may be an output."""
        if use.kind == "named":
            return use.version.digest == file_digest(use.path)
        return use.version.digest != UNKNOWN or use.path.exists()

    def edited_kit_modules(self) -> list[Path]:
        """Those of the kit's own modules that have changed since they were imported."""
        ours = [use for use in self.uses if use.path.is_relative_to(PACKAGE)]
        return [use.path for use in ours if use.version.digest != str(stamp(str(use.path)))]

    def packages(self) -> dict[str, str]:
        return packages.versions(self._libraries)


def _is_the_kits(folder: Path) -> bool:
    """A run's folder, or the place where a sweep keeps its copies."""
    return (folder / "train.lock").exists() or (folder / "claim.lock").exists() or (folder / "frozen.json").exists()


def named_files(code: Iterable[ast.stmt], parameters: Iterable[Any]) -> list[str]:
    """The texts in a notebook that may be paths to read. A library that is written in C opens files unobserved."""
    nodes = [node for statement in code for node in ast.walk(statement)]
    saving = [
        node
        for node in nodes
        if isinstance(node, ast.Call) and _SAVES.search(ast.unparse(node.func).rpartition(".")[2])
    ]
    outputs = {part for call in saving for part in ast.walk(call)}
    texts = [*(node.value for node in nodes if isinstance(node, ast.Constant) and node not in outputs), *parameters]
    return [text for text in texts if isinstance(text, str) and "\0" not in text]
