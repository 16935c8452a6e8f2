"""A notebook's parameters cell: its names, their values, and those that it computes from others."""

import ast
import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from retune.errors import ConfigError
from retune.identity.syntax import assigned, read_names, statements

MARK = "# Parameters"  # how the kit's parameters cells begin, and the whole first line of the cell that papermill adds
_CLOCKS = {"now", "utcnow", "today", "time", "time_ns", "strftime", "ctime", "uuid1", "uuid4"}


@dataclass(frozen=True)
class ParametersCell:
    source: str

    @cached_property
    def assignments(self) -> dict[str, Any]:
        """From each parameter to the statement that sets it."""
        return {name: node for node in statements(self.source) for name in assigned(node)}

    @cached_property
    def formulas(self) -> dict[str, str]:
        """The parameters that follow from another, as `critic_lr = lr * 10` does, or from the clock.

        Unless a sweep sets such a parameter, its value is its formula. It is worked out anew in each run, and so
        neither keeps a stale default nor gives every run an id of its own.
        """
        found = {}
        for name, node in self.assignments.items():
            derived = read_names(node) & (self.assignments.keys() - {name})
            if assigned(node) == [name] and (derived or self.reads_clock(name)):
                found[name] = ast.get_source_segment(self.source, node.value) or ast.unparse(node.value)
        return found

    def reads_clock(self, name: str) -> bool:
        calls = (part for part in ast.walk(self.assignments[name]) if isinstance(part, ast.Call))
        return any(_last_name(call.func) in _CLOCKS for call in calls)

    @property
    def names_in_formulas(self) -> set[str]:
        """Those that a formula sets or reads, and that are therefore no misspellings."""
        return set(self.formulas).union(*(read_names(self.assignments[name]) for name in self.formulas))

    def evaluate(self, namespace: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value, as if the cell itself had set those that are given."""
        scope = dict(namespace)
        for node in statements(self.source):
            names = assigned(node)
            if not set(names) <= given.keys():
                exec(compile(ast.Module([node], []), "<parameters>", "exec"), scope)
            scope |= {name: given[name] for name in names if name in given}
        return {name: scope[name] for name in self.assignments}

    def stored(self, values: Mapping[str, Any], as_values: Collection[str]) -> dict[str, Any]:
        """The values as run.json has them. A formula stands for itself, except among `as_values`."""
        formulas = {name: text for name, text in self.formulas.items() if name not in as_values}
        return {name: formulas.get(name) or plain(name, value) for name, value in values.items()}

    def injected(self, values: Mapping[str, Any]) -> str:
        """A cell that sets stored values, in the way that this one writes them: JSON has no tuples or numeric keys."""
        following = [name for name, formula in self.formulas.items() if values.get(name) == formula]
        lines = [MARK]
        for name, value in values.items():
            if name not in following:
                lines.append(f"{name} = {_shaped_like(self._literal(name), value)!r}")
        lines += [f"{name} = ({self.formulas[name]})" for name in following]
        return "\n".join(lines) + "\n"

    def _literal(self, name: str) -> Any:
        """A default's containers and keys. Whatever else the cell computes is None here."""
        node = self.assignments.get(name)
        return _skeleton(node.value) if node and assigned(node) == [name] else None


def plain(name: str, value: Any) -> Any:
    """A value as JSON can carry it."""
    try:
        return json.loads(json.dumps(value, default=os.fspath, allow_nan=False))
    except (TypeError, ValueError):
        raise ConfigError(
            f"{name}: a parameter must be a number, text, a flag or a list. Move it to another cell."
        ) from None


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _skeleton(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Dict):
        return {_skeleton(key): _skeleton(value) for key, value in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.Tuple):
        return tuple(map(_skeleton, node.elts))
    if isinstance(node, ast.List):
        return list(map(_skeleton, node.elts))
    return node.value if isinstance(node, ast.Constant) else None


def _shaped_like(default: Any, value: Any) -> Any:
    if isinstance(value, list) and isinstance(default, list | tuple):
        examples = [*default, *[default[-1] if default else None] * len(value)]
        return type(default)(map(_shaped_like, examples, value))
    if isinstance(value, dict) and isinstance(default, dict) and default:
        text_keys = [key for key in default if isinstance(key, str)]
        keys = [key if key in text_keys or len(text_keys) == len(default) else _key(key) for key in value]
        example = next(iter(default.values()))
        return {
            key: _shaped_like(default.get(key, example), item) for key, item in zip(keys, value.values(), strict=True)
        }
    return value


def _key(text: str) -> Any:
    try:
        return json.loads(text.replace("_", ""))
    except ValueError:
        return text
