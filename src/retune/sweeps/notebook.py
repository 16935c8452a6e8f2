"""The notebook that a sweep runs, as it stood when the sweep began: its kind, its parameters and its code."""

import ast
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from retune.config import RunConfig, read_own
from retune.errors import ConfigError, nearest
from retune.families import FAMILIES
from retune.files import NOTEBOOKS, atomic
from retune.notebook_code import Code, opens_run, parameter_names, plain_values, read_cells, statements

SNAPSHOT = "__notebook__.ipynb"


@dataclass(frozen=True)
class TrainingNotebook:
    path: Path
    family: type[RunConfig]
    code: str  # its digest, or nothing for the kit's own
    cell: dict[str, Any]  # the values in its parameters cell
    files: dict[str, bytes]  # the notebook, and the user's modules that it imports

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            cells, tagged = read_cells(content := path.read_bytes())
            if not tagged:
                raise ConfigError("no cell is tagged `parameters`. In JupyterLab, add the tag in the right sidebar.")
            family, last = _family(cells)
            code, cell = Code.of(cells[: last + 1], tagged, path.parent), _cell_values(cells[: tagged[0] + 1])
            if family is not RunConfig:
                code.refuse_unread(cell.keys() - family.parameters().keys(), family.parameters())
        except (OSError, ConfigError) as error:
            raise ConfigError(f"notebook: {path}: {getattr(error, 'strerror', error)}") from None
        digest = "" if code.digest == family.baseline_code else code.digest
        return cls(path, family, digest, cell, code.modules | {SNAPSHOT: content})

    @property
    def own_defaults(self) -> dict[str, Any]:
        return {name: value for name, value in self.cell.items() if name not in self._kits}

    @property
    def _kits(self) -> dict[str, Any]:
        return {} if self.family is RunConfig else self.family.parameters()

    def parameters(self) -> list[str]:
        return [*self._kits, *self.own_defaults]

    def read_value(self, name: str, value: Any) -> Any:
        return self.family.read(name, value) if name in self._kits else read_own(name, self.cell[name], value)

    def origin(self) -> dict[str, Any]:
        """What `parse` needs beside a run's parameters."""
        name = self.path.stem if self.family is RunConfig else ""
        return {"own_defaults": self.own_defaults, "code": self.code, "notebook": name}

    def parse(self, typed: Mapping[str, Any], runs_dir: Path) -> RunConfig:
        """A value that the user has changed in the parameters cell is the default of this sweep."""
        return self.family.parse(self.cell | dict(typed), runs_dir=runs_dir, **self.origin())

    def snapshot(self, runs_dir: Path) -> Path:
        """Keep a copy for the workers, so that an edit during the sweep changes none of its runs."""
        digest = hashlib.sha256(json.dumps({name: content.hex() for name, content in self.files.items()}).encode())
        folder = runs_dir / "sweeps" / "code" / digest.hexdigest()[:12]
        for name, content in self.files.items():
            with atomic(folder / name) as copy:
                copy.write_bytes(content)
        return folder / SNAPSHOT


def find_notebook(typed: Any, beside: Path) -> Path:
    """A path is taken from the sweep file's folder. A bare name is looked for in ./notebooks, and then in the kit."""
    if not isinstance(typed, str) or not typed.strip():
        raise ConfigError(f"notebook: give the path of a notebook, or one of {' and '.join(FAMILIES)}")
    name = typed.strip()
    if name.endswith(".ipynb") or Path(name).is_absolute():
        places = [beside / Path(name).expanduser(), Path(name)]
    else:
        places = [
            folder / f"{stem}.ipynb" for folder in (Path("notebooks"), NOTEBOOKS) for stem in (name, name.casefold())
        ]
    if found := [place for place in places if place.is_file()]:
        return found[0].resolve()
    if len(places) == 2:
        raise ConfigError(f"notebook: there is no {places[0].resolve()}. A path is taken from the sweep file's folder.")
    known = [
        *FAMILIES,
        *(path.stem for path in Path("notebooks").glob("*.ipynb")),
        *(p.name for p in beside.glob("*.ipynb")),
    ]
    raise ConfigError(f"notebook: there is no {typed!r}. Did you mean {nearest(name, known)}?")


def _family(cells: list[str]) -> tuple[type[RunConfig], int]:
    """The kind of run, and the last cell that can affect it."""
    opening = [index for index, cell in enumerate(cells) if any(map(opens_run, statements(cell)))]
    code = Code([node for cell in cells for node in statements(cell)], {})
    used = [family for family in FAMILIES.values() if code.mentions(family.__name__)]
    if used and opening:
        return used[0], opening[0]
    if used and not code.mentions("report"):
        raise ConfigError(
            "it neither opens a Run nor calls report. If it is a copy from an earlier release, "
            "move it aside and let `retune init` copy today's."
        )
    return RunConfig, len(cells)


def _cell_values(cells: list[str]) -> dict[str, Any]:
    """Run the parameters cell, after those of the imports above it that it needs."""
    namespace: dict[str, Any] = {}
    cell = Code(statements(cells[-1]), {})
    imports = [
        node for above in cells[:-1] for node in statements(above) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    needed = [node for node in imports if any(cell.mentions(a.asname or a.name.partition(".")[0]) for a in node.names)]
    try:
        exec(compile(ast.Module([*needed, *ast.parse(cells[-1]).body], []), "<parameters>", "exec"), namespace)
    except Exception as error:
        raise ConfigError(f"the parameters cell does not run by itself: {error!r}") from None
    return plain_values({name: namespace[name] for name in parameter_names(cells[-1])})
