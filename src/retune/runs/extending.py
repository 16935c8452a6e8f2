"""Finding the checkpoint from which a run with more `iterations` can go on. Imports no torch."""

from contextlib import suppress
from pathlib import Path

from retune.config import AgentConfig
from retune.errors import StorageError
from retune.runs.description import Description
from retune.runs.folder import RunFolder


def shorter_checkpoint(config: AgentConfig) -> Path | None:
    """The furthest checkpoint among the runs beside this one that differ from it only in having fewer iterations.

    A user's own code may depend on the run's length, as a learning-rate schedule does, so it always starts afresh.
    """
    if not config.extendable or config.code:
        return None
    wanted, found = _apart_from_length(Description.of(config)), []
    for path in config.runs_dir.absolute().glob(config.name.rpartition(config.id)[0] + "*"):
        folder = RunFolder(path)
        with suppress(StorageError):  # a folder that cannot be read is no use here
            run = folder.description()
            if _apart_from_length(run) != wanted or run.steps >= config.steps or run.files:
                continue
            if folder.final_checkpoint.exists():
                found.append((run.steps, folder.final_checkpoint))
            elif folder.checkpoint.exists():
                found.append((int(run.steps * folder.progress()), folder.checkpoint))
    return max(found)[1] if found else None


def _apart_from_length(run: Description) -> tuple[object, ...]:
    values = {name: run.config[name] for name in run.defaults if name != "iterations"}
    return run.notebook, run.revision, run.code, run.config.get("agent"), run.game, run.seed, values
