"""Finding a trained agent, and recording an episode that it plays."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from retune.agents import load_agent
from retune.attention.agent import A2CAgent
from retune.environments.minatar import object_kinds
from retune.environments.resumable import ResumableEnv
from retune.errors import DataError
from retune.figures.attention_maps import board_picture, export_film
from retune.figures.film import STEPS_PER_SECOND, write_film
from retune.files import BUNDLED
from retune.games import game_title, is_minatar
from retune.results.attention import attention_runs, variant
from retune.results.recording import Recording
from retune.runs.folder import RunFolder
from retune.stats.attention import what_share

_SMALLEST_FILM = 200  # pixels along the longer side


def trained_agents(
    source: str | Path,
    runs_dir: str | Path = "runs",
    agent: str | None = None,
    heads: int | None = None,
    games: list[str] | None = None,
    *,
    trust: bool = False,
) -> list[RunFolder]:
    """A source's runs that kept their weights: for each game, the one trained longest, and then the best.

    games: each an id, or a title such as `Seaquest`, which stands for that game in Atari and in MinAtar.
    trust: also take runs that can only play by running the code in their folder.
    """
    found, candidates = attention_runs(source, runs_dir, one_study=False), []
    wanted = {game if is_minatar(game) else game_title(game) for game in games or []}
    for (run, record), folder in zip(found.runs, found.folders, strict=True):
        playable = folder.weights.exists() and record.diverged_iteration is None and (trust or not run.custom)
        asked_for = agent in (None, run.agent) and heads in (None, run.config["heads"])
        if playable and asked_for and (not wanted or wanted & {run.game, game_title(run.game)}):
            candidates.append((run.steps, np.mean(record.evaluation or [-np.inf]), run.game, folder))
    if not candidates:
        raise DataError(f"{source} has no weights of {agent or 'an agent'}{f' with {heads} heads' if heads else ''}.")
    best = {game: folder for *_, game, folder in sorted(candidates, key=lambda candidate: candidate[:2])}
    return [best[game] for game in sorted(best)]


def best_agent(
    runs_dir: str | Path = "runs", agent: str | None = None, heads: int | None = None, game: str | None = None
) -> RunFolder:
    """The user's longest-trained such attention agent, or else the bundled one, which by default is DTDA (4H)."""
    games = [game] if game else None
    try:
        folders = trained_agents(runs_dir, agent=agent, heads=heads, games=games)
    except DataError:
        folders = trained_agents("bundled", agent=agent or "dtda", heads=heads or 4, games=games)
    return max(folders, key=lambda folder: folder.description().steps)


def record_game(folder: RunFolder, seed: int = 0, max_steps: int = 2000, *, trust: bool = False) -> Recording:
    """An attention agent's evaluation episode, to its end or for `max_steps`. A step takes 100 kB."""
    agent, run, steps = load_agent(folder.path, trust=trust), folder.description(), []
    if not isinstance(agent, A2CAgent):
        raise DataError(f"{folder.path} is not a run of TDA or DTDA.")
    minatar, content = agent.config.minatar, agent.network.sizes.content
    for (episode,), outputs in itertools.islice(agent.play(seed), max_steps):
        screen = board_picture(episode.frame) if minatar else episode.env.render()
        what = what_share(outputs.queries[0].numpy(), outputs.keys[0].numpy(), content)
        steps.append((screen, outputs.maps[0].numpy(), what, episode.count, outputs.values.item(), episode.score))
    screens, maps, what, counts, values, scores = map(np.array, zip(*steps, strict=True))
    whose = "which comes with retune" if folder.path.parent == BUNDLED else f"your run with seed {run.seed}"
    objects = tuple(object_kinds(agent.env)) if minatar else ()
    return Recording(variant(run), run.game, run.steps, whose, screens, maps, what, counts, values, scores, objects)


def film(run: Path, path: Path, *, seed: int = 0, max_steps: int = 2000, trust: bool = False) -> tuple[int, float]:
    """Write an evaluation episode of any run with weights, and return its steps and its score."""
    if "heads" in RunFolder(run).description().defaults:
        export_film(recording := record_game(RunFolder(run), seed, max_steps, trust=trust), path)
        return len(recording), float(recording.scores[-1])
    agent, scores = load_agent(run, trust=trust), []
    assert not isinstance(agent, A2CAgent)

    def frames() -> Iterator[np.ndarray]:
        for env, info in itertools.islice(agent.play(1, seed), max_steps):
            scores.append(info["episode"]["r"] if "episode" in info else info.get("raw_return", 0.0))
            yield _picture(env)

    write_film(frames(), path, agent.env.metadata.get("render_fps") or STEPS_PER_SECOND)
    return len(scores), scores[-1]


def _picture(env: ResumableEnv) -> np.ndarray:
    if env.render_mode != "rgb_array":
        raise DataError("This environment cannot be filmed, since it does not render as `rgb_array`.")
    picture: Any = env.render()
    picture = picture if picture.dtype == np.uint8 else (picture * 255).astype(np.uint8)
    zoom = -(-_SMALLEST_FILM // max(picture.shape[:2]))
    return picture.repeat(zoom, 0).repeat(zoom, 1)
