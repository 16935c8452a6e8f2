"""Building one of the kit's agents outside its notebook, and opening the agent of a finished run."""

import ast
import sys
from pathlib import Path
from typing import Any

import safetensors.torch

from retune.attention import environment as attention
from retune.attention.agent import A2CAgent
from retune.attention.config import BEFORE_REVISION_3, AttentionConfig
from retune.config import AgentConfig
from retune.environments.parallel import ParallelEnvs
from retune.environments.resumable import ResumableEnv
from retune.errors import ConfigError, DataError
from retune.families import FAMILIES
from retune.identity.parameters import ParametersCell
from retune.notebook_code import Code, read_cells, run_definitions
from retune.runs.folder import RunFolder
from retune.runs.own_files import import_folders
from retune.value import environment as value
from retune.value.agent import ValueAgent
from retune.value.config import ValueConfig


def build(config: AgentConfig, **parts: Any) -> tuple[Any, Any]:
    """The environment and the agent, as the kit's own notebooks make them."""
    if isinstance(config, ValueConfig):
        env = ResumableEnv(lambda: value.make_env(config), config.env_seed)
        return env, ValueAgent(config, env, **parts)
    assert isinstance(config, AttentionConfig)
    envs = ParallelEnvs(
        lambda: attention.make_env(config), config.parallel_games, config.seed_for("environments"), config.processes
    )
    return envs, A2CAgent(config, envs, **parts)


def load_agent(run: str | Path, *, trust: bool = False, **changes: Any) -> ValueAgent | A2CAgent:
    """The trained agent of a run's folder, on the CPU. `agent.evaluate(episodes)` plays it again.

    trust: a run with its own network or environment can only be rebuilt by running the code in its folder.
    changes: parameters to play with, such as `device="cuda"` or `sticky_actions=0.25`.
    """
    folder = RunFolder(Path(run))
    description = folder.description()
    if description.notebook not in FAMILIES:
        raise DataError(f"{run} is a run of your own notebook, whose agent the kit does not know.")
    family, weights = FAMILIES[description.notebook], safetensors.torch.load_file(folder.require_weights())
    own = {name: description.config[name] for name in description.defaults if name not in family.parameters()}
    own = own if description.code else {}  # otherwise they are parameters of an older revision
    stored = {name: entry for name, entry in description.config.items() if name in family.parameters() or name in own}
    if family is AttentionConfig and description.revision < 3:
        stored = BEFORE_REVISION_3 | stored
    no_training = {"replay_capacity": 1, "backend": "torch"} if family is ValueConfig else {"parallel_games": 1}
    config = family.parse(stored | no_training | {"device": "cpu", "threads": 1} | changes, own, code=description.code)
    if not description.custom:
        agent = build(config)[1]
    elif trust:
        agent = _from_stored_code(folder, config)
    else:
        raise ConfigError(
            f"{run} has its own {' and '.join(description.custom)}, which only the code in {folder.code.parent} can "
            "build. If you trust that code, pass --trust, or trust=True in Python."
        )
    agent.load_weights(weights)
    if description.custom:
        agent.env.adopt(folder.record().extras.get("wrappers", {}))
    return agent


def _stored_statements(folder: RunFolder, config: AgentConfig) -> list[ast.stmt]:
    """A script and a run of format 2 have their code alone. A notebook also has the cell that sets its parameters."""
    if not folder.stored_notebook.exists():
        return ast.parse(folder.code.read_bytes()).body
    cells, (parameters,) = read_cells(folder.stored_notebook.read_bytes())
    cells.insert(parameters + 1, ParametersCell(cells[parameters]).injected(config.values))
    return Code.of(cells).statements


def _from_stored_code(folder: RunFolder, config: AgentConfig) -> ValueAgent | A2CAgent:
    places = list(map(str, import_folders(folder)))
    sys.path[:0] = places
    try:
        namespace = run_definitions(
            _stored_statements(folder, config), config.values | {"__config__": config, "__name__": "__main__"}
        )
    finally:
        for place in places:
            sys.path.remove(place)
    agents = [made for made in namespace.values() if isinstance(made, ValueAgent | A2CAgent)]
    if not agents:
        raise DataError(f"{folder.code} builds no agent before it opens its run.")
    return agents[-1]
