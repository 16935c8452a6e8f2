"""The code that a notebook runs, apart from its prose, its comments and its parameters, and the digest of that code.

A sweep reads the cells from the file, and a kernel reads those that it has run. Both arrive at the same digest.
"""

import ast
import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from retune.errors import ConfigError, nearest
from retune.files import NOTEBOOKS, read_json

PARAMETERS_MARK = "# Parameters"  # how the kit's parameters cells begin, and the cell that papermill adds
SWEPT_CODE = "RETUNE_CODE"  # a sweep tells its kernel the digest that it read from the file
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


@dataclass(frozen=True)
class Code:
    statements: list[ast.stmt]
    modules: dict[str, bytes]  # the user's own .py files that it imports, by their paths from the import root

    @classmethod
    def of(cls, cells: Sequence[str], parameter_cells: Iterable[int] = (), folder: Path | None = None) -> "Code":
        """From cells in the order in which they ran. `folder` is searched for modules, before Python's own path."""
        parameter_cells = set(parameter_cells)
        bodies = [
            [node for node in statements(cell) if index not in parameter_cells or not assigned(node)]
            for index, cell in enumerate(cells)
        ]
        live = _without_replaced(bodies)
        return cls(live, _own_modules(live, folder))

    @cached_property
    def digest(self) -> str:
        """The order of definitions does not count, since running a cell again would change it."""
        definitions = sorted({repr(_outline(node)) for node in self.statements if isinstance(node, _DEFINITIONS)})
        actions = [_outline(node) for node in self.statements if not isinstance(node, _DEFINITIONS)]
        modules = [(name, _outline(ast.parse(self.modules[name]))) for name in sorted(self.modules)]
        return hashlib.sha256(repr((definitions, actions, modules)).encode()).hexdigest()[:12]

    def mentions(self, name: str) -> bool:
        nodes = (node for statement in self.statements for node in ast.walk(statement))
        return any(getattr(node, field, None) == name for node in nodes for field in ("id", "attr", "value"))

    def refuse_unread(self, own: Iterable[str], known: Iterable[str]) -> None:
        """A parameter of the user's own that no code reads is most likely a misspelt one of the kit's."""
        for name in sorted(own):
            if not self.mentions(name):
                raise ConfigError(
                    f"{name}: no such parameter, and no code reads it. Did you mean {nearest(name, known)}?"
                )

    def source(self) -> str:
        return "\n".join(map(ast.unparse, self.statements)) + "\n"


def statements(cell: str) -> list[ast.stmt]:
    """A cell's statements, less those that only show something. A cell with a syntax error never ran."""
    try:
        return [node for node in ast.parse(cell).body if not _only_shows(node)]
    except SyntaxError:
        return []


def assigned(node: ast.stmt) -> list[str]:
    """The names that a plain assignment sets. In a parameters cell, these are the parameters."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    parts = [part for target in targets for part in (target.elts if isinstance(target, ast.Tuple) else [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def parameter_names(cell: str) -> list[str]:
    return [name for node in statements(cell) for name in assigned(node)]


def plain_values(values: dict[str, Any]) -> dict[str, Any]:
    """A parameters cell's values, as run.json and papermill can carry them."""
    plain = {}
    for name, value in values.items():
        try:
            plain[name] = json.loads(json.dumps(value, default=os.fspath, allow_nan=False))
        except (TypeError, ValueError):
            raise ConfigError(
                f"{name}: a parameter must be a number, text, a flag or a list. Move it to another cell."
            ) from None
    return plain


def opens_run(node: ast.AST) -> bool:
    """Whether a statement opens one of the kit's runs, as `with Run(...)` does."""
    called = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
    return any("Run" in (getattr(name, "id", None), getattr(name, "attr", None)) for name in called)


def run_definitions(code: Iterable[ast.stmt], namespace: dict[str, Any]) -> dict[str, Any]:
    """Carry out a training notebook's code up to the point where it opens its run."""
    for node in code:
        if opens_run(node) and not isinstance(node, _DEFINITIONS):
            break
        exec(compile(ast.Module([node], []), "<notebook>", "exec"), namespace)
    return namespace


@cache
def training_loop(family: str) -> Callable[..., None]:
    """The function `train` of one of the kit's training notebooks, for tests and benchmarks to run."""
    cells = ("".join(cell["source"]) for cell in read_json(NOTEBOOKS / f"{family}.ipynb")["cells"])
    namespace: dict[str, Any] = {}
    exec(next(cell for cell in cells if cell.startswith("def train(")), namespace)
    return namespace["train"]


def read_cells(content: bytes) -> tuple[list[str], list[int]]:
    """A notebook's code cells as plain Python, and the positions of those that are tagged `parameters`."""
    import nbformat
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        cells = [cell for cell in nbformat.reads(content.decode(), 4).cells if cell.cell_type == "code"]
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ConfigError(f"not a notebook: {error}") from None
    tags = [set(cell.metadata.get("tags", [])) for cell in cells]
    sources = [TransformerManager().transform_cell(cell.source) for cell in cells]
    return sources, [index for index, own in enumerate(tags) if own & {"parameters", "injected-parameters"}]


def _only_shows(node: ast.AST) -> bool:
    """A docstring, a bare `config.steps`, or a `print` or `display` that calls nothing else."""
    if not isinstance(node, ast.Expr):
        return False
    effects = [
        part
        for part in ast.walk(node)
        if isinstance(part, ast.Call | ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await)
    ]
    return all(
        isinstance(part, ast.Call) and getattr(part.func, "id", None) in ("print", "display") for part in effects
    )


def _outline(node: Any) -> Any:
    """A syntax tree as tuples. Empty fields are left out, since each version of Python adds some."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _only_shows(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, _outline(value)) for name, value in ast.iter_fields(node))
    return type(node).__name__, [(name, value) for name, value in fields if value is not None and value != []]


def _without_replaced(cells: list[list[ast.stmt]]) -> list[ast.stmt]:
    """Drop what no longer has an effect, as when a cell in JupyterLab is edited and run again."""
    live: list[ast.stmt] = []
    later_cells: list[Any] = []
    replaced: set[str] = set()  # names that later code sets before it reads them
    for cell in reversed(cells):
        builds_on_itself = any(set(assigned(node)) & _read_names(node) for node in cell)  # env = Wrapper(env)
        if _outline(cell) in later_cells and not builds_on_itself:
            continue
        later_cells.append(_outline(cell))
        for node in reversed(cell):
            names = {node.name} if isinstance(node, ast.FunctionDef | ast.ClassDef) else set(assigned(node))
            calls = isinstance(node, ast.Assign) and any(isinstance(part, ast.Call) for part in ast.walk(node))
            if names and names <= replaced and not calls:  # a call may have changed something else
                continue
            live.append(node)
            replaced = (replaced | names) - _read_names(node)
    return live[::-1]


def _read_names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)}


def _imported(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for part in (part for node in nodes for part in ast.walk(node)):
        if isinstance(part, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in part.names)
        elif isinstance(part, ast.ImportFrom) and part.module and not part.level:
            yield part.module.partition(".")[0]


def _own_modules(code: list[ast.stmt], folder: Path | None) -> dict[str, bytes]:
    """The modules and packages that the code imports, directly or not, and that are not installed libraries."""
    installed = [place for place in sys.path if place.startswith(sysconfig.get_path("stdlib")) or "-packages" in place]
    roots = [*filter(None, [folder]), Path.cwd(), *(Path(place) for place in sys.path if place not in installed)]
    modules: dict[str, bytes] = {}
    waiting, seen = list(_imported(code)), {"retune"}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for root in roots:
            if (
                not (root / name / "__init__.py").exists()
                and (root / name).is_dir()
                and PathFinder.find_spec(name, installed)
            ):
                continue  # a library's folder of logs, such as wandb/, which Python passes over too
            if files := [*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")]:
                for file in files:
                    modules[file.relative_to(root).as_posix()] = content = file.read_bytes()
                    try:
                        waiting += _imported([ast.parse(content)])
                    except SyntaxError as error:
                        raise ConfigError(f"{file}, line {error.lineno}: {error.msg}") from None
                break
    return modules
