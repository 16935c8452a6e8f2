"""What the attention agents record beyond the results table: test games, head counts and probes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.files import BUNDLED
from retune.games import is_minatar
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
    about: dict[str, object]  # as the results table's `attrs`

    def _frame(self, columns: list[str], rows: list[list[Any]]) -> pd.DataFrame:
        described = [
            (variant(run), run.game, run.seed, *row)
            for (run, _), own in zip(self.runs, rows, strict=True)
            for row in own
        ]
        frame = pd.DataFrame(described, columns=["agent", "game", "seed", *columns])
        frame.attrs = dict(self.about)
        return frame

    def curves(self) -> pd.DataFrame:
        """The mean of the last 50 games, at the end of each iteration."""
        rows = [
            [
                ((i + 1) * run.config["steps_per_iteration"], score)
                for i, score in enumerate(record.scores)
                if score is not None
            ]
            for run, record in self.runs
        ]
        return self._frame(["step", "score"], rows)

    def test_games(self) -> pd.DataFrame:
        """Every test game, with its player: `trained`, and a run's baselines, `blind`, `untrained` and `random`."""
        players = [{"trained": record.evaluation} | record.extras.get("baselines", {}) for _, record in self.runs]
        rows = [[(player, score) for player, scores in own.items() for score in scores] for own in players]
        return self._frame(["player", "score"], rows)

    def _probes(self, name: str) -> list[Any]:
        return [record.extras.get("probes", {}).get(name, {}) for _, record in self.runs]

    def probe_games(self) -> pd.DataFrame:
        """Every game that a run played under a probe, such as `as trained`, `random count` or `without head 2`."""
        rows = [
            [(probe, number, score) for probe, scores in own.items() for number, score in enumerate(scores)]
            for own in self._probes("returns")
        ]
        return self._frame(["probe", "episode", "score"], rows)

    def probe_counts(self) -> pd.DataFrame:
        """The steps of the games `as trained`, by tenth of the game and by head count."""
        rows = [
            [(tenth, count, steps) for tenth, row in enumerate(own) for count, steps in enumerate(row, 1)]
            for own in self._probes("counts")
        ]
        return self._frame(["tenth", "heads", "steps"], rows)

    def object_weights(self) -> pd.DataFrame:
        """In MinAtar, each head's mean weight on each kind of object and near it, beside an even map's."""
        columns = ["head", "object", "on", "on_chance", "near", "near_chance"]
        return self._frame(
            columns, [[[row[name] for name in columns] for row in own] for own in self._probes("objects")]
        )

    def head_counts(self) -> pd.DataFrame:
        """The steps of DTDA's snapshot games, by head count and tenth of the game. `full` marks Figure 4's games."""
        rows = [
            [
                (
                    (done := game["iteration"] + 1) * run.config["steps_per_iteration"],
                    done % run.config["snapshot_period"] == 0,
                    number,
                    part,
                    count + 1,
                    steps,
                )
                for number, game in enumerate(record.extras["snapshots"])
                for (part, count), steps in np.ndenumerate(game["counts"])
            ]
            for run, record in self.runs
        ]
        return self._frame(["step", "full", "snapshot", "tenth", "heads", "steps"], rows)

    def head_entropy(self) -> pd.DataFrame:
        """The entropy of DTDA's head policy in nats, averaged over the training steps since the row before."""
        rows = [
            [
                (run.config["heads"], point["step"], point["head_entropy"])
                for point in record.metrics
                if "head_entropy" in point
            ]
            if run.agent == "dtda"
            else []
            for run, record in self.runs
        ]
        return self._frame(["heads", "step", "entropy"], rows)


def attention_runs(
    source: str | Path | Sequence[str | Path], runs_dir: str | Path = "runs", *, one_study: bool = True
) -> AttentionRuns:
    """A source's finished TDA and DTDA runs.

    As one study, they may differ in agent, heads, game and seed alone. The bundled study is the one in MinAtar.
    """
    found = finished_runs(source, runs_dir)
    pairs = [(run, folder) for folder, run, _ in found.runs if run.notebook == "train_attention_agent"]
    if one_study:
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
    notes = list(found.notes)
    runs = [(run, folder.record()) for run, folder in pairs]
    if diverged := [folder.path.name for _, folder in pairs if folder.result().diverged_iteration is not None]:
        notes.append(f"{len(diverged)} runs diverged, and count as random play from then on: {some(diverged)}.")
    length = f"Trained for {pairs[0][0].steps:,} steps (the paper: 16,800,000)."
    if is_minatar(pairs[0][0].game):
        length = f"This is MinAtar and not Atari, with a smaller network. {length}"
    return AttentionRuns(runs, [folder for _, folder in pairs], {"source": found.source, "notes": [length, *notes]})
