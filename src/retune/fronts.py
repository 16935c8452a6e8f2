"""A package's few public names. Each is imported at its first use, so that the package itself loads nothing."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def front(modules: dict[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. modules: from each one within retune to the names that it gives."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(name)
        return getattr(import_module(f"retune.{homes[name]}"), name)

    return find, lambda: sorted(homes)
