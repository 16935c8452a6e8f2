"""A run's parameters: reading what people type, clear errors, and the run's id."""

import hashlib
import json
import re
import zlib
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from retune.errors import ConfigError, did_you_mean
from retune.games import atari_name, stated_stickiness
from retune.spelling import SYNONYMS, agent_name, fold, number

# These say how a run is carried out, not what it is, so its id leaves them out.
EXECUTION = frozenset(
    {"device", "threads", "backend", "cuda_graphs", "env_processes"}
    | {"runs_dir", "checkpoint_seconds", "keep_weights", "keep_checkpoint"}
)
_CHOICE_SYNONYMS = {"batchnorm": "batch", "layernorm": "layer", "swish": "silu", "hardswish": "hardsilu"}
_CHOICE_SYNONYMS |= dict.fromkeys(["", "null", "off", "no", "false", "nonnormalization"], "none") | {"mse": "squared"}
_WHEN_TRUE = {"sticky_actions": 0.25, "training_noops": 30}  # numbers that may also be switched on, to the usual value
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Setting(NamedTuple):
    """Where a run stands in the results table."""

    agent: str
    regime: str
    game: str
    seed: int


class Cost(NamedTuple):
    """What a run takes at most. All are zero for a notebook that the kit knows nothing about."""

    memory_bytes: int = 0  # of its tensors, at their peak
    checkpoint_bytes: int = 0
    stored_bytes: int = 0  # of its episodes and weights, once it has finished
    steps: int = 0  # with episodes of a usual length
    overrun: int = 0  # further steps, if the last episode of every iteration is as long as it can be
    step_time: float = 1  # on a CPU, as a multiple of the default agent's


class RunConfig(BaseModel):
    """What defines any run. A notebook that only calls `report` has just this. Build one with `parse`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    family: ClassVar[str] = "report"  # for the kit's agents, the name of the notebook that trains them
    revision: ClassVar[int] = 1  # raised whenever a change, to a default too, alters what is learned
    baseline_codes: ClassVar[tuple[str, ...]] = ()  # the digest of the kit's notebook in each release of this revision

    runs_dir: Path = Path("runs")
    code: str = ""  # the digest of a user's own code
    edition: str = ""  # sets this run apart from a stored one that differs only in the files that it used
    notebook: str = ""  # the name of a user's own notebook
    own: dict[str, Any] = Field(default_factory=dict)  # the parameters that it adds
    own_defaults: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def parse(cls, typed: Mapping[str, Any], own_defaults: Mapping[str, Any] | None = None, **origin: Any) -> Self:
        """Validate parameters as papermill or a sweep file hands them over. None stands for the default.

        own_defaults: the parameters that a user's notebook adds. origin: that notebook's `code` and name,
        and a sweep's `runs_dir`.
        """
        own_defaults, names = dict(own_defaults or {}), cls.parameters()
        if unknown := [name for name in typed if name not in names and name not in own_defaults]:
            raise ConfigError(f"{unknown[0]}: no such parameter.{did_you_mean(unknown[0], [*names, *own_defaults])}")
        given = {name: cls.read(name, value) for name, value in typed.items() if name in names and value is not None}
        given = cls._with_what_the_id_states(given)
        own = {name: typed.get(name, default) for name, default in own_defaults.items()}
        try:
            return cls(**cls.presets(given) | given | origin, own=own, own_defaults=own_defaults)
        except ValidationError as error:  # only from a model validator, whose message names the parameter
            raise ConfigError("\n".join(str(problem["ctx"]["error"]) for problem in error.errors())) from None

    @classmethod
    def _with_what_the_id_states(cls, given: dict[str, Any]) -> dict[str, Any]:
        """`ALE/Pong-v5` is Pong with sticky actions."""
        if (stated := stated_stickiness(given.get("game"))) is None:
            return given
        game, sticky = atari_name(given["game"]), given.get("sticky_actions", stated)
        if sticky != stated:
            raise ConfigError(
                f"sticky_actions: {given['game']} stands for {stated:g}, and not for {sticky:g}. "
                f"Set it to {stated:g}, or set game to {game}."
            )
        return given | {"game": game, "sticky_actions": sticky}

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Any]:
        return {name: field for name, field in cls.model_fields.items() if field.description}

    @classmethod
    def read(cls, name: str, value: Any) -> Any:
        """Give one typed value its parameter's type, and check its range."""
        if isinstance(value, list | tuple | dict | set):
            raise ConfigError(f"{name}: takes one value, not {value!r}. A sweep file runs several.")
        return _read(cls, name, str(value).strip())

    @classmethod
    def presets(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that follow from other parameters, such as the agent."""
        return {}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The default of each parameter that defines the run, for this agent, regime and environment."""
        fields = {name: field.default for name, field in self.parameters().items() if name not in EXECUTION}
        return fields | self.presets(vars(self)) | self.own_defaults

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter but the folder."""
        return {name: vars(self)[name] for name in self.parameters() if name != "runs_dir"} | self.own

    @cached_property
    def changes(self) -> dict[str, Any]:
        """The parameters that define the run, less those that are at a default of the kit's."""
        values = self.values
        return {
            name: values[name]
            for name, default in self.defaults.items()
            if name in Setting._fields or name in self.own or values[name] != default
        }

    @cached_property
    def id(self) -> str:
        """A hash of what defines the run. Defaults are left out, so that a new parameter changes no id."""
        text = json.dumps([self.family, self.revision, self.changes, *filter(None, [self.code])], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def setting(self) -> Setting:
        """A user's parameter such as `env_id` or `algo` gives the game or the agent."""
        found = {ours: self.own[theirs] for ours, theirs in self.roles.items()}
        game, seed = str(found.get("game", "all")), found.get("seed", 0)
        agent = str(found.get("agent", self.notebook))
        return Setting(agent, str(found.get("regime", "all")), atari_name(game) or game, seed)

    @property
    def roles(self) -> dict[str, str]:
        """From each part of the setting to the parameter that gives it."""
        named, roles = {fold(name): name for name, value in self.own.items() if value is not None}, {}
        for ours in Setting._fields:
            if found := [named[fold(word)] for word in (ours, *SYNONYMS[ours]) if fold(word) in named]:
                roles[ours] = found[0]
        if not isinstance(self.own.get(roles.get("seed", ""), 0), int):
            raise ConfigError(f"{roles['seed']}: {self.own[roles['seed']]!r} is not a whole number.")
        return roles

    @cached_property
    def name(self) -> str:
        """The name of the run's folder."""
        agent, _, game, seed = self.setting
        words = [re.sub(r"[^\w+-]+", "_", word, flags=re.ASCII)[:60] for word in (agent, game)]
        return "-".join(filter(None, [*words, f"s{seed}", self.id, self.edition]))

    def as_parameters(self) -> dict[str, Any]:
        """The fewest parameters that `parse` makes this config from, wherever its folder is."""
        usual = {name: field.default for name, field in self.parameters().items() if name in EXECUTION}
        return self.changes | {name: value for name, value in self.values.items() if value != usual.get(name, value)}

    def with_code(self, code: str) -> Self:
        """The same parameters under a user's own code, or with none under the kit's."""
        return self.replaced(code=code)

    def replaced(self, **origin: Any) -> Self:
        return type(self)(**{name: vars(self)[name] for name in type(self).model_fields} | origin)

    def cost(self) -> Cost:
        return Cost()

    @cached_property
    def expected(self) -> Cost:
        """`cost`, worked out once: a sweep asks for it several times, for each of up to a million runs."""
        return self.cost()


class AgentConfig(RunConfig):
    """The parameters that both of the kit's agent families have."""

    score_window: ClassVar[int | None] = None  # episodes in an iteration's score; None for those of the iteration
    evaluation_protocol: ClassVar[int] = 1  # raised when evaluation changes, which keeps old scores apart
    extendable: ClassVar[bool] = False  # whether a run is the beginning of every run with more iterations

    agent: str = Field(description="the agent")
    agent_name: str = Field("", max_length=60, description="what the results call your changed agent")
    game: str = Field("Pong", description="an Atari game, as ALE v5 spells it")
    seed: int = Field(0, ge=0, lt=2**63, description="seeds the weights, the environment and every draw")
    iterations: int = Field(10, ge=1, description="points on the learning curve")
    steps_per_iteration: int = Field(10_000, ge=1, description="agent steps in an iteration")
    max_episode_steps: int = Field(27_000, ge=1, description="an episode is truncated here")
    eval_episodes: int = Field(100, ge=0, description="evaluation episodes after training")
    sticky_actions: float = Field(0.0, ge=0, lt=1, description="chance that a frame repeats the last action")

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="`auto` is CUDA where there is one")
    threads: int = Field(1, ge=1, description="torch's CPU threads; a run keeps the count that it began with")
    cuda_graphs: bool = Field(True, description="record acting and learning once, and replay them")
    runs_dir: Path = Field(Path("runs"), description="the folder that holds the run's folder")
    checkpoint_seconds: float = Field(300.0, ge=0, description="time between checkpoints")
    keep_weights: bool | None = Field(None, description="keep the final weights; by default, unless a sweep runs it")

    @property
    def steps(self) -> int:
        """The agent steps that are scheduled."""
        return self.iterations * self.steps_per_iteration

    @property
    def regime_name(self) -> str:
        """The length of training, such as 16.8M."""
        return f"{self.steps / 1e6:g}M" if self.steps >= 1e6 else f"{self.steps / 1e3:g}k"

    @property
    def setting(self) -> Setting:
        unnamed = f"{self.agent}+{self.code[:6]}" if self.code else self.agent
        return Setting(self.agent_name or unnamed, self.regime_name, self.game, self.seed)

    @property
    def roles(self) -> dict[str, str]:
        return {name: name for name in (*Setting._fields, "agent_name") if name in self.parameters()}

    def seed_for(self, purpose: str) -> np.random.SeedSequence:
        """A stream of its own for each purpose, so that evaluation cannot disturb training."""
        return np.random.SeedSequence([zlib.crc32(purpose.encode()), self.seed])


@lru_cache(maxsize=4096)
def _read(family: type[RunConfig], name: str, text: str) -> Any:
    field = family.parameters()[name]
    try:
        kind: Any = Annotated[field.annotation, field]
        return TypeAdapter(kind).validate_python(_spelt(name, field.annotation, text))
    except ValidationError as error:
        raise ConfigError(f"{name}: {text!r} is impossible. {error.errors()[0]['msg']}.") from None


def _spelt(name: str, kind: Any, text: str) -> Any:
    """Respell what pydantic would refuse or misread, such as `LayerNorm`, `1e5` for a count and `ms_pacman`."""
    if get_origin(kind) is Literal:
        return _choose(name, agent_name(text) if name == "agent" else text, get_args(kind))
    if name in _WHEN_TRUE and text.casefold() in _SWITCH:
        return _WHEN_TRUE[name] if _SWITCH[text.casefold()] else 0
    if kind in (int, float):
        return read_number(name, kind, text)
    if kind is Path:
        return Path(text).expanduser()
    if name == "game" and stated_stickiness(text) is None:
        return atari_name(text) or text
    return text.casefold() if name == "device" else text


def _choose(name: str, text: str, choices: tuple[str, ...]) -> str:
    folded = _CHOICE_SYNONYMS.get(fold(text), fold(text))
    for choice in choices:
        if fold(choice) == folded:
            return choice
    raise ConfigError(f"{name}: {text!r} is not one of {', '.join(choices)}.{did_you_mean(text, choices)}")


def read_number(name: str, kind: type, text: str) -> float:
    if kind is int and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+|-?\d{1,30}", text):
        return int(text.replace(",", ""))
    if (parsed := number(text)) is None:
        raise ConfigError(f"{name}: {text!r} is not a number. Write it like 32, 0.001 or 1e-4.")
    if kind is int and not parsed.is_integer():
        raise ConfigError(f"{name}: {text} is not a whole number. The nearest is {round(parsed)}.")
    return kind(parsed) + 0  # adding zero turns -0.0 into 0.0


def read_own(name: str, default: Any, value: Any) -> Any:
    """A value for a parameter of a user's notebook, with the type of its default. `1e-4` may arrive as text."""
    if isinstance(value, list):
        return [read_own(name, None, item) for item in value]
    if isinstance(value, dict):
        return {key: read_own(name, None, item) for key, item in value.items()}
    text = str(value).strip()
    if value is None or (text.casefold() in ("none", "null", "~") and not isinstance(default, str)):
        return None
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        if (switch := (_SWITCH | {"0": False, "1": True}).get(text.casefold())) is None:
            raise ConfigError(f"{name}: {text!r} is neither true nor false")
        return switch
    if isinstance(default, int | float) or number(text) is not None:
        whole = read_number(name, float, text).is_integer() and not isinstance(default, float)
        return read_number(name, int if whole and (default is not None or "." not in text) else float, text)
    return {"true": True, "false": False}.get(text.casefold(), text)
