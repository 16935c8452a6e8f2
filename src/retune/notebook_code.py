"""The code that a notebook runs, in order, apart from its prose, its parameters and what only looks at something.

A sweep reads the cells from the file, and a kernel has those that it has run. Both arrive at the same digest.
"""

import ast
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from retune.errors import ConfigError, did_you_mean
from retune.files import NOTEBOOKS, read_json
from retune.identity import syntax
from retune.identity.dataflow import Dataflow

SWEPT_CODE = "RETUNE_CODE"  # a sweep tells its kernel the digest that it read from the file


@dataclass(frozen=True)
class Code:
    statements: list[ast.stmt]

    @classmethod
    def of(cls, cells: Sequence[str], parameter_cells: Sequence[int] = (), kits: Collection[str] = ()) -> "Code":
        """kits: the parameters of the kit's agent, if it trains one.

        Such a notebook reads its parameters as it opens its run. So a later cell that only sets some, such as
        `seed = 1`, is no code, unless code above it has used them.
        """
        found: list[ast.stmt] = []
        tagged = [node for index in parameter_cells for node in syntax.statements(cells[index])]
        names = {*kits, *(name for node in tagged for name in syntax.assigned(node))}
        flow, used = Dataflow(names), set[str]()
        for index, cell in enumerate(cells):
            body = [node for node in syntax.statements(cell) if not syntax.only_looks(node)]
            if index in parameter_cells:
                body = [node for node in body if not syntax.assigned(node)]
            elif kits and all(sets_only(node, names - used) for node in body):
                continue
            for node in body:
                used |= flow.reads(node)
                flow.run(node)
            found += body
        return cls(found)

    @cached_property
    def digest(self) -> str:
        """`import numpy as np` counts only if other code sets `np` too."""
        others = [node for node in self.statements if not syntax.is_usual_import(node)]
        taken = set().union(*map(syntax.bound_names, others))
        return syntax.digest([node for node in self.statements if node in others or syntax.bound_names(node) & taken])

    def mentions(self, name: str) -> bool:
        nodes = (node for statement in self.statements for node in ast.walk(statement))
        return any(getattr(node, field, None) == name for node in nodes for field in ("id", "attr", "value"))

    def refuse_unread(self, own: Iterable[str], known: Iterable[str]) -> None:
        """A parameter of the user's own that no code reads is most likely a misspelt one of the kit's."""
        for name in sorted(own):
            if not self.mentions(name):
                raise ConfigError(f"{name}: no such parameter, and no code reads it.{did_you_mean(name, known)}")

    def read_before(self, function: str) -> set[str]:
        """The names that the code has used by the time it calls a function."""
        flow, used = Dataflow(), set[str]()
        for node in self.statements:
            if function in flow.reads(node):
                break
            used |= flow.reads(node)
            flow.run(node)
        return used

    @cached_property
    def names_in_the_run(self) -> set[str]:
        """The notebook's variables that its run reads before it sets them."""
        flow, opening, used = Dataflow(), opening_statements(self.statements), set[str]()
        for node in self.statements:
            if node in opening:
                used |= flow.reads(node)
            flow.run(node)
        return used

    def source(self) -> str:
        return "\n".join(map(ast.unparse, self.statements)) + "\n"


def sets_only(node: ast.stmt, parameters: Collection[str]) -> bool:
    """Whether a statement gives parameters plain values, and does nothing else."""
    names = syntax.assigned(node)
    return bool(names) and set(names) <= set(parameters) and not syntax.read_names(node)


def opens_run(node: ast.AST, *, within_functions: bool = True) -> bool:
    """Whether a statement opens one of the kit's runs, as `with Run(...)` does."""
    if isinstance(node, syntax.DEFINITIONS) and not within_functions:
        return False
    called = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
    return any("Run" in (getattr(name, "id", None), getattr(name, "attr", None)) for name in called)


def opening_statements(code: Iterable[ast.stmt]) -> list[ast.stmt]:
    """Those that open a run as they execute, be it through one of the notebook's own functions."""
    flow, openers, found = Dataflow(), set[str](), []
    for node in code:
        if isinstance(node, syntax.DEFINITIONS):
            if opens_run(node):
                openers |= syntax.bound_names(node)
        elif opens_run(node) or flow.reads(node) & openers:
            found.append(node)
        flow.run(node)
    return found


def run_definitions(code: list[ast.stmt], namespace: dict[str, Any]) -> dict[str, Any]:
    """Carry out a training notebook's code up to the point where it opens its run."""
    opening = opening_statements(code)
    for node in code[: code.index(opening[0])] if opening else code:
        exec(compile(ast.Module([node], []), "<notebook>", "exec"), namespace)
    return namespace


@cache
def training_loop(family: str) -> Callable[..., None]:
    """The function `train` of one of the kit's training notebooks, for tests and benchmarks to run."""
    cells = ("".join(cell["source"]) for cell in read_json(NOTEBOOKS / f"{family}.ipynb")["cells"])
    namespace: dict[str, Any] = {}
    exec(next(cell for cell in cells if cell.startswith("def train(")), namespace)
    return namespace["train"]


def notebook_text(cells: Sequence[str], parameters: int) -> str:
    """A notebook of code cells, one of which is tagged as its parameters."""
    made: list[dict[str, Any]] = [
        {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": source}
        for source in cells
    ]
    made[parameters]["metadata"] = {"tags": ["parameters"]}
    return json.dumps({"cells": made, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


def read_cells(content: bytes) -> tuple[list[str], list[int]]:
    """A notebook's code cells, and the positions of those that are tagged as parameters."""
    import nbformat

    try:
        cells = [cell for cell in nbformat.reads(content.decode(), 4).cells if cell.cell_type == "code"]
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ConfigError(f"not a notebook: {error}") from None
    tags = [set(cell.metadata.get("tags", [])) for cell in cells]
    tagged = [index for index, own in enumerate(tags) if own & {"parameters", "injected-parameters"}]
    return [cell.source for cell in cells], tagged
