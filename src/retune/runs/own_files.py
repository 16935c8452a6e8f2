"""The user's files that a run used: keeping them with it, and finding the run that today's files would give."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from retune.config import RunConfig
from retune.errors import StorageError
from retune.files import atomic
from retune.identity.digests import file_digest
from retune.identity.syntax import digest
from retune.identity.usage import Usage, Version
from retune.runs.description import FORMAT, Description
from retune.runs.folder import RunFolder


def places(run: Description, path: str, root: Path) -> list[Path]:
    """Where a run's file is: where it was, and at the same place in the present notebook's folder."""
    found = [Path(path)]
    if run.root and Path(path).is_relative_to(run.root):
        found.append(root / Path(path).relative_to(run.root))
    return [place for place in dict.fromkeys(found) if place.is_file()]


def changed_files(run: Description, root: Path) -> dict[str, list[str | None]]:
    """The run's files that are gone or differ, with their digests now."""
    if run.format < 3 and ":" in run.game:  # its environment came from a module that nobody observed
        return {run.game: []}
    now = {path: [file_digest(place) for place in places(run, path, root)] for path in run.files}
    return {path: digests for path, digests in now.items() if set(digests) != {run.files[path]}}


class Editions:
    """A run whose files have changed is kept. The same parameters then get another folder, with a further suffix."""

    def __init__(self, runs_dir: Path, root: Path) -> None:
        self._root, self._suffixes = root, defaultdict[str, list[str]](list)
        self._names = set(os.listdir(runs_dir)) if runs_dir.is_dir() else set()  # noqa: PTH208
        for name in sorted(self._names):
            first, _, suffix = name.rpartition("-")
            self._suffixes[first].append(suffix)

    def current[Config: RunConfig](self, config: Config) -> Config:
        """The edition that has trained with the files as they are, or else one that has yet to train."""
        if config.name not in self._names and config.name not in self._suffixes:
            return config
        editions = [config, *(config.replaced(edition=suffix) for suffix in self._suffixes.get(config.name, []))]
        changes = [self._changes(RunFolder.of(edition)) for edition in editions]
        if {} in changes:
            return editions[changes.index({})]
        if None in changes:
            return editions[changes.index(None)]
        return config.replaced(edition=digest([sorted(each.items()) for each in changes if each])[:6])

    def _changes(self, folder: RunFolder) -> dict[str, list[str | None]] | None:
        """None for a folder that holds no training."""
        if folder.trained or folder.checkpoint.exists():
            with suppress(StorageError):  # a damaged run is set aside where it is
                return changed_files(folder.description(), self._root)
        return None


def record(folder: RunFolder, usage: Usage, files: Mapping[Path, Version], *, resumed: bool) -> None:
    """Put the files and packages that a run has used so far into its description, and its code beside that."""
    run = folder.description()
    earlier = {str(place): known for path, known in run.files.items() for place in places(run, path, usage.root)[-1:]}
    digests = (earlier if resumed else {}) | {str(path): version.digest for path, version in files.items()}
    for path, version in files.items():
        copy = folder.code.parent / stored_name(path, usage.root)
        if version.content is not None and not (copy.exists() and copy.read_bytes() == version.content):
            with atomic(copy) as scratch:
                scratch.write_bytes(version.content)
    root = str(usage.root) if digests or run.code else ""
    update = {"format": FORMAT, "files": digests, "root": root, "packages": run.packages | usage.packages()}
    folder.describe(run.model_copy(update=update))


def stored_name(path: Path, root: Path) -> Path:
    """A file's path from the notebook's folder or, if it lies elsewhere, from the folder that its package is in."""
    if path.is_relative_to(root):
        return path.relative_to(root)
    return path.relative_to(next(folder for folder in path.parents if not (folder / "__init__.py").exists()))


def import_folders(folder: RunFolder) -> list[Path]:
    """The folders of a run's stored code from which its modules can be imported."""
    holding = {file.parent for file in folder.code.parent.rglob("*.py")}
    tops = {next(up for up in (place, *place.parents) if not (up / "__init__.py").exists()) for place in holding}
    return sorted({folder.code.parent, *tops})


def versions(runs: Sequence[Description]) -> list[str]:
    """A label for each run's code, which differs between runs of one notebook only if a file of both differs.

    A run that fits several versions, since it never used the file that changed, counts for the newest.
    """
    known: defaultdict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    chosen: dict[int, dict[str, str]] = {}
    for index in sorted(range(len(runs)), key=lambda index: runs[index].environment.get("date", ""), reverse=True):
        run, files = runs[index], runs[index].files_by_any_name
        others = known[run.agent, run.code]
        fitting = [other for other in others if all(other.get(name, own) == own for name, own in files.items())]
        if not fitting:
            others.append({})
        chosen[index] = (fitting or others[-1:])[0]
        chosen[index].update(files)
    labels = {id(one): digest(sorted(set(one.values())))[:6] for others in known.values() for one in others}
    return [
        run.code if len(known[run.agent, run.code]) == 1 else f"{run.code}-{labels[id(chosen[index])]}".lstrip("-")
        for index, run in enumerate(runs)
    ]
