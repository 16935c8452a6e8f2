"""What a user's own loop remembers outside the parts that a checkpoint keeps.

Without that, a run that is continued would differ from an unbroken one. The global random generators are kept for it.
Anything else can only be noticed: a variable that was there before the first step, and has changed since.
"""

import hashlib
import random
from collections import deque
from collections.abc import Mapping
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from retune.runs.training import Agent

_DEPTH = 4  # of containers and objects within one another


def generators() -> dict[str, Any]:
    """The states of Python's, NumPy's and torch's global generators."""
    on_gpu = torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None
    numpy = np.random.get_state(legacy=False)  # noqa: NPY002
    return {"python": random.getstate(), "numpy": numpy, "torch": torch.get_rng_state(), "cuda": on_gpu}


def restore_generators(state: dict[str, Any]) -> None:
    version, words, gaussian = state["python"]
    random.setstate((version, tuple(words), gaussian))
    inner = state["numpy"]["state"] | {"key": np.asarray(state["numpy"]["state"]["key"])}
    np.random.set_state(state["numpy"] | {"state": inner})  # noqa: NPY002
    torch.set_rng_state(torch.from_numpy(np.asarray(state["torch"])))
    if state["cuda"] is not None and torch.cuda.is_initialized():
        torch.cuda.set_rng_state(torch.from_numpy(np.asarray(state["cuda"])))


class LoopVariables:
    """The loop's local variables, the notebook's `names` that it uses, and what a subclass adds to the agent.

    kept: the objects that a checkpoint has.
    """

    def __init__(self, loop: FrameType, names: set[str], agent: Agent, kept: list[object]) -> None:
        self._loop, self._names, self._agent = loop, names, agent
        within = [getattr(agent, name) for name in agent.kits_attributes]
        networks = [part for part in within if isinstance(part, torch.nn.Module)]
        within += [inner for network in networks for inner in (*network.modules(), *network.parameters())]
        self._kept = [*kept, *within]
        self._at_first = self._fingerprints()

    def changed(self) -> list[str]:
        now = self._fingerprints()
        return sorted(name for name, before in self._at_first.items() if now.get(name) != before)

    def _fingerprints(self) -> dict[str, str]:
        loop, agent = self._loop, self._agent
        variables = {name: value for name, value in loop.f_globals.items() if name in self._names}
        if loop.f_locals is not loop.f_globals:
            variables |= loop.f_locals
        if type(agent).state.__module__.startswith("retune."):  # a subclass with its own `state` sees to itself
            variables |= {f"agent.{name}": vars(agent)[name] for name in vars(agent).keys() - agent.kits_attributes}
        skipped = {id(part) for part in self._kept}
        return {name: repr(_outline(value, skipped, _DEPTH)) for name, value in variables.items()}


def _outline(value: Any, skipped: set[int], depth: int) -> object:
    if isinstance(value, int | float | str | np.generic | None):
        return value
    if id(value) in skipped or not depth or isinstance(value, type | FunctionType | ModuleType):
        return None
    if isinstance(value, torch.Generator):
        value = value.get_state()
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    inside: Any
    if isinstance(value, np.random.RandomState | random.Random):
        inside = value.get_state() if isinstance(value, np.random.RandomState) else value.getstate()
    elif isinstance(value, Mapping):
        inside = value.values()
    elif isinstance(value, list | tuple | set | deque):
        inside = value
    else:
        inside = getattr(value, "__dict__", {}).values()
    return hashlib.sha256(repr([_outline(item, skipped, depth - 1) for item in inside]).encode()).hexdigest()
