"""Reading a sweep file. docs/batches.md describes the format."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from retune.errors import ConfigError, did_you_mean
from retune.games import ATARI_100K
from retune.spelling import fold
from retune.sweeps.notebook import TrainingNotebook, find_notebook

MOST_BYTES = 1_000_000
_SECTIONS = ("fixed", "grid", "vary")
_KEYS = ("notebook", *_SECTIONS, "parts", "from", "only", "note")

Choices = dict[str, list[Any]]


@dataclass(frozen=True)
class Part:
    """Every combination of `grid`, and with each of them every single change that `vary` lists."""

    grid: Choices  # a fixed parameter is one with a single choice
    vary: Choices

    def size(self) -> int:
        return math.prod(map(len, self.grid.values())) * max(1, sum(map(len, self.vary.values())))


@dataclass(frozen=True)
class SweepFile:
    path: Path
    notebook: TrainingNotebook
    parts: list[Part]
    filters: list[Choices]  # a run must pass each
    note: str  # what a figure from this sweep should say about it


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, for the parameter's own type to read, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key_node, value_node in node.value:
            key = str(key_node.value).strip().casefold().replace("-", "_").replace(" ", "_")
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
            notebook, parts, filters, note = base.notebook, base.parts, base.filters, base.note
        else:
            notebook, filters, note = TrainingNotebook.read(find_notebook(content.get("notebook"), path.parent)), [], ""
            extras = [_mapping("parts", part, _SECTIONS) for part in _listed(content.get("parts") or [{}])]
            parts = [_part(notebook, content, extra) for extra in extras]
        filters = [*filters, read_filter(notebook, _mapping("only", content.get("only", {})))]
        return SweepFile(path, notebook, parts, filters, str(content.get("note", note)).strip())
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def read_filter(notebook: TrainingNotebook, only: Mapping[str, Any]) -> Choices:
    """Values that runs must have. `hyperparameter` picks among the entries of `vary`."""
    picked = _choices(notebook, {name: values for name, values in only.items() if name != "hyperparameter"})
    if "hyperparameter" in only:
        picked["hyperparameter"] = [
            _known(str(name), notebook.parameters()) for name in _listed(only["hyperparameter"])
        ]
    return picked


def _part(notebook: TrainingNotebook, *layers: dict[str, Any]) -> Part:
    sections: dict[str, Choices] = {section: {} for section in _SECTIONS}
    seen: dict[str, str] = {}
    for layer in layers:
        for section in _SECTIONS:
            for name, values in _choices(notebook, _mapping(section, layer.get(section, {}))).items():
                if name in seen:
                    raise ConfigError(f"{name}: given in both {seen[name]} and {section}")
                if section == "fixed" and len(values) > 1:
                    raise ConfigError(f"{name}: has several values, so it belongs in grid or vary, not in fixed")
                if name == "runs_dir":
                    raise ConfigError("runs_dir: a sweep takes its folder from --runs")
                sections[section][name], seen[name] = values, section
    return Part(sections["fixed"] | sections["grid"], sections["vary"])


def _choices(notebook: TrainingNotebook, section: dict[str, Any]) -> Choices:
    choices = {}
    for key, typed in section.items():
        name = _known(key, notebook.parameters())
        if typed in ([], ""):
            raise ConfigError(f"{name}: has no value")
        values = _listed(typed)
        if isinstance(notebook.cell.get(name), list) and not any(isinstance(value, list) for value in values):
            values = [values]  # one list, for a parameter such as `layers = [64, 64]`
        if name == "game":
            values = [game for value in values for game in (ATARI_100K if fold(value) == "atari100k" else [value])]
        read = [notebook.read_value(name, value) for value in values]
        choices[name] = list({repr(value): value for value in read}.values())
    return choices


def _known(key: str, keys: Iterable[str]) -> str:
    """The name that a key stands for. The file's keys have lost their case, and a user's parameter may have some."""
    names = {name.casefold(): name for name in keys}
    if key.casefold() not in names:
        raise ConfigError(f"{key}: unknown.{did_you_mean(key, names.values())}")
    return names[key.casefold()]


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
