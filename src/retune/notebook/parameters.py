"""The parameters that a notebook was given, as its kernel knows them."""

import os
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from retune.config import RunConfig, read_own
from retune.errors import ConfigError, did_you_mean
from retune.identity.baseline import own_code
from retune.identity.history import History
from retune.identity.kernel import watch
from retune.identity.parameters import ParametersCell, plain
from retune.identity.syntax import digest
from retune.notebook_code import SWEPT_CODE, Code


def code_digest(family: type[RunConfig], code: Code) -> str:
    """Empty for the kit's own code. A sweep has read its notebook already."""
    if SWEPT_CODE in os.environ:
        return os.environ[SWEPT_CODE]
    return own_code(family.family, code.digest, family.baseline_codes)


def read_config[Config: RunConfig](family: type[Config], namespace: dict[str, Any]) -> Config:
    """A training notebook's config. A name in the parameters cell that the family lacks is a parameter of your own."""
    if "__config__" in namespace:  # a stored run is being opened
        return namespace["__config__"]
    kits = family.parameters()
    history = History(watch().executions, kits)
    (cell, set_later), code = history.parameters(), history.code()
    own = [name for name in cell.assignments if name not in kits]
    defaults = cell.evaluate(namespace, {name: namespace[name] for name in cell.assignments if name in kits})
    following = [
        name
        for name in cell.formulas
        if name not in set_later or digest(set_later[name]) == digest(cell.assignments[name])
    ]
    typed = {name: namespace[name] for name in (*cell.assignments, *set_later)}
    for name in own:
        if name not in following:
            typed[name] = read_own(name, plain(name, defaults[name]), plain(name, namespace[name]))
            if isinstance(namespace[name], str | int | float):  # papermill may have passed `1e-4` as text
                namespace[name] = typed[name]
    if set_later:
        _bring_up_to_date([name for name in following if name not in set_later], cell, code, namespace)
    typed |= {name: namespace[name] if name in kits else cell.formulas[name] for name in following}
    own_defaults = cell.stored({name: defaults[name] for name in own}, as_values=())
    return family.parse(typed, own_defaults, code=code_digest(family, code))


def _bring_up_to_date(names: list[str], cell: ParametersCell, code: Code, namespace: dict[str, Any]) -> None:
    """papermill sets `lr` after the cell has run, and would leave `critic_lr = lr * 10` at its default."""
    names = [name for name in names if not cell.reads_clock(name)]
    values = cell.evaluate(namespace, {name: namespace[name] for name in cell.assignments if name not in names})
    for name in names:
        if values[name] != namespace[name] and name in code.read_before("read_config"):
            raise ConfigError(
                f"{name}: follows from a parameter that was set later, and code has used its old value. "
                "Move its line out of the parameters cell, into the next."
            )
        namespace[name] = values[name]


def refuse_unknown(namespace: Mapping[str, Any]) -> None:
    """Stop a notebook that papermill has given a parameter that its own cell does not list."""
    cell, set_later = History(watch().executions, ()).parameters()
    for name in set_later:
        if name in namespace and name not in cell.assignments:
            raise ConfigError(f"{name}: no such parameter.{did_you_mean(name, cell.assignments)}")


def listed(value: Any) -> list[Any] | None:
    """A list parameter, which `papermill -p` can only pass as text such as `Pong,Alien`."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


def truth(value: Any) -> bool:
    """A flag, which `papermill -p flag false` passes as text."""
    return TypeAdapter(bool).validate_python(value)
