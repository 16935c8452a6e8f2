"""One run of a command: where it works, which files it uses, and storing what it reported or logged."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from retune.errors import RetuneError
from retune.files import read_json, write_text
from retune.identity.observer.sitecustomize import BORROW, FOLDER, LOG, SCRIPTS, Observer, stamp
from retune.identity.usage import Usage
from retune.reporting import RUN_FOLDER
from retune.runs import own_files
from retune.runs.folder import WORK, RunFolder
from retune.runs.reports import set_work_aside
from retune.sweeps import guard
from retune.sweeps.command import RUN_DIR, STORED, Command, is_our_python
from retune.sweeps.frozen import MANIFEST
from retune.sweeps.jobs import LAST_LINES, Job, stop
from retune.sweeps.scores import store_scores

_TAIL_BYTES = 8000


class CommandJob(Job):
    """The sweep does a worker's part itself, so that no run waits for Python's libraries to load."""

    def start(self) -> None:
        self._folder, self._refusal = RunFolder.of(self.config), ""
        root, work = Path(read_json(self.snapshot.with_name(MANIFEST))["root"]), self._folder.path / WORK
        self._command = Command.stored(self.snapshot, root)
        self._start_afresh()
        set_work_aside(self._folder)
        work.mkdir()

        log = Path(self.held.enter_context(tempfile.NamedTemporaryFile(prefix="retune-")).name)  # noqa: SIM115
        self._usage = Usage(log, root)
        first, *others = self._command.filled(self.config.values | {RUN_DIR: work})
        words = [str(self._command.program(first)), *others]
        observer = Observer([str(log)])
        _note_named_files(words, root, observer)
        environment = self._environment() | {LOG: str(log), RUN_FOLDER: str(self._folder.path)}
        search = [FOLDER, environment["PYTHONPATH"]]
        if not self._command.takes_run_dir:
            words = _moved(words, root, work.resolve(), observer)
            environment[BORROW] = os.pathsep.join([str(work.resolve()), str(root)])
            if "-m" in words:
                search.append(str(root))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, search))

        self._started = time.monotonic()
        with self._folder.output.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", guard.__file__, *words],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=root if self._command.takes_run_dir else work,
                env=environment | {"PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )
        self.held.callback(stop, self.process)

    def has_ended(self) -> bool:
        ended = self.process.poll() is not None
        self._usage.read_log()  # soon after each file is opened, since the user may go on to edit it
        return ended

    def finish(self) -> None:
        if self.process.returncode:
            return
        folder, seconds = self._folder, time.monotonic() - self._started
        try:
            for path, then in self._usage.borrowed.items():
                if stamp(str(path)) == then:
                    path.unlink()
            own_files.record(folder, self._usage, self._usage.files(), resumed=False)
            write_text(folder.code.with_name(STORED), self._command.stated.model_dump_json())
            store_scores(folder, seconds, self._command.stated.columns)
            folder.mark_done()
        except RetuneError as error:
            self._refusal = str(error)

    def cause(self) -> str:
        if self._refusal:
            return self._refusal
        with self._folder.output.open("rb") as output:
            output.seek(max(self._folder.output.stat().st_size - _TAIL_BYTES, 0))
            lines = [line for line in output.read().decode(errors="replace").splitlines() if line.strip()]
        return "\n".join(lines[-LAST_LINES:]) or f"Exit status {self.process.returncode}."


def _named_file(root: Path, word: str) -> Path | None:
    """The file that a word such as `train.py` or `--config=ppo.yaml` names."""
    path = root / word.rpartition("=")[2]
    return path if os.path.isfile(path) else None  # noqa: PTH113, since a word may be too long for a path


def _moved(words: list[str], root: Path, work: Path, observer: Observer) -> list[str]:
    """The words of a command that starts in `work`, where it gets a copy of each file that it names and may write.

    A script stays where it is, beside its modules. So does a file outside the user's folder.
    """
    moved = []
    for place, word in enumerate(words):
        option, equals, name = word.rpartition("=")
        if file := _named_file(root, word):
            is_script = file.suffix in SCRIPTS or os.access(file, os.X_OK) or (place == 1 and not option)
            if is_script or Path(name).is_absolute() or ".." in Path(name).parts:
                name = str(file)
            else:
                observer.borrow(work / name, str(work), str(root))
        moved.append(f"{option}{equals}{name}")
    return moved


def _note_named_files(words: list[str], root: Path, observer: Observer) -> None:
    """Any Python logs what it uses, unless it is isolated. So for all but ours, a script's neighbours count too."""
    program = Path(words[0])
    files = [file for word in words[1:] if (file := _named_file(root, word))]
    if program.is_relative_to(root) and not program.name.startswith("python"):
        files.append(program)
    for file in files:
        observer.note("read", file)
        if file.suffix in (".py", ".sh") and not is_our_python(program):
            for module in file.parent.glob("*.py"):
                observer.note("read", module)
