"""What a user's wrappers have gathered in training, such as the running mean of the observations.

An agent has learned from observations as those numbers shaped them, so evaluation must begin with them too.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

from retune.environments.registry import RawReturn


def gathered(env: gymnasium.Env[Any, Any], fresh: gymnasium.Env[Any, Any]) -> dict[str, Any]:
    """The numbers and arrays in which the wrappers of `env` differ from new ones, as JSON can carry them."""
    at_first = {path: getattr(owner, name) for path, owner, name in _places(fresh)}
    found = {path: getattr(owner, name) for path, owner, name in _places(env)}
    return {
        path: np.asarray(value).tolist()
        for path, value in found.items()
        if path in at_first and _is_numeric(value) and not np.array_equal(value, at_first[path])
    }


def adopt(env: gymnasium.Env[Any, Any], numbers: Mapping[str, Any]) -> None:
    for path, owner, name in _places(env):
        if path in numbers:
            value, was = numbers[path], getattr(owner, name)
            if isinstance(value, list):
                value = np.array(value, was.dtype if isinstance(was, np.ndarray) and was.dtype.kind == "f" else None)
            setattr(owner, name, value)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.ndarray | np.number) and np.asarray(value).dtype.kind in "iuf"


def _places(env: gymnasium.Env[Any, Any]) -> Iterator[tuple[str, object, str]]:
    """Each attribute of a wrapper around the kit's environment, and of the plain objects that such a wrapper holds."""
    depth = 0
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, RawReturn):
        for name, value in vars(env).items():
            yield f"{depth}.{name}", env, name
            if not isinstance(value, gymnasium.Env | gymnasium.Space | type) and not callable(value):
                yield from ((f"{depth}.{name}.{inner}", value, inner) for inner in getattr(value, "__dict__", {}))
        env, depth = env.env, depth + 1
