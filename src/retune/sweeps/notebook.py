"""The notebook that a sweep runs, as it stood when the sweep began: its kind, its parameters and its code."""

import ast
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from retune.config import RunConfig, read_own
from retune.errors import ConfigError, did_you_mean
from retune.families import FAMILIES
from retune.files import NOTEBOOKS
from retune.games import stated_stickiness
from retune.identity.baseline import edited_source, own_code
from retune.identity.parameters import ParametersCell, plain
from retune.identity.syntax import bound_names, statements
from retune.notebook_code import Code, opening_statements, read_cells
from retune.sweeps.frozen import Frozen, imported_modules


@dataclass(frozen=True)
class TrainingNotebook:
    path: Path
    content: bytes
    family: type[RunConfig]
    code: str  # its digest, or nothing for the kit's own
    source: ParametersCell
    scope: dict[str, Any] = field(repr=False)  # as the parameters cell leaves it
    folders: list[Path]  # where it looks for the user's modules
    modules: dict[Path, bytes] = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            cells, tagged = read_cells(content := path.read_bytes())
            (family, code), source = _family_and_code(cells, tagged), ParametersCell(cells[tagged[0]])
            if family is not RunConfig:
                kits = family.parameters()
                code.refuse_unread(source.assignments.keys() - kits - source.names_in_formulas, kits)
            scope, folders = _run_alone(cells[: tagged[0] + 1]), [path.parent, Path.cwd()]
            modules = imported_modules(code.statements, folders)
        except (OSError, ConfigError) as error:
            raise ConfigError(f"notebook: {path}: {getattr(error, 'strerror', error)}") from None
        digest = own_code(family.family, code.digest, family.baseline_codes)
        return cls(path, content, family, digest, source, scope, folders, modules)

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def _kits(self) -> dict[str, Any]:
        return {} if self.family is RunConfig else self.family.parameters()

    @cached_property
    def cell(self) -> dict[str, Any]:
        """The values in its parameters cell, less those of formulas that JSON cannot carry."""
        names = self.source.assignments
        return {name: plain(name, self.scope[name]) for name in names if not self.source.reads_clock(name)}

    @cached_property
    def _worked_out(self) -> list[str]:
        """The formulas whose values the kit itself needs: its own parameters, and those that name the run's setting."""
        needed = self._kits or RunConfig(own=dict.fromkeys(self.source.assignments, 0)).roles.values()
        return [name for name in self.source.formulas if name in needed]

    @cached_property
    def own_defaults(self) -> dict[str, Any]:
        own = {name: self.scope[name] for name in self.source.assignments if name not in self._kits}
        return self.source.stored(own, as_values=self._worked_out)

    def parameters(self) -> list[str]:
        return [*self._kits, *self.own_defaults]

    def read_value(self, name: str, value: Any) -> Any:
        if name in self._kits:
            return self.family.read(name, value)
        return value if value == self.source.formulas.get(name, ()) else read_own(name, self.cell.get(name), value)

    def origin(self) -> dict[str, Any]:
        """What `parse` needs beside a run's parameters."""
        name = self.path.stem if self.family is RunConfig else ""
        return {"own_defaults": self.own_defaults, "code": self.code, "notebook": name}

    def parse(self, typed: Mapping[str, Any], runs_dir: Path) -> RunConfig:
        """A value that the user has changed in the parameters cell is the default of this sweep."""
        values = {name: value for name, value in self.cell.items() if name in self._kits}
        unchosen = "sticky_actions" in values and values["sticky_actions"] == self._kits["sticky_actions"].default
        if unchosen and stated_stickiness(typed.get("game")) is not None:
            del values["sticky_actions"]
        if self._kits and ":" in str(typed.get("game", values.get("game"))):  # checking it imports the user's module
            sys.path += [str(folder) for folder in self.folders if str(folder) not in sys.path]
        if self._worked_out:
            given = {name: value for name, value in typed.items() if value != self.source.formulas.get(name, ())}
            found = self.source.evaluate(self.scope, given)
            values |= {name: plain(name, found[name]) for name in self._worked_out}
        return self.family.parse(values | dict(typed), runs_dir=runs_dir, **self.origin())

    def lines(self) -> dict[str, str]:
        """Of a sweep file that runs it."""
        return {"notebook": str(self.path)}

    def frozen(self) -> Frozen:
        return Frozen(self.content, self.root, self.folders, self.modules, edited_source(self.family.family))


def find_notebook(typed: Any, beside: Path) -> Path:
    """A path is taken from the sweep file's folder. A bare name is looked for in ./notebooks, and then in the kit."""
    if not isinstance(typed, str) or not typed.strip():
        raise ConfigError(f"notebook: give the path of a notebook, one of {' and '.join(FAMILIES)}, or a `command`")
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
    raise ConfigError(f"notebook: there is no {typed!r}.{did_you_mean(name, known)}")


def code_of(path: Path) -> str:
    """What a run of this notebook would have as its `code`. None of the notebook is executed."""
    family, code = _family_and_code(*read_cells(path.read_bytes()))
    return own_code(family.family, code.digest, family.baseline_codes)


def _family_and_code(cells: list[str], tagged: list[int]) -> tuple[type[RunConfig], Code]:
    if not tagged:
        raise ConfigError("no cell is tagged `parameters`. In JupyterLab, add the tag in the right sidebar.")
    family, last = _family(cells)
    return family, Code.of(cells[: last + 1], tagged, () if family is RunConfig else family.parameters())


def _family(cells: list[str]) -> tuple[type[RunConfig], int]:
    """The kind of run, and the last cell that can affect it."""
    cell_of = {node: index for index, cell in enumerate(cells) for node in statements(cell)}
    code, opening = Code(list(cell_of)), opening_statements(cell_of)
    used = [family for family in FAMILIES.values() if code.mentions(family.__name__)]
    if used and len(opening) > 1:
        raise ConfigError("it opens a second Run, and a sweep stores one. Give each a notebook or a seed.")
    if used and opening:
        return used[0], cell_of[opening[0]]
    if used and not code.mentions("report"):
        raise ConfigError(
            "it neither opens a Run nor calls report. If it is a copy from an earlier release, "
            "move it aside and let `retune init` copy today's."
        )
    return RunConfig, len(cells)


def _run_alone(cells: list[str]) -> dict[str, Any]:
    """Run the parameters cell, after those of the imports above it that it needs."""
    scope: dict[str, Any] = {}
    try:
        cell = Code(statements(cells[-1]) or ast.parse(cells[-1]).body)
        above = [node for source in cells[:-1] for node in statements(source)]
        imports = [node for node in above if isinstance(node, ast.Import | ast.ImportFrom)]
        needed = [node for node in imports if any(map(cell.mentions, bound_names(node)))]
        exec(compile(ast.Module([*needed, *cell.statements], []), "<parameters>", "exec"), scope)
    except Exception as error:
        raise ConfigError(f"the parameters cell does not run by itself: {error!r}") from None
    return scope
