"""The consistency paper's own runs, fetched on demand and checked against their sums.

They are the work of Obando-Ceron, Araújo, Courville and Castro, who publish them under the MIT licence.
"""

import hashlib
import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pooch

from retune.errors import DataError, did_you_mean
from retune.files import cache_dir
from retune.results.model import About
from retune.results.table import arranged
from retune.runs.format_1 import SCHEDULES
from retune.spelling import agent_name, fold, label

REPOSITORY = "joaogui1/Consistent-Data-Analysis"
COMMIT = "9bb88324a39243f5d8bf8a1b770e529cf20a8d20"
URL = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}/"
SOURCE = "the published runs of Obando-Ceron et al. (2024)"

FILES = {
    "adam_epsilon": "epsilon",
    "batch_size": "batch_sizes",
    "conv_activation": "layer_funct_conv",
    "conv_blocks": "convs",
    "conv_normalization": "normalizations_convs",
    "conv_width": "CNN_widths",
    "dense_activation": "layer_funct_dense",
    "dense_layers": "depths",
    "dense_normalization": "normalizations",
    "dense_width": "widths",
    "discount": "gammas",
    "exploration_epsilon": "eps_train",
    "learning_rate": "learning_rate",
    "min_replay_history": "min_replay_history",
    "num_atoms": "num_atoms",
    "replay_capacity": "replay_capacity",
    "reward_clipping": "clip_rewards",
    "target_update_period": "target_update_periods",
    "update_horizon": "update_horizon",
    "update_period": "update_periods",
    "weight_decay": "weightdecay",
}
# What the authors' Figure 1 leaves out, across each kind of setting.
LEFT_OUT = {"agent": ["num_atoms"], "regime": ["num_atoms", "min_replay_history", "replay_capacity"]}
_RETRIES = 2  # of each download
_SUMS = dict(line.split() for line in Path(__file__).with_name("published-sums.txt").read_text().splitlines())
_HOW_TO_SUPPLY = (
    f"To supply a copy, clone https://github.com/{REPOSITORY}, check out {COMMIT[:12]}, "
    "and set RETUNE_PUBLISHED_DIR to that folder."
)


class UnavailableError(DataError):
    """The published runs can be neither found nor downloaded."""


def fetch(name: str) -> bytes:
    """One file's bytes, after checking their sum: they are about to be unpickled."""
    try:
        if local := os.environ.get("RETUNE_PUBLISHED_DIR"):
            path = Path(local).expanduser() / name
        else:
            pooch.get_logger().setLevel("WARNING")
            url = os.environ.get("RETUNE_PUBLISHED_URL", URL).rstrip("/") + "/"
            store = pooch.create(cache_dir() / "published", url, registry=_SUMS, retry_if_failed=_RETRIES)
            path = Path(store.fetch(name))
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        cause = "the download failed" if "requests" in type(error).__module__ else str(error).rstrip(".")
        raise UnavailableError(f"The authors' file {name} cannot be had: {cause}. {_HOW_TO_SUPPLY}") from error
    if hashlib.sha256(content).hexdigest() != _SUMS[name]:
        raise UnavailableError(f"{path} is not the authors' file: its checksum differs. {_HOW_TO_SUPPLY}")
    return content


def file_names(hyperparameters: Sequence[str] | None, regimes: Sequence[str] | None) -> dict[tuple[str, str], str]:
    return {
        (regime, hyperparameter): f"data/{regime}_experiments/curves_all_games/{FILES[hyperparameter]}.pickle"
        for regime in _known("regime", regimes, list(SCHEDULES))
        for hyperparameter in _known("hyperparameter", hyperparameters, list(FILES))
    }


def load_published(hyperparameters: Sequence[str] | None = None, regimes: Sequence[str] | None = None) -> pd.DataFrame:
    """The results table of all 48,230 runs, or of just some sweeps, for which only their files are fetched."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # the files name NumPy 1's modules
        files = {
            key: pd.read_pickle(io.BytesIO(fetch(name))) for key, name in file_names(hyperparameters, regimes).items()
        }
    sweeps = [
        _tidy(content["returns"], agent_name(key.removesuffix("_" + FILES[hyperparameter])), regime, hyperparameter)
        for (regime, hyperparameter), agents in files.items()
        for key, content in agents.items()
    ]
    return arranged(pd.concat(sweeps), About(SOURCE, ["the mean training return of each iteration, by agent steps"]))


def _known(column: str, wanted: Sequence[str] | None, names: list[str]) -> list[str]:
    folded = {fold(name): name for name in names}
    for name in wanted or []:
        if fold(name) not in folded:
            raise DataError(f"{column}: the published runs have no {name!r}.{did_you_mean(name, names)}")
    return list(dict.fromkeys(folded[fold(name)] for name in wanted or names))


def _tidy(frame: pd.DataFrame, agent: str, regime: str, hyperparameter: str) -> pd.DataFrame:
    frame = frame.reset_index(drop=True)
    labels = frame["sweep"].unique()
    values = {
        text: label(text.removesuffix(" (default)").replace("BatchNorm", "batch").replace("LayerNorm", "layer"))
        for text in labels
    }
    default = next((values[text] for text in labels if text.endswith("(default)")), "none")  # unmarked in one sweep
    table = pd.DataFrame(
        {
            "agent": agent,
            "regime": regime,
            "hyperparameter": hyperparameter,
            "value": frame["sweep"].map(values),
            "game": frame["env"],
            "seed": frame["step"].eq(0).groupby([frame["sweep"], frame["env"]]).cumsum() - 1,  # a run starts at 0
            "iteration": frame["step"],
            "step": (frame["step"] + 1) * SCHEDULES[regime]["steps_per_iteration"],
            "score": frame["val"].astype(float),
            "score_kind": "training",
            "diverged": False,
        }
    )
    table["is_default"] = table["value"] == default
    return table[table["iteration"] < SCHEDULES[regime]["iterations"]]
