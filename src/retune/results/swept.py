"""The sweeps behind a results table: what they ran, and with which values, so that another can go on from them."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from retune.config import RunConfig, read_own
from retune.errors import DataError
from retune.results.stored import finished_runs
from retune.spelling import label
from retune.sweeps.lists import SweepList, sweep_lists
from retune.sweeps.plan import saved_runs


@dataclass(frozen=True)
class Swept:
    trainer: dict[str, str]  # as a `SweepList` has it
    configs: list[RunConfig]  # of the finished runs
    scores: list[float]  # the last of each
    last_seed: int  # of any run that was planned

    @classmethod
    def of(cls, sources: list[str], runs_dir: Path, table: pd.DataFrame) -> Self:
        """Only the agents, regimes and environments that the table has."""
        runs = {run.folder.path: run for run in finished_runs(sources, runs_dir).runs}
        settings = set(table[["agent", "regime", "game"]].drop_duplicates().itertuples(index=False, name=None))
        found, trainers, seeds = {}, [], [0]
        for path in (path for folder in dict.fromkeys(run.parent for run in runs) for path in sweep_lists(folder)):
            if not (trainer := SweepList.read(path).trainer):
                continue
            for config in saved_runs(path)[1]:
                seeds.append(config.setting.seed)
                if (run := runs.get(config.runs_dir / config.name)) and config.setting[:3] in settings:
                    found[config.name] = config, run.result.scores[-1]
                    trainers.append(trainer)
        if not found:
            raise DataError("--next goes on from a sweep, and no sweep of this release has these runs in its list.")
        if len({config.code for config, _ in found.values()}) > 1:
            raise DataError("--next writes one sweep, and these runs are of several. Name one sweep's file as SOURCE.")
        configs, scores = zip(*found.values(), strict=True)
        if "seed" not in configs[0].roles:
            raise DataError("--next needs fresh seeds, and these runs have no parameter called seed.")
        return cls(trainers[-1], list(configs), list(scores), max(seeds))

    @property
    def roles(self) -> dict[str, str]:
        return self.configs[0].roles

    @cached_property
    def _values(self) -> pd.DataFrame:
        """Each run's hyper-parameters, as labels."""
        names = [name for name in self.configs[0].defaults if name not in self.roles.values()]
        rows = [config.values for config in self.configs]
        return pd.DataFrame([{name: label(row[name]) for name in names} for row in rows])

    @cached_property
    def varied(self) -> list[str]:
        return list(self._values.columns[self._values.nunique() > 1])

    @cached_property
    def configurations(self) -> list[dict[str, str]]:
        """Those of the study itself, without any that only a test on fresh seeds has run."""
        own = self._values[[config.setting.seed in self.seeds for config in self.configs]]
        return own[self.varied].drop_duplicates().to_dict("records")

    @property
    def fixed(self) -> dict[str, Any]:
        moving = [*self.varied, self.roles["seed"], self.roles.get("game")]
        return {name: value for name, value in self.configs[0].as_parameters().items() if name not in moving}

    @property
    def defaults(self) -> dict[str, str]:
        """Empty for a command, which has none."""
        if "command" in self.trainer:
            return {}
        return {name: label(self.configs[0].defaults[name]) for name in self.varied}

    def typed(self, values: dict[str, str]) -> dict[str, Any]:
        """From labels to values as the runs had them, since a command may tell `True` from `true`."""
        return {name: self._spellings.get((name, text), read_own(name, None, text)) for name, text in values.items()}

    @cached_property
    def _spellings(self) -> dict[tuple[str, str], Any]:
        rows = [config.values for config in self.configs]
        return {(name, label(row[name])): row[name] for row in rows for name in self.varied}

    def _game(self, config: RunConfig) -> Any:
        return config.values[self.roles["game"]] if "game" in self.roles else ""

    @cached_property
    def games(self) -> list[Any]:
        return list(dict.fromkeys(map(self._game, self.configs)))

    @cached_property
    def seeds(self) -> list[int]:
        """Those that more than two configurations have, or all of a study that has only two."""
        least = min(len(self._values.drop_duplicates()), 3)
        runs = self._values.assign(_seed=[config.setting.seed for config in self.configs])
        counts = runs.drop_duplicates()["_seed"].value_counts()
        usual = [seed for seed, count in counts.items() if count >= least]
        return sorted(usual or counts.index.tolist())

    def first_seeds(self, count: int) -> list[int]:
        """The study's seeds, and as many of the next as make that count."""
        return [*self.seeds, *itertools.islice(itertools.count(self.seeds[-1] + 1), max(count - len(self.seeds), 0))]

    def key(self, values: dict[str, str], game: Any, seed: int) -> tuple[Any, ...]:
        return *(values[name] for name in self.varied), game, seed

    @cached_property
    def finished(self) -> set[tuple[Any, ...]]:
        pairs = zip(self._values.to_dict("records"), self.configs, strict=True)
        return {self.key(values, self._game(config), config.setting.seed) for values, config in pairs}

    def middling(self) -> dict[str, str]:
        """The configuration whose mean rank in the environments is the median."""
        games = [self._game(config) for config in self.configs]
        ranks = pd.Series(self.scores, dtype=float).groupby(games).rank(pct=True)
        means = ranks.groupby([self._values[name] for name in self.varied]).mean().sort_values()
        return means.index.to_frame().iloc[(len(means) - 1) // 2].to_dict()

    def check(self, values: dict[str, str]) -> None:
        """Raise a ConfigError for a value that the kit's own agents refuse."""
        family = type(self.configs[0])
        for name in values.keys() & family.parameters().keys():
            family.read(name, values[name])
