"""run.json and result.json: what a run is and what came of it, readable without the code that trained it."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, FiniteFloat

from retune.config import RunConfig, Setting

FORMAT = 3


class Description(BaseModel):
    format: int = FORMAT
    notebook: str  # the family: the kit's notebook that trains it, or `report`
    revision: int
    code: str = ""  # the digest of a user's own code
    agent: str
    regime: str
    game: str
    seed: int
    config: dict[str, Any]  # every parameter
    defaults: dict[str, Any]  # of the hyper-parameters: those that define the run and are not its setting
    custom: list[str] = []  # which of `environment` and `network` the user's code builds
    environment: dict[str, Any] = {}  # the date and the machine
    packages: dict[str, str] = {}  # the version of each that it imported
    files: dict[str, str] = {}  # the digest of each of the user's own files that it used, by its path
    root: str = ""  # the folder of its notebook, if it has code or files of the user's

    @classmethod
    def of(cls, config: RunConfig, **more: Any) -> Self:
        defaults = {name: value for name, value in config.defaults.items() if name not in config.roles.values()}
        origin = {"notebook": config.family, "revision": config.revision, "code": config.code}
        return cls(**origin, **config.setting._asdict(), config=config.values, defaults=defaults, **more)

    @property
    def setting(self) -> Setting:
        return Setting(self.agent, self.regime, self.game, self.seed)

    @property
    def changes(self) -> dict[str, Any]:
        """The hyper-parameters that are not at their default."""
        return {name: self.config[name] for name, default in self.defaults.items() if self.config[name] != default}

    @property
    def identity(self) -> str:
        """Equal for two folders that hold the same run, whatever they are called."""
        own = {name: self.config[name] for name in self.defaults} if self.code else self.changes
        code = self.notebook, self.revision, self.code, sorted(self.files.values())
        return repr((*code, self.setting, self.config.get("agent"), sorted(own.items())))

    @property
    def versions(self) -> dict[str, str]:
        """Of retune and of the packages. Before format 3, a run recorded four of them, beside its machine."""
        names = ("retune", "torch", "ale-py", "gymnasium", "numpy")
        return {name: self.environment[name] for name in names if name in self.environment} | self.packages

    @property
    def files_by_any_name(self) -> dict[str, str]:
        """A file in the notebook's folder is also known by its path from there, which is the same on every machine."""
        inside = {path: digest for path, digest in self.files.items() if Path(path).is_relative_to(self.root)}
        return self.files | {str(Path(path).relative_to(self.root)): digest for path, digest in inside.items()}

    @property
    def steps(self) -> int:
        """The agent steps that were scheduled, for one of the kit's agents."""
        return self.config["iterations"] * self.config["steps_per_iteration"]


class Result(BaseModel):
    scores: list[FiniteFloat | None]
    score_steps: list[int] | None = None  # of a notebook's reports. The kit's agents score once an iteration
    evaluation: list[FiniteFloat] = []
    evaluation_protocol: int = 1
    diverged_iteration: int | None = None
    steps: int
    seconds: float
