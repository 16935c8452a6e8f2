"""The command that a sweep runs in place of a notebook: its words, and a placeholder for each parameter."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from retune.config import RunConfig, read_own
from retune.errors import ConfigError
from retune.identity.syntax import digest
from retune.spelling import number
from retune.sweeps.frozen import Frozen

STORED = "__command__.json"  # its name in a sweep's copy of it, and in a run's code
RUN_DIR = "run_dir"
_PLACEHOLDER = re.compile(r"(?<![{$])\{([A-Za-z_][\w.-]*)\}")
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1", "&>"}


class Words(BaseModel):
    """All that defines a command."""

    words: list[str]
    columns: dict[str, str] = {}  # what its logs call the score and the step, if the user has said


@dataclass(frozen=True)
class Command:
    """It offers what a `TrainingNotebook` does. Its parameters have no defaults."""

    family: ClassVar[type[RunConfig]] = RunConfig
    cell: ClassVar[dict[str, Any]] = {}

    root: Path  # the folder that its paths are taken from
    stated: Words

    @classmethod
    def read(cls, typed: Any, root: Path, columns: Mapping[str, str]) -> Self:
        if not isinstance(typed, str) or not typed.strip():
            raise ConfigError("command: write it on one line, such as `python train.py --seed {seed}`")
        try:
            words = shlex.split(typed.replace("\\\n", " "))
        except ValueError as error:
            raise ConfigError(f"command: {error}") from None
        if shell := [word for word in words if word in _SHELL_WORDS]:
            raise ConfigError(f"command: no shell runs it, so `{shell[0]}` would do nothing. Put that in a script.")
        if re.fullmatch(r"\w+=.*", words[0]):
            raise ConfigError(f"command: no shell runs it, so begin with `env {words[0]}` to set that variable.")
        return cls(root.resolve(), Words(words=words, columns=dict(columns)))

    @classmethod
    def stored(cls, file: Path, root: Path) -> Self:
        return cls(root, Words.model_validate_json(file.read_bytes()))

    def lines(self) -> dict[str, str]:
        """Of a sweep file that runs it."""
        words = [word if re.fullmatch(r"[\w{}=./,:+-]+", word) else shlex.quote(word) for word in self.stated.words]
        return {"command": " ".join(words), **self.stated.columns}

    @cached_property
    def code(self) -> str:
        return digest([self.stated.model_dump_json()])

    @cached_property
    def _placeholders(self) -> list[str]:
        return list(dict.fromkeys(name for word in self.stated.words for name in _PLACEHOLDER.findall(word)))

    @property
    def takes_run_dir(self) -> bool:
        return RUN_DIR in self._placeholders

    def parameters(self) -> list[str]:
        return [name for name in self._placeholders if name != RUN_DIR]

    def read_value(self, name: str, value: Any) -> Any:
        """A number is one value however it is spelt. All else reaches the command as it was typed."""
        if isinstance(value, list | dict):
            raise ConfigError(f"{name}: a command takes one word for it, not {value!r}. Put it in quotes.")
        text = str(value)
        if number(text) is None or re.match(r"0\d", text) or "_" in text:
            return text
        return read_own(name, None, text)

    def origin(self) -> dict[str, Any]:
        scripts = [word for word in self.stated.words if word.endswith((".py", ".sh")) and "=" not in word]
        name = Path([*scripts, self.stated.words[0]][0]).stem
        return {"own_defaults": dict.fromkeys(self.parameters()), "code": self.code, "notebook": name}

    def parse(self, typed: Mapping[str, Any], runs_dir: Path) -> RunConfig:
        if missing := [name for name in self.parameters() if name not in typed]:
            raise ConfigError(f"command: {{{missing[0]}}} has no value. Give it one in fixed, grid or sample.")
        return RunConfig.parse(typed, runs_dir=runs_dir, **self.origin())

    def frozen(self) -> Frozen:
        return Frozen(self.stated.model_dump_json().encode(), self.root, [], {}, {}, STORED)

    def filled(self, values: Mapping[str, Any]) -> list[str]:
        """Its words for one run. A value is put in after they are split, and so stays within its word."""
        return [_PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in self.stated.words]

    def program(self, name: str) -> Path:
        """What a shell in its folder would start for that first word or, failing that, retune's own environment."""
        search = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        place = str(self.root / Path(name).expanduser()) if os.sep in name else name
        if (found := shutil.which(place, path=search)) is None:
            raise ConfigError(f"command: there is no program {place}")
        return Path(found).absolute()

    def check(self, values: Mapping[str, Any]) -> Path:
        """Refuse a program or a script that is not there, and return the program."""
        first, *others = self.filled({**values, RUN_DIR: RUN_DIR})
        if others and others[0].endswith((".py", ".sh")) and not (self.root / others[0]).is_file():
            raise ConfigError(f"command: there is no {self.root / others[0]}. Paths start at the sweep file's folder.")
        return self.program(first)


def is_our_python(program: Path) -> bool:
    return program.parent == Path(sys.executable).parent and program.name.startswith("python")
