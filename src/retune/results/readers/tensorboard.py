"""A folder of TensorBoard events, with CleanRL's table of parameters or the hparams plugin's."""

import re
import struct
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from retune.notes import Kind
from retune.results.infer.names import meaning
from retune.results.readers.files import check_bytes
from retune.results.readers.found import Log, wanted
from retune.results.schema import Options

_PHASES = ("train", "training", "eval", "evaluation", "test", "validation")  # folders that belong to one run
_CLEANRL = re.compile(r"(?P<game>.+)__(?P<agent>.+)__(?P<seed>\d+)__\d+")
_CLEANRL_EVALUATION = "eval/episodic_return"  # logged after training, with the episode's number as its step
_LENGTH = struct.Struct("<Q")


def _files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*tfevents*"))


def recognises(folder: Path, names: list[str]) -> bool:
    return any("tfevents" in name for name in names) or any(_files_in(folder / phase) for phase in _PHASES)


def own_folders(folder: Path, inner: list[str]) -> list[str]:
    """Those that `add_scalars` or one call of `add_hparams` wrote, and those of a phase. Others are other runs."""
    tags = {name: _first_tag(folder / name) for name in inner if _files_in(folder / name)}
    own = [name for name, tag in tags.items() if name in _PHASES or _line_of(name, tag)]
    hparams = [name for name, tag in tags.items() if tag.startswith("_hparams_") and name not in own]
    return own + hparams if len(hparams) == 1 else own


def _first_tag(folder: Path) -> str:
    try:
        with _files_in(folder)[0].open("rb") as file:
            events = islice(_events(file.read(1 << 16)), 5)
            return next((value.tag for event in events for value in event.summary.value), "")
    except (OSError, ValueError):
        return ""  # reading it as a run of its own says what is wrong


def _line_of(folder: str, tag: str) -> str:
    """`add_scalars("return", {"eval": 1})` logs the tag `return` to the folder `return_eval`."""
    prefix = tag.replace("/", "_") + "_"
    return folder.removeprefix(prefix) if tag and folder.startswith(prefix) else ""


def read(folder: Path, options: Options) -> Log | None:
    """None for a writer that logged nothing, such as one above the runs."""
    log = Log()
    _read_events(folder, "{}", log, options)
    for name in own_folders(folder, sorted(path.name for path in folder.iterdir() if path.is_dir())):
        if line := _line_of(name, _first_tag(folder / name)):
            _read_events(folder / name, "{}/" + line.replace("{", "{{").replace("}", "}}"), log, options)
        elif name in _PHASES:
            _read_events(folder / name, name + "/{}", log, options)
        else:  # the hparams' metrics count only where there is no curve
            _read_events(folder / name, "{}", Log(log.fields) if log.series else log, options)
    if not log.series and not log.fields and any(path.is_dir() for path in folder.iterdir()):
        return None
    if named := _CLEANRL.fullmatch(folder.name):
        _as_cleanrl(log, named.groupdict())
    for tag, (steps, values) in log.series.items():
        if len(steps) > 1 and not steps.any():
            log.series[tag] = np.arange(1.0, len(steps) + 1), values
            log.notes.add(Kind.NO_STEPS)
    return log


def _as_cleanrl(log: Log, in_name: dict[str, str]) -> None:
    stated = {meaning(name) for name in log.fields}
    log.fields = {name: entry for name, entry in in_name.items() if name not in stated} | log.fields
    log.fields.pop("config/exp_name", None)
    if _CLEANRL_EVALUATION in log.series:
        steps, values = log.series[_CLEANRL_EVALUATION]
        if np.array_equal(steps, np.arange(len(steps))):
            log.series[_CLEANRL_EVALUATION] = (
                np.full(len(steps), float(log.fields.get("config/total_timesteps", 1))),
                values,
            )


def _events(content: bytes) -> Iterator[Any]:
    """Each record is its length, a checksum, itself and another checksum. A killed run may leave half of the last.

    TensorBoard's own reader checks the sums in Python, which takes many times as long as all the rest.
    """
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    at, size = 0, len(content)
    try:
        while at + 12 <= size and (end := at + 12 + _LENGTH.unpack_from(content, at)[0]) + 4 <= size:
            yield Event.FromString(content[at + 12 : end])
            at = end + 4
    except DecodeError:
        raise ValueError("it is damaged, or not an event file") from None


def _read_events(folder: Path, naming: str, log: Log, options: Options) -> None:
    """naming: makes a tag into the name of its series."""
    from tensorboard.util.tensor_util import make_ndarray

    for file in _files_in(folder):
        check_bytes(file.stat().st_size, file)
        kept: dict[str, array[float] | None] = {}  # steps and values in turn, for the tags that are wanted
        for event in _events(file.read_bytes()):
            values = event.summary.value
            if not values and event.session_log.status == event.session_log.START:  # a writer's `purge_step`
                for name in log.series:
                    _forget_from(event.step, name, log)
            for value in values:
                if (tag := value.tag) not in kept:
                    if not value.HasField("simple_value") and value.metadata.plugin_data.plugin_name != "scalars":
                        log.fields |= _parameters(value)
                        continue
                    kept[tag] = array("d") if wanted(naming.format(tag), options) else None
                if (points := kept[tag]) is not None:
                    scalar = value.simple_value
                    if not scalar and value.HasField("tensor"):
                        scalar = make_ndarray(value.tensor).item()
                    points.extend((event.step, scalar))
        for tag, points in kept.items():
            _extend(naming.format(tag), np.array(points or ()).reshape(-1, 2), log)


def _extend(name: str, points: np.ndarray, log: Log) -> None:
    """A resumed run logs some steps again."""
    log.series.setdefault(name, (np.empty(0), np.empty(0)))
    if len(points):
        _forget_from(points[0, 0], name, log)
    steps, values = log.series[name]
    log.series[name] = np.append(steps, points[:, 0]), np.append(values, points[:, 1])


def _forget_from(step: float, name: str, log: Log) -> None:
    steps, values = log.series[name]
    if (steps >= step).any():
        log.series[name] = steps[steps < step], values[steps < step]
        log.notes.add(Kind.RESUMED)


def _parameters(value: Any) -> dict[str, Any]:
    if value.tag.startswith("hyperparameters") and value.tensor.string_val:
        rows = re.findall(r"^\|([^|\n]+)\|(.*)\|$", value.tensor.string_val[0].decode(), re.MULTILINE)
        return {f"config/{name}": entry for name, entry in rows[2:]}  # after the heading and the rule
    if value.tag == "_hparams_/session_start_info":
        from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

        entries = HParamsPluginData.FromString(value.metadata.plugin_data.content).session_start_info.hparams
        return {f"config/{name}": getattr(entry, entry.WhichOneof("kind")) for name, entry in entries.items()}
    return {}
