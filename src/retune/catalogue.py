"""Each figure of the two papers: the notebook that draws it, with what, and the sweep behind it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from retune.errors import ConfigError
from retune.files import NOTEBOOKS, PARAMS

_FIGURE_4 = [
    "adam_epsilon",
    "batch_size",
    "conv_width",
    "dense_width",
    "discount",
    "update_horizon",
    "update_period",
    "weight_decay",
]
_FIGURE_7 = ["adam_epsilon", "weight_decay", "discount", "update_horizon", "batch_size"]


@dataclass(frozen=True)
class PaperFigure:
    paper: str
    number: int
    title: str
    stem: str  # of its notebook
    parameters: dict[str, Any] = field(default_factory=dict)
    ready: dict[str, Any] = field(default_factory=dict)  # laid over these for the published or the bundled runs
    runs_of: int | None = None  # another figure that shows the same runs

    @property
    def notebook(self) -> Path:
        return NOTEBOOKS / self.paper / f"{self.stem}.ipynb"

    def sweep(self, scale: str) -> Path:
        if self.paper == "heads":
            return PARAMS / "heads" / (f"{scale}.yaml" if scale in ("quick", "mini") else "study.yaml")
        return PARAMS / "consistency" / f"figure-{self.runs_of or self.number}-{scale}.yaml"


def _curves(number: int, title: str, **published: Any) -> PaperFigure:
    """A sweep file holds just its figure's runs. From the published runs they have to be picked."""
    everything = {"games": None, "hyperparameters": None, "agents": None, "regime": None}
    return PaperFigure("consistency", number, title, "curves", everything, {"regime": "40M"} | published)


def _maps(number: int, title: str, **agent: Any) -> PaperFigure:
    return PaperFigure("heads", number, title, "attention_maps", agent)


FIGURES = [
    PaperFigure("consistency", 1, "THC across agents, regimes and games", "thc"),
    PaperFigure("consistency", 2, "DER with each Adam ε", "regimes", {"hyperparameter": "adam_epsilon"}),
    _curves(
        3,
        "Return for each batch size",
        hyperparameters=["batch_size"],
        games=["Asterix", "Gopher", "Kangaroo", "Seaquest"],
    ),
    _curves(4, "Return in Asterix, for our choice of hyper-parameters", hyperparameters=_FIGURE_4, games=["Asterix"]),
    PaperFigure("consistency", 5, "DER with each weight decay", "regimes", {"hyperparameter": "weight_decay"}),
    PaperFigure("consistency", 6, "DER with each Adam ε", "regimes", {"hyperparameter": "adam_epsilon"}, runs_of=2),
    _curves(7, "DER in Gopher", hyperparameters=_FIGURE_7, games=["Gopher"], agents=["der"]),
    _maps(1, "Attention maps", agent="tda", heads=4, games=None),
    PaperFigure("heads", 2, "The architecture", "architecture"),
    PaperFigure("heads", 3, "Training curves and test returns", "scores"),
    PaperFigure("heads", 4, "Head counts over training", "head_counts", {"over": "training"}),
    PaperFigure("heads", 5, "Head counts over the course of a game", "head_counts", {"over": "game"}),
    _maps(6, "Attention maps", agent="dtda", heads=4, games=["SpaceInvaders", "Seaquest"]),
    _maps(7, "Attention maps", agent="dtda", heads=8, games=["Seaquest"]),
]


def find(paper: str, name: str) -> PaperFigure:
    match = re.fullmatch(r"(?:fig(?:ure)?[-_ ]?)?(\d)", name.strip().casefold())
    for figure in FIGURES:
        if match and (figure.paper, figure.number) == (paper, int(match[1])):
            return figure
    raise ConfigError(f"There is no {name!r}. Each paper has figure-1 to figure-7.")
