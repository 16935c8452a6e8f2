"""Logs the files that a Python process imports, opens, writes and executes, and those of its children.

This folder is on the PYTHONPATH of every child, where Python imports this module as it starts. A child may be another
environment's Python, so nothing here imports more than the standard library.

A line of the log is [kind, path, stamp]. `retune.identity.usage` reads it.
"""

from __future__ import annotations

import json
import os
import re
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from threading import get_ident
from typing import Any

LOG = "RETUNE_FILE_LOG"  # the logs to write to: that of each watched process above this one
FROZEN = "RETUNE_FROZEN"  # a JSON file: the folders to import from, and a copy to load in place of each module
BORROW = "RETUNE_BORROW"  # a command's working folder, and the user's folder whose files it may read from there
SCRIPTS = (".py", ".sh", ".bash", ".ipy")
FOLDER = os.path.dirname(os.path.abspath(__file__))
_PYTHONS = {sys.prefix, sys.base_prefix, "/usr", "/usr/local"}
_SYSTEM = tuple(f"{root}/{name}/" for root in _PYTHONS for name in ("bin", "etc", "include", "lib", "lib64", "share"))
_SYSTEM += ("/proc/", "/sys/", "/etc/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/var/cache/", f"{FOLDER}/")
LIBRARY = re.compile(r".*/(?:site|dist)-packages/[^/]+")
_WRITING = os.O_WRONLY | os.O_RDWR
_COMMAND_WORDS = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1, "os.posix_spawn": 1}  # their place in the event


def stamp(path: str) -> list[int] | None:
    """What changes whenever a file does. None if there is no such file."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return [status.st_mtime_ns, status.st_size]


def _append(log: str, line: str) -> None:
    if os.path.exists(log):  # its process may have ended
        with open(log, "a", encoding="utf-8") as file:  # anew each time, since a fork may close its files
            file.write(line)


class Observer:
    def __init__(self, logs: list[str]) -> None:
        self.logs = logs
        self.ignored_thread: int | None = None
        self._seen: set[str] = set()

    def write(self, *entry: object) -> None:
        if (line := json.dumps(entry) + "\n") not in self._seen:
            self._seen.add(line)
            for log in self.logs:
                _append(log, line)

    def begin(self, logs: list[str]) -> None:
        self.logs, self._seen = logs, set()
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            self.note("import", file if isinstance(file, str) else None)

    def begin_cell(self, number: int) -> None:
        """The last log is this kernel's own."""
        self._seen.clear()
        _append(self.logs[-1], json.dumps(["cell", number, None]) + "\n")

    def note(self, kind: str, file: Any, folder: Any = None) -> None:
        if isinstance(file, int) or file is None:  # a file that is open already
            return
        path = os.path.abspath(os.path.join(os.fsdecode(folder or ""), os.fsdecode(file)))
        if library := LIBRARY.match(path):
            if kind == "import":
                self.write("library", library[0], None)
        elif path not in self.logs and not path.startswith(_SYSTEM) and "/__pycache__/" not in path:
            if kind == "write":
                self.write(kind, path, None)
            elif found := stamp(path):
                self.write(kind, path, found)

    def note_command(self, words: Any, folder: Any) -> None:
        """Any program may read the files that its command names. A Python among them logs the rest itself."""
        words = [os.fsdecode(word) for word in (words if isinstance(words, (list, tuple)) else [words])]
        pieces = [piece for word in words for piece in re.findall(r"\"([^\"]*)\"|'([^']*)'|([^\s=;&|<>()]+)", word)]
        for word in [*words, *map("".join, pieces)]:
            self.note("read" if word.endswith(SCRIPTS) else "named", word, folder)

    def borrow(self, file: Any, work: str, root: str) -> None:
        """A command works in a folder of its run. A file that it is about to miss there is copied from the user's.

        With a link, a run that saved a checkpoint would replace the one that the next run loads.
        """
        path = os.path.abspath(os.fsdecode(file))
        if path.startswith(work + os.sep) and not os.path.lexists(path):
            original = os.path.join(root, os.path.relpath(path, work))
            if os.path.isfile(original):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                import shutil

                os.replace(shutil.copyfile(original, f"{path}.{os.getpid()}"), path)
                self.write("borrowed", path, stamp(path))

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self.ignored_thread == get_ident():
            return
        try:
            if event == "open":
                creates = arguments[2] & _WRITING and arguments[2] & os.O_CREAT
                self.note("write" if creates else "read", arguments[0])
                if not arguments[2] & _WRITING and BORROW in os.environ:
                    self.borrow(arguments[0], *os.environ[BORROW].split(os.pathsep))
            elif event == "exec":
                self.note("import", getattr(arguments[0], "co_filename", None))
            elif event == "import":  # it has a path only for a compiled extension
                self.note("import", arguments[1])
            elif event == "os.rename":
                self.note("write", arguments[1])
            elif event in _COMMAND_WORDS:
                folder = arguments[2] if event == "subprocess.Popen" else None
                self.note_command(arguments[_COMMAND_WORDS[event]], folder)
            else:
                self.note("named", arguments[0])
        except (OSError, TypeError, ValueError):  # no working folder, or no path: the call itself will say
            pass


_EVENTS = {"open", "exec", "import", "os.rename", "ctypes.dlopen", "sqlite3.connect", *_COMMAND_WORDS}


def load_frozen(manifest: str, observer: Observer) -> None:
    """Import each of a sweep's modules from its copy. It keeps its `__file__`, and so finds the data beside it."""
    with open(manifest, encoding="utf-8") as file:
        frozen = json.load(file)
    libraries = [index for index, place in enumerate(sys.path) if place.endswith("-packages")]
    first = min(libraries, default=len(sys.path))
    sys.path[first:first] = frozen["folders"]
    get_code = SourceFileLoader.get_code

    def get_frozen_code(loader: SourceFileLoader, name: str) -> Any:
        if (path := os.path.abspath(loader.path)) not in frozen["copies"]:
            return get_code(loader, name)
        copy = os.path.join(os.path.dirname(manifest), frozen["copies"][path])
        observer.write("frozen", path, copy)
        with open(copy, "rb") as file:
            return loader.source_to_code(file.read(), path)

    SourceFileLoader.get_code = get_frozen_code  # type: ignore[method-assign, assignment]


def start(*own_logs: str) -> Observer:
    """Observe this process from now on, and every Python that it starts."""
    logs = [*filter(None, os.environ.get(LOG, "").split(os.pathsep)), *own_logs]
    others = [place for place in os.environ.get("PYTHONPATH", "").split(os.pathsep) if place not in ("", FOLDER)]
    os.environ.update({LOG: os.pathsep.join(logs), "PYTHONPATH": os.pathsep.join([FOLDER, *others])})
    observer = getattr(sys, "retune_observer", None)  # a hook cannot be removed, so a process has one
    if observer is None:
        observer = sys.retune_observer = Observer(logs)  # type: ignore[attr-defined]
        if FROZEN in os.environ:
            load_frozen(os.environ[FROZEN], observer)
        sys.addaudithook(observer.hear)
    observer.begin(logs)
    return observer


if __name__ == "sitecustomize":
    if os.environ.get(LOG):
        start()
    hidden = PathFinder.find_spec("sitecustomize", [place for place in sys.path if place != FOLDER])
    if hidden and hidden.origin:  # the system's own, which this module stands before
        with open(hidden.origin, "rb") as source:
            exec(compile(source.read(), hidden.origin, "exec"), {"__name__": __name__, "__file__": hidden.origin})
