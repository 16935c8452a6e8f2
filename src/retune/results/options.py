"""How a user asks for a source to be read, and the error that suggests such options."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from retune.errors import DataError


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # from our name for a column to the file's
    parameters: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    scores: str | None = None
    lower_is_better: bool | None = None


class AmbiguousError(DataError):
    """A source can be read in several ways. Each of `fixes` settles it, as keyword arguments for `load`."""

    def __init__(self, cause: str, fixes: Sequence[Mapping[str, Any]]) -> None:
        self.cause, self.fixes = cause, list(fixes)
        calls = (", ".join(f"{name}={value!r}" for name, value in fix.items()) for fix in self.fixes)
        super().__init__("\n  ".join([f"{cause} Pass {self._which} to load:", *calls]))

    @property
    def _which(self) -> str:
        return "this" if len(self.fixes) == 1 else "one of these"

    def for_command_line(self) -> str:
        return "\n  ".join([f"{self.cause} Add {self._which}:", *(shlex.join(as_arguments(fix)) for fix in self.fixes)])


def as_arguments(fix: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in fix.items():
        if name == "columns":
            words += [word for ours, theirs in value.items() for word in ("--column", f"{ours}={theirs}")]
        elif name == "ignore":
            words += [word for column in value for word in ("--ignore", column)]
        elif name == "lower_is_better":
            words.append("--lower-is-better" if value else "--higher-is-better")
        else:
            words += [f"--{name}", value if isinstance(value, str) else ",".join(value) or "none"]
    return words
