"""Reading a sweep file. docs/batches.md describes the format."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from retune.config import read_number
from retune.errors import ConfigError, did_you_mean
from retune.games import ATARI_100K
from retune.spelling import fold
from retune.sweeps.command import Command
from retune.sweeps.lists import Confirmation
from retune.sweeps.notebook import TrainingNotebook, find_notebook
from retune.sweeps.sample import sampled

MOST_BYTES = 1_000_000
_LISTS = ("fixed", "grid", "vary")
_SECTIONS = (*_LISTS, "sample")
_COLUMNS = ("score", "step")
_KEYS = ("notebook", "command", *_COLUMNS, *_SECTIONS, "parts", "from", "only", "note", "round", "confirm")
_RANGE = re.compile(r"(-?\d+) *\.\. *(-?\d+)")
_LONGEST_RANGE = 100_000

Choices = dict[str, list[Any]]
Trainer = TrainingNotebook | Command


@dataclass(frozen=True)
class Part:
    """Every combination of `grid`, with each configuration of `sample`, and every single change that `vary` lists."""

    grid: Choices  # a fixed parameter is one with a single choice
    vary: Choices
    sample: list[dict[str, Any]]  # with none, one that sets nothing

    def size(self) -> int:
        return math.prod(map(len, self.grid.values())) * len(self.sample) * max(1, sum(map(len, self.vary.values())))


@dataclass(frozen=True)
class SweepFile:
    path: Path
    trainer: Trainer
    parts: list[Part]
    filters: list[Choices]  # a run must pass each
    note: str  # what a figure from this sweep should say about it
    round: int  # of follow-up
    confirm: Confirmation | None


def _as_key(name: str) -> str:
    return name.strip().casefold().replace("-", "_").replace(" ", "_")


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, for the parameter's own type to read, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key_node, value_node in node.value:
            key = _as_key(str(key_node.value))
            if key in mapping:
                raise ConfigError(f"{key}: repeated on line {key_node.start_mark.line + 1}")
            mapping[key] = self.construct_object(value_node, deep=True)
        return mapping


def read_yaml(path: Path, keys: Iterable[str]) -> dict[str, Any]:
    """A YAML mapping of text, with none but the given keys. The caller adds the file's name to an error."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ConfigError(f"larger than the limit of {MOST_BYTES:,} bytes")
        return _mapping("the file", yaml.load(path.read_bytes(), _Loader), keys)
    except OSError as error:
        raise ConfigError(error.strerror) from None
    except yaml.YAMLError as error:
        raise ConfigError(f"not valid YAML: {error}") from None


def read_sweep(path: Path, *, extending: bool = False) -> SweepFile:
    try:
        content = read_yaml(path, _KEYS)
        if "from" in content:
            if extending:
                raise ConfigError("from: a file that another starts from cannot itself start from one")
            if others := content.keys() - {"from", "only", "note"}:
                raise ConfigError(f"{min(others)}: a file with `from` takes only `only` and `note`")
            base = read_sweep(path.parent / str(content["from"]), extending=True)
            trainer, parts, filters, note = base.trainer, base.parts, base.filters, base.note
        else:
            trainer, filters, note = _trainer(content, path.parent), [], ""
            extras = [_mapping("parts", part, _SECTIONS) for part in _listed(content.get("parts") or [{}])]
            parts = [_part(trainer, content, extra) for extra in extras]
        filters = [*filters, read_filter(trainer, _mapping("only", content.get("only", {})))]
        rounds = max(int(read_number("round", int, str(content.get("round", 0)))), 0)
        confirm = _confirmation(trainer, content["confirm"]) if "confirm" in content else None
        return SweepFile(path, trainer, parts, filters, str(content.get("note", note)).strip(), rounds, confirm)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def read_command(path: Path) -> Command:
    """Only a file's command. Reading a notebook would run its parameters cell."""
    content = read_yaml(path, _KEYS)
    return Command.read(content.get("command"), path.parent, _columns(content))


def _columns(content: dict[str, Any]) -> dict[str, str]:
    return {name: str(content[name]) for name in _COLUMNS if name in content}


def _trainer(content: dict[str, Any], folder: Path) -> Trainer:
    columns = _columns(content)
    if "command" not in content:
        if columns:
            raise ConfigError(f"{min(columns)}: it names a column in the logs of a `command`, and there is none")
        return TrainingNotebook.read(find_notebook(content.get("notebook"), folder))
    if "notebook" in content:
        raise ConfigError("command: a sweep runs a command or a notebook, and not both")
    return Command.read(content["command"], folder, columns)


def _confirmation(trainer: Trainer, content: Any) -> Confirmation:
    stated = _mapping("confirm", content, ("advised", "against", "seeds"))
    advised, against = (
        {name: values[0] for name, values in _choices(trainer, _mapping(side, stated.get(side, {}))).items()}
        for side in ("advised", "against")
    )
    seeds = [int(read_number("confirm: seeds", int, str(seed))) for seed in _ranges("seeds", stated.get("seeds", []))]
    if advised.keys() != against.keys() or advised == against or not seeds:
        raise ConfigError("confirm: give `seeds`, and two sets of values for the same names as `advised` and `against`")
    return Confirmation(advised=advised, against=against, seeds=seeds)


def read_filter(trainer: Trainer, only: Mapping[str, Any]) -> Choices:
    """Values that runs must have. `hyperparameter` picks among the entries of `vary`."""
    picked = _choices(trainer, {name: values for name, values in only.items() if name != "hyperparameter"})
    if "hyperparameter" in only:
        picked["hyperparameter"] = [_known(str(name), trainer.parameters()) for name in _listed(only["hyperparameter"])]
    return picked


def _part(trainer: Trainer, *layers: dict[str, Any]) -> Part:
    sections: dict[str, Choices] = {section: {} for section in _LISTS}
    seen: dict[str, str] = {}
    for layer in layers:
        for section in _LISTS:
            for name, values in _choices(trainer, _mapping(section, layer.get(section, {}))).items():
                if name in seen:
                    raise ConfigError(f"{name}: given in both {seen[name]} and {section}")
                if section == "fixed" and len(values) > 1:
                    raise ConfigError(f"{name}: has several values, so it belongs in grid or vary, not in fixed")
                if name == "runs_dir":
                    raise ConfigError("runs_dir: a sweep takes its folder from --runs")
                sections[section][name], seen[name] = values, section
    samples = [_mapping("sample", layer["sample"]) for layer in layers if "sample" in layer]
    if len(samples) > 1:
        raise ConfigError("sample: given both at the top and in a part")
    sample = _sample(trainer, samples[0]) if samples else [{}]
    if twice := sorted(sample[0].keys() & seen.keys()):
        raise ConfigError(f"{twice[0]}: given in both {seen[twice[0]]} and sample")
    return Part(sections["fixed"] | sections["grid"], sections["vary"], sample)


def _sample(trainer: Trainer, section: dict[str, Any]) -> list[dict[str, Any]]:
    ranges = {_parameter(trainer, key): stated for key, stated in section.items() if key != "count"}
    drawn = sampled(section.get("count"), ranges)
    return [{name: trainer.read_value(name, value) for name, value in one.items()} for one in drawn]


def _ranges(name: str, typed: Any) -> list[Any]:
    """The values of a list, in which `0..9` stands for ten."""
    values: list[Any] = []
    for value in _listed(typed):
        if not isinstance(value, str) or not (ends := _RANGE.fullmatch(value)):
            values.append(value)
        elif 0 <= int(ends[2]) - int(ends[1]) < _LONGEST_RANGE:
            values += map(str, range(int(ends[1]), int(ends[2]) + 1))
        else:
            raise ConfigError(f"{name}: the range {value} must rise, over at most {_LONGEST_RANGE:,} numbers")
    return values


def _parameter(trainer: Trainer, key: str) -> str:
    try:
        return _known(key, trainer.parameters())
    except ConfigError:
        if not isinstance(trainer, Command):
            raise
        raise ConfigError(f"{key}: the command has no {{{key}}}.{did_you_mean(key, trainer.parameters())}") from None


def _choices(trainer: Trainer, section: dict[str, Any]) -> Choices:
    choices = {}
    for key, typed in section.items():
        name = _parameter(trainer, key)
        if typed in ([], ""):
            raise ConfigError(f"{name}: has no value")
        values = _ranges(name, typed)
        if isinstance(trainer.cell.get(name), list) and not any(isinstance(value, list) for value in values):
            values = [values]  # one list, for a parameter such as `layers = [64, 64]`
        if name == "game":
            values = [game for value in values for game in (ATARI_100K if fold(value) == "atari100k" else [value])]
        read = [trainer.read_value(name, value) for value in values]
        choices[name] = list({repr(value): value for value in read}.values())
    return choices


def _known(key: str, keys: Iterable[str]) -> str:
    """The name that a key stands for. The file's keys have lost their case, and a user's parameter may have some."""
    names = {_as_key(name): name for name in keys}
    if _as_key(key) not in names:
        raise ConfigError(f"{key}: unknown.{did_you_mean(key, names.values())}")
    return names[_as_key(key)]


def _mapping(where: str, content: Any, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if content == "":  # a heading with nothing under it
        return {}
    if not isinstance(content, dict):
        raise ConfigError(f"{where}: expected lines like `name: value`")
    if keys is not None:
        for key in content:
            _known(key, keys)
    return content


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
