"""A run's metrics as a TensorBoard event file."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from retune.errors import StorageError


class EventFile:
    """Replaces the file of any earlier try, which may have gone past the checkpoint."""

    def __init__(self, folder: Path) -> None:
        for old in folder.glob("events.out.tfevents.*.retune"):
            old.unlink()
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.retune"

    def add(self, points: Iterable[Mapping[str, float]]) -> None:
        """Each point has a `step`. The file grows in place, since that is how TensorBoard follows it."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        events = [] if self._path.exists() else [Event(wall_time=time.time(), file_version="brain.Event:2")]
        for point in points:
            values = [{"tag": name, "simple_value": number} for name, number in point.items() if name != "step"]
            events.append(Event(wall_time=time.time(), step=int(point["step"]), summary={"value": values}))
        try:
            with self._path.open("ab") as file:
                for event in events:
                    RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise StorageError(f"Cannot write {self._path}: {error.strerror}") from error
