"""What the attention agents record beyond the results table: curves, test games and head counts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.files import BUNDLED
from retune.games import is_minatar
from retune.notes import Kind, note_on
from retune.results.model import About
from retune.results.stored import finished_runs
from retune.runs.description import Description
from retune.runs.folder import RunFolder
from retune.runs.own_files import versions
from retune.runs.record import Record
from retune.spelling import AGENT_TITLES


def variant(run: Description) -> str:
    """An agent as the paper names it, such as DTDA (4H)."""
    return f"{AGENT_TITLES.get(run.agent, run.agent)} ({run.config['heads']}H)"


@dataclass(frozen=True)
class AttentionRuns:
    runs: list[tuple[Description, Record]]
    folders: list[RunFolder]
    about: About

    def frame(
        self, columns: list[str], rows_of: Callable[[Description, Record], Iterable[Sequence[Any]]]
    ) -> pd.DataFrame:
        """The rows that a function makes of each run, after its `agent`, `game` and `seed`."""
        rows = [(variant(run), run.game, run.seed, *row) for run, record in self.runs for row in rows_of(run, record)]
        return self.about.on(pd.DataFrame(rows, columns=["agent", "game", "seed", *columns]))

    def curves(self) -> pd.DataFrame:
        """The mean of the last 50 games, at the end of each iteration."""
        return self.frame(["step", "score"], _curve)

    def test_games(self) -> pd.DataFrame:
        """Every test game, with its player: `trained`, and a run's baselines, `blind`, `untrained` and `random`."""
        return self.frame(["player", "score"], _test_games)

    def head_counts(self) -> pd.DataFrame:
        """The steps of DTDA's snapshot games, by head count and tenth of the game. `full` marks Figure 4's games."""
        return self.frame(["step", "full", "snapshot", "tenth", "heads", "steps"], _head_counts)


def _curve(run: Description, record: Record) -> Iterator[tuple[int, float]]:
    for done, score in enumerate(record.scores, 1):
        if score is not None:
            yield done * run.config["steps_per_iteration"], score


def _test_games(_run: Description, record: Record) -> Iterator[tuple[str, float]]:
    for player, scores in ({"trained": record.evaluation} | record.extras.get("baselines", {})).items():
        for score in scores:
            yield player, score


def _head_counts(run: Description, record: Record) -> Iterator[tuple[Any, ...]]:
    for number, game in enumerate(record.extras["snapshots"]):
        done = game["iteration"] + 1
        step, full = done * run.config["steps_per_iteration"], done % run.config["snapshot_period"] == 0
        for (tenth, count), steps in np.ndenumerate(game["counts"]):
            yield step, full, number, tenth, count + 1, steps


def attention_runs(
    source: str | Path | Sequence[str | Path], runs_dir: str | Path = "runs", *, one_study: bool = True
) -> AttentionRuns:
    """A source's finished TDA and DTDA runs.

    As one study, they may differ in agent, heads, game and seed alone. The bundled Atari agent is no part of
    the study in MinAtar.
    """
    found = finished_runs(source, runs_dir)
    pairs = [(run, folder) for folder, run, _ in found.runs if run.notebook == "train_attention_agent"]
    if one_study and any(is_minatar(run.game) for run, _ in pairs):
        pairs = [(run, folder) for run, folder in pairs if folder.path.parent != BUNDLED or is_minatar(run.game)]
    if not pairs:
        raise DataError(f"{source} has no finished run of TDA or DTDA.")
    pairs.sort(key=lambda pair: (pair[0].agent != "tda", pair[0].config["heads"], pair[0].game, pair[0].seed))
    settings = pd.DataFrame(
        [run.changes | {"revision": run.revision, "suite": is_minatar(run.game)} for run, _ in pairs]
    )
    differing = settings.drop(columns="heads", errors="ignore").nunique(dropna=False) > 1
    named = [(run.agent, code) for (run, _), code in zip(pairs, versions([run for run, _ in pairs]), strict=True)]
    differing["code"] = len(set(named)) > len(dict(named))
    if one_study and differing.any():
        raise DataError(
            f"The attention runs in {source} differ in {some(differing.index[differing])}, so they cannot be pooled. "
            "Name one study's sweep file as the source."
        )
    runs = [(run, folder.record()) for run, folder in pairs]
    diverged = [folder.path.name for _, folder in pairs if folder.result().diverged_iteration is not None]
    length = f"Trained for {pairs[0][0].steps:,} steps (the paper: 16,800,000)."
    if is_minatar(pairs[0][0].game):
        length = f"This is MinAtar and not Atari, with a smaller network. {length}"
    about = About(found.source, notes=[length, *found.notes, *note_on(Kind.DIVERGED, diverged)])
    return AttentionRuns(runs, [folder for _, folder in pairs], about)
