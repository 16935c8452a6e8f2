"""Which column or part of a path means what: as the user tells it, as it is settled, and as a question."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from retune.errors import DataError

Fix = Mapping[str, Any]  # keyword arguments for `load`
_PLACEHOLDER = re.compile(r"\{([^{}/]+)\}|(\*)")


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # from our name for a column to the file's
    parameters: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    scores: str | None = None
    lower_is_better: bool | None = None
    path: str | None = None

    def with_fix(self, fix: Fix) -> Self:
        """Columns that are named or ignored add to those that were."""
        columns, ignore = {**self.columns, **fix.get("columns", {})}, [*self.ignore, *fix.get("ignore", [])]
        return replace(replace(self, **fix), columns=columns, ignore=ignore)

    def in_path(self, path: str) -> dict[str, str] | None:
        """What a path has in place of each `{name}` of the pattern, or None if it does not fit."""
        names: list[str] = []
        expression = ""
        pieces = _PLACEHOLDER.split(str(self.path).strip("/"))
        for text, name, star in zip(pieces[::3], [*pieces[1::3], None], [*pieces[2::3], None], strict=True):
            expression += re.escape(text)
            if star:
                expression += "[^/]*"
            elif name in names:
                expression += f"(?:\\{names.index(name) + 1})"
            elif name:
                names.append(name)
                expression += r"(\d+)" if name == "seed" else "([^/]+)"
        match = re.fullmatch(expression, path)
        return dict(zip(names, match.groups(), strict=True)) if match else None


@dataclass(frozen=True)
class Schema:
    columns: dict[str, str]  # from our name for a column to the file's, for each that it has
    score_kind: str
    lower_is_better: bool
    normalised: bool  # the score is on one scale already
    notes: list[str]

    def __str__(self) -> str:
        shown = ("score", "step", "iteration", "seed", "game", "agent", "regime", "state")
        return "; ".join(f"{ours} from {self.columns[ours]}" for ours in shown if ours in self.columns)


class AmbiguousError(DataError):
    """A source can be read in several ways. Each of `fixes` settles it."""

    def __init__(self, cause: str, fixes: Sequence[Fix]) -> None:
        self.cause, self.fixes = cause, list(fixes)
        self._which = "this" if len(self.fixes) == 1 else "one of these"
        calls = [", ".join(f"{name}={value!r}" for name, value in fix.items()) for fix in self.fixes]
        super().__init__("\n  ".join([f"{cause} Pass {self._which} to load:", *calls]))

    def for_command_line(self) -> str:
        return "\n  ".join([f"{self.cause} Add {self._which}:", *map(_as_arguments, self.fixes)])


def _as_arguments(fix: Fix) -> str:
    words = []
    for name, value in fix.items():
        if name == "columns":
            for ours, theirs in value.items():
                words += ["--column", f"{ours}={theirs}"]
        elif name == "ignore":
            for column in value:
                words += ["--ignore", column]
        elif name == "parameters":
            words += ["--parameters", ",".join(value) or "none"]
        elif name == "lower_is_better":
            words.append("--lower-is-better" if value else "--higher-is-better")
        else:
            words += [f"--{name}", value]
    return shlex.join(words)


class LayoutError(DataError):
    """A file holds no results that retune reads."""

    def __init__(self, why: str, file: object = None) -> None:
        self.why = why
        cause = f"{file}: {why}" if file else why
        super().__init__(
            f"{cause}. If it does hold results, pass them as a DataFrame, with a row for each score:\n"
            '  rows = [{"env": "Hopper-v4", "lr": 0.001, "seed": 0, "step": 1000, "return": 1480.2}, ...]\n'
            "  frame = pandas.DataFrame(rows)\n"
            '  table = retune.results.load(frame)  # or frame.to_csv("runs.csv"), for the commands'
        )
