"""What the configs of both agent families share: reading what people type, clear errors, and the run's id."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from retune.errors import ConfigError, nearest
from retune.games import atari_name, rom_ids
from retune.spelling import agent_name, fold, number

# These say how a run is carried out, not what it is, so its id leaves them out.
EXECUTION = frozenset({"device", "threads", "cuda_graphs", "runs_dir", "checkpoint_seconds", "keep_weights"})
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SYNONYMS = {"batchnorm": "batch", "layernorm": "layer", "swish": "silu", "hardswish": "hardsilu"}
_SYNONYMS |= dict.fromkeys(["", "null", "off", "no", "false", "nonnormalization"], "none")
_USUAL_STICKINESS = 0.25


class RunConfig(BaseModel):
    """The parameters that every run has. Build one with `parse`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    notebook: ClassVar[str]
    revision: ClassVar[int]  # raised whenever a change, to a default too, alters what is learned
    presets: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {}  # defaults that follow from another parameter

    agent: str
    game: str = Field("Pong", description="an Atari game, as ALE v5 spells it")
    seed: int = Field(0, ge=0, lt=2**63, description="seeds the weights, the emulator and every draw")
    iterations: int = Field(ge=1, description="points on the learning curve")
    steps_per_iteration: int = Field(ge=1, description="agent steps in an iteration")
    max_episode_steps: int = Field(27_000, ge=1, description="a game is cut here; a cut is not terminal")
    eval_episodes: int = Field(100, ge=0, description="test games after training")
    sticky_actions: float = Field(0.0, ge=0, lt=1, description="chance that a frame repeats the last action")

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="`auto` is CUDA where there is one")
    threads: int = Field(1, ge=1, description="torch's CPU threads; a run keeps the count that it began with")
    cuda_graphs: bool = Field(True, description="replay acting and learning as CUDA graphs")
    runs_dir: Path = Field(Path("runs"), description="the folder that holds the run's folder")
    checkpoint_seconds: float = Field(300.0, ge=0, description="time between checkpoints")
    keep_weights: bool = Field(False, description="keep the final weights")

    @classmethod
    def parse(cls, typed: Mapping[str, Any]) -> Self:
        """Validate parameters as papermill or a sweep file hands them over. None stands for the default."""
        names = cls.parameters()
        for name in typed:
            if name not in names:
                raise ConfigError(f"{name}: no such parameter. Did you mean {nearest(name, names)}?")
        given = {name: cls.read(name, value) for name, value in typed.items() if value is not None}
        try:
            config = cls(**cls._preset_values(given) | given)
        except ValidationError as error:
            raise ConfigError("\n".join(map(_explain, error.errors()))) from None
        config.check()
        return config

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Any]:
        return dict(cls.model_fields)

    @classmethod
    def read(cls, name: str, value: Any) -> Any:
        """Give one typed value its parameter's type."""
        if isinstance(value, list | tuple | dict | set):
            raise ConfigError(f"{name}: takes one value, not {value!r}. A sweep file runs several.")
        return _read(name, cls.parameters()[name].annotation, str(value).strip())

    @classmethod
    def _preset_values(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, preset in cls.presets.items():
            values |= preset[given.get(name, cls.parameters()[name].default)]
        return values

    def check(self) -> None:
        """Refuse values that are possible alone but not together."""

    def memory_bytes(self) -> int:
        """About how much memory the run's tensors take at their peak."""
        raise NotImplementedError

    def weight_bytes(self) -> int:
        raise NotImplementedError

    def checkpoint_bytes(self) -> int:
        raise NotImplementedError

    @property
    def regime_name(self) -> str:
        raise NotImplementedError

    @property
    def steps(self) -> int:
        """The agent steps that are scheduled."""
        return self.iterations * self.steps_per_iteration

    @property
    def defaults(self) -> dict[str, Any]:
        """Each parameter's default for this agent and regime."""
        return _defaults(type(self), tuple((name, getattr(self, name)) for name in self.presets))

    @cached_property
    def changes(self) -> dict[str, Any]:
        """The parameters that define the run, less those that are at their default."""
        values, always = vars(self), {"agent", "game", "seed", *self.presets}
        return {
            name: values[name]
            for name, default in self.defaults.items()
            if name in always or (values[name] != default and name not in EXECUTION)
        }

    @cached_property
    def id(self) -> str:
        """A hash of what defines the run. Defaults are left out, so that a new parameter changes no id."""
        text = json.dumps([self.notebook, self.revision, self.changes], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def name(self) -> str:
        """The name of the run's folder."""
        return f"{self.agent}-{self.game}-s{self.seed}-{self.id}"

    def as_parameters(self) -> dict[str, Any]:
        """The fewest parameters that `parse` makes this config from, wherever its folder is."""
        execution = {name: getattr(self, name) for name in sorted(EXECUTION - {"runs_dir"})}
        return self.changes | {name: value for name, value in execution.items() if value != self.defaults[name]}


@cache
def _defaults(family: type[RunConfig], chosen: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    return {name: field.default for name, field in family.parameters().items()} | family._preset_values(dict(chosen))


@lru_cache(maxsize=4096)
def _read(name: str, kind: Any, text: str) -> Any:
    if name == "game":
        if game := atari_name(text):
            return game
        raise ConfigError(f"game: {text!r} is not an Atari game. Did you mean {nearest(text, rom_ids())}?")
    if get_origin(kind) is Literal:
        return _choose(name, agent_name(text) if name == "agent" else text, get_args(kind))
    if kind is bool:
        if (truth := (_TRUTH | {"1": True, "0": False}).get(text.casefold())) is None:
            raise ConfigError(f"{name}: {text!r} is neither true nor false")
        return truth
    if name == "sticky_actions" and text.casefold() in _TRUTH:
        return _USUAL_STICKINESS * _TRUTH[text.casefold()]
    if kind in (int, float):
        return _read_number(name, kind, text)
    return Path(text).expanduser() if kind is Path else text.casefold()


def _choose(name: str, text: str, choices: tuple[str, ...]) -> str:
    folded = _SYNONYMS.get(fold(text), fold(text))
    for choice in choices:
        if fold(choice) == folded:
            return choice
    raise ConfigError(f"{name}: {text!r} is not one of {', '.join(choices)}. Did you mean {nearest(text, choices)}?")


def _read_number(name: str, kind: type, text: str) -> float:
    if kind is int and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+|\d{1,30}", text):
        return int(text.replace(",", ""))
    if (parsed := number(text)) is None:
        raise ConfigError(f"{name}: {text!r} is not a number. Write it like 32, 0.001 or 1e-4.")
    if kind is int and not parsed.is_integer():
        raise ConfigError(f"{name}: {text} is not a whole number. The nearest is {round(parsed)}.")
    return kind(parsed) + 0  # adding zero turns -0.0 into 0.0


def _explain(problem: Mapping[str, Any]) -> str:
    limits = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    rule = [f"{limits[key]} {limit}" for key, limit in problem.get("ctx", {}).items() if key in limits]
    wanted = rule[0] if rule else "auto, cpu, cuda or cuda:N" if problem["loc"] == ("device",) else problem["msg"]
    return f"{problem['loc'][0]}: {problem['input']!r} is impossible. It must be {wanted}."
