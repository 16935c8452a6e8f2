"""What a kernel knows of its own notebook: the parameters that it was given, and the code that it has run."""

import ast
import os
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter

from retune.config import RunConfig, read_own
from retune.errors import ConfigError, nearest
from retune.notebook_code import PARAMETERS_MARK, SWEPT_CODE, Code, assigned, parameter_names, plain_values, statements

Config = TypeVar("Config", bound=RunConfig)


def _parameter_cells(history: list[str]) -> list[int]:
    """The positions of the parameters cell as it was last run, and of the cell that papermill has put after it."""
    marked = [index for index, cell in enumerate(history) if cell.startswith(PARAMETERS_MARK)]
    if not marked:
        raise ConfigError(f"Run the cell that begins with `{PARAMETERS_MARK}` first, and keep that line.")
    last, before = marked[-1], history[marked[-1] - 1]
    follows = before.startswith(PARAMETERS_MARK) or set(parameter_names(before)) & set(parameter_names(history[last]))
    return [last - 1, last] if history[last].startswith(f"{PARAMETERS_MARK}\n") and follows else [last]


def given(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Everything that the parameters cell or papermill has set. Pass it the notebook's `globals()`.

    papermill only warns about a name that it does not know, so the names are read from the cells themselves.
    """
    history = namespace["In"]
    return {name: namespace[name] for index in _parameter_cells(history) for name in parameter_names(history[index])}


def code_so_far(history: list[str]) -> Code:
    marked = [index for index, cell in enumerate(history) if cell.startswith(PARAMETERS_MARK)]
    return Code.of(history, {*marked, *_parameter_cells(history)})


def read_config(family: type[Config], namespace: dict[str, Any]) -> Config:
    """A training notebook's config. A name in the parameters cell that the family lacks is a parameter of your own."""
    if "__config__" in namespace:  # a stored run is being opened
        return namespace["__config__"]
    history, typed = namespace["In"], given(namespace)
    cell: dict[str, Any] = {}
    for node in statements(history[_parameter_cells(history)[0]]):
        if set(assigned(node)) - family.parameters().keys():  # papermill may have replaced the default since
            exec(compile(ast.Module([node], []), "<parameters>", "exec"), namespace | cell, cell)
    own = plain_values({name: value for name, value in cell.items() if name not in family.parameters()})
    for name, default in own.items():
        typed[name] = namespace[name] = read_own(name, default, typed[name])
    code = os.environ.get(SWEPT_CODE) or code_so_far(history).digest
    return family.parse(typed, own, code="" if code == family.baseline_code else code)


def refuse_unknown(namespace: Mapping[str, Any]) -> None:
    """Stop a notebook that papermill has given a parameter that its own cell does not list."""
    history = namespace["In"]
    known = parameter_names(history[_parameter_cells(history)[0]])
    for name in given(namespace):
        if name not in known:
            raise ConfigError(f"{name}: no such parameter. Did you mean {nearest(name, known)}?")


def listed(value: Any) -> list[Any] | None:
    """A list parameter, which `papermill -p` can only pass as text such as `Pong,Alien`."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


def truth(value: Any) -> bool:
    """A flag, which `papermill -p flag false` passes as text."""
    return TypeAdapter(bool).validate_python(value)
