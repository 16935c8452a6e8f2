"""The parameters that a notebook was given, misspelt ones included."""

import ast
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from retune.errors import ConfigError, nearest

_OURS, _INJECTED = "# Parameters:", "# Parameters\n"  # how our cell and papermill's begin


def _assigned(cell: str) -> list[str]:
    nodes = ast.walk(ast.parse(cell))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _cells(namespace: Mapping[str, Any]) -> list[str]:
    """Our parameters cell as it was last run, and whatever papermill has put after it."""
    history = namespace["In"]
    start = max((index for index, cell in enumerate(history) if cell.startswith(_OURS)), default=None)
    if start is None:
        raise ConfigError(f"Run the cell that begins with `{_OURS}` first, and keep that line.")
    return [history[start], *(cell for cell in history[start:] if cell.startswith(_INJECTED))]


def given(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Everything that the parameters cell or papermill has set. Pass it the notebook's `globals()`.

    papermill only warns about a name that it does not know, so the names are read from the cells themselves.
    """
    return {name: namespace[name] for cell in _cells(namespace) for name in _assigned(cell)}


def refuse_unknown(namespace: Mapping[str, Any]) -> None:
    """Stop a notebook that papermill has given a parameter that its own cell does not list."""
    known = _assigned(_cells(namespace)[0])
    for name in given(namespace):
        if name not in known:
            raise ConfigError(f"{name}: no such parameter. Did you mean {nearest(name, known)}?")


def listed(value: Any) -> list[Any] | None:
    """A list parameter, which `papermill -p` can only pass as text such as `Pong,Alien`."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


def truth(value: Any) -> bool:
    """A flag, which `papermill -p flag false` passes as text."""
    return TypeAdapter(bool).validate_python(value)
