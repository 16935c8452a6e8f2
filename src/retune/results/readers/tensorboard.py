"""A folder of TensorBoard events, with CleanRL's table of parameters or the hparams plugin's."""

import re
import struct
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from retune.results.names import meaning
from retune.results.options import Options
from retune.results.readers.log import Log, wanted
from retune.results.readers.tables import unpacked

_PHASES = ("train", "training", "eval", "evaluation", "test", "validation")  # folders that belong to one run
_CLEANRL = re.compile(r"(?P<game>.+)__(?P<agent>.+)__(?P<seed>\d+)__\d+")
_LENGTH = struct.Struct("<Q")


def _events_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*tfevents*"))


def recognises(folder: Path, names: list[str]) -> bool:
    return any("tfevents" in name for name in names) or any(_events_in(folder / phase) for phase in _PHASES)


def read(folder: Path, options: Options) -> Log:
    log = Log()
    for inner in [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]:
        prefix = f"{inner.name}/" if inner != folder and inner.name in _PHASES else ""
        for file in _events_in(inner):
            with unpacked(file) as plain:
                series = _read_file(plain, log.fields, options)
            for tag, (steps, values) in (
                series.items() if prefix or inner == folder else ()
            ):  # hparams have a folder too
                old_steps, old_values = log.series.get(prefix + tag, (steps[:0], values[:0]))
                keep = old_steps < (steps[0] if len(steps) else np.inf)  # a resumed run logs some steps again
                log.series[prefix + tag] = np.append(old_steps[keep], steps), np.append(old_values[keep], values)
    if named := _CLEANRL.fullmatch(folder.resolve().name):
        has = {meaning(name) for name in log.fields}
        log.fields = {name: entry for name, entry in named.groupdict().items() if name not in has} | log.fields
        log.fields.pop("config/exp_name", None)
    return log


def _records(content: bytes) -> Iterator[bytes]:
    """Each is its length, a checksum, itself and another checksum. A killed run may leave half of the last.

    TensorBoard's own reader checks the sums in Python, which takes many times as long as all the rest.
    """
    at, size = 0, len(content)
    while at + 12 <= size and (end := at + 12 + _LENGTH.unpack_from(content, at)[0]) + 4 <= size:
        yield content[at + 12 : end]
        at = end + 4


def _read_file(file: Path, fields: dict[str, Any], options: Options) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_ndarray

    kept: dict[str, array[float] | None] = {}  # steps and values in turn, for the tags that are wanted
    try:
        for event in map(Event.FromString, _records(file.read_bytes())):
            for value in event.summary.value:
                if (tag := value.tag) not in kept:
                    if not value.HasField("simple_value") and value.metadata.plugin_data.plugin_name != "scalars":
                        fields |= _parameters(value)
                        continue
                    kept[tag] = array("d") if wanted(tag, options) else None
                if (points := kept[tag]) is not None:
                    scalar = value.simple_value
                    points.extend(
                        (
                            event.step,
                            scalar if scalar or not value.HasField("tensor") else make_ndarray(value.tensor).item(),
                        )
                    )
    except DecodeError:
        raise ValueError("it is damaged, or not an event file") from None
    return {tag: (np.array((points or ())[::2]), np.array((points or ())[1::2])) for tag, points in kept.items()}


def _parameters(value: Any) -> dict[str, Any]:
    if value.tag.startswith("hyperparameters") and value.tensor.string_val:
        rows = re.findall(r"^\|([^|\n]+)\|(.*)\|$", value.tensor.string_val[0].decode(), re.MULTILINE)
        return {f"config/{name}": entry for name, entry in rows[2:]}  # after the heading and the rule
    if value.tag == "_hparams_/session_start_info":
        from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

        entries = HParamsPluginData.FromString(value.metadata.plugin_data.content).session_start_info.hparams
        return {f"config/{name}": getattr(entry, entry.WhichOneof("kind")) for name, entry in entries.items()}
    return {}
