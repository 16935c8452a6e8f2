"""Finding a trained agent, and recording a game that it plays."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from retune.attention.agent import build_network
from retune.attention.config import AttentionConfig
from retune.attention.play import Game, decisions, open_console
from retune.attention.recording import Recording
from retune.errors import DataError
from retune.files import BUNDLED
from retune.games import atari_name
from retune.results.attention import attention_runs, variant
from retune.runs.folder import RunFolder
from retune.stats.attention import what_share


def trained_agents(
    source: str | Path,
    runs_dir: str | Path = "runs",
    agent: str | None = None,
    heads: int | None = None,
    games: list[str] | None = None,
) -> list[RunFolder]:
    """A source's runs that kept their weights: for each game, the one trained longest, and then the best."""
    found = attention_runs(source, runs_dir, one_study=False)
    candidates = [
        (config.steps, np.mean(record.evaluation or [-np.inf]), config.game, folder)
        for (config, record), folder in zip(found.runs, found.folders, strict=True)
        if folder.weights.exists() and record.diverged_iteration is None
        if agent in (None, config.agent) and heads in (None, config.heads)
        if games is None or config.game in map(atari_name, games)
    ]
    if not candidates:
        raise DataError(f"{source} has no weights of {agent or 'an agent'}{f' with {heads} heads' if heads else ''}.")
    best = {game: folder for *_, game, folder in sorted(candidates, key=lambda candidate: candidate[:2])}
    return [best[game] for game in sorted(best)]


def best_agent(runs_dir: str | Path = "runs") -> RunFolder:
    """The user's longest-trained agent, unless the bundled one has trained for longer."""
    found = trained_agents("bundled")
    with suppress(DataError):
        found = trained_agents(runs_dir) + found
    return max(found, key=lambda folder: folder.config().steps)


def record_game(folder: RunFolder, seed: int = 0, max_steps: int = 2000) -> Recording:
    """Play a test game on the CPU, to its end or for `max_steps`. A step takes 100 kB."""
    config = folder.config()
    if not isinstance(config, AttentionConfig):
        raise DataError(f"{folder.path} is not a run of TDA or DTDA.")
    emulator_seed, action_seed = np.random.SeedSequence(seed).spawn(2)
    game = Game(open_console(config.model_copy(update={"max_episode_steps": max_steps}), emulator_seed), [])
    network = build_network(config, game.console.num_actions, action_seed)
    network.load_state_dict(safetensors.torch.load_file(folder.require_weights()))
    torch.set_num_threads(1)  # one frame is too small to share out, and threads crawl beside a running sweep
    steps = []
    for _, outputs in decisions(network, config, [game], np.random.default_rng(action_seed)):
        what = what_share(outputs.queries[0, 0].numpy(), outputs.keys[0, 0].numpy())
        steps.append(
            (
                game.console.colour(),
                outputs.maps[0, 0].numpy(),
                what,
                game.counts[-1],
                outputs.values.item(),
                game.console.score,
            )
        )
    whose = "which comes with retune" if folder.path.parent == BUNDLED else f"your run with seed {config.seed}"
    return Recording(variant(config), config.game, config.steps, whose, *map(np.array, zip(*steps, strict=True)))
