"""What the kit notes in a kernel from its start: the cells as they ran, and through the observer the files they used.

Installing retune puts a line in IPython's startup folder that calls `watch`, so this module must load quickly.
"""

import atexit
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from retune.identity.observer import sitecustomize as observing

SCRATCH = "RETUNE_SCRATCH"  # a folder that is removed for a kernel that is killed, and so cannot tidy up
_TYPOS = (NameError, AttributeError, ImportError)


@dataclass
class Execution:
    """One execution of one cell."""

    number: int
    source: str  # as it was typed
    cell_id: str | None = None  # JupyterLab's. papermill sends none
    deleted: tuple[str, ...] = ()  # the ids of the cells that were deleted just before
    interactive: bool = True
    failed: bool = False
    lines_run: int | None = None  # if it failed at a typo: those before it. Otherwise any may have run
    shell_status: int = 0  # of its last `!command`
    opened_run: bool = False


@dataclass
class Watch:
    observer: observing.Observer
    executions: list[Execution]
    shell: Any  # None in a script

    @property
    def log(self) -> Path:
        return Path(self.observer.logs[-1])

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        """The kit opens the user's files to check them, which is no use of them by the run."""
        self.observer.ignored_thread = threading.get_ident()
        try:
            yield
        finally:
            self.observer.ignored_thread = None

    def before_cell(self, info: Any) -> None:
        if not info.store_history:  # a magic's inner cell, or a widget's request
            return
        request = self.shell.kernel.get_parent() if hasattr(self.shell, "kernel") else {}
        deleted = tuple(request.get("metadata", {}).get("deletedCells") or ())
        interactive = request.get("content", {}).get("allow_stdin", True)
        self.executions.append(Execution(len(self.executions), info.raw_cell, info.cell_id, deleted, interactive))
        self.observer.begin_cell(self.executions[-1].number)
        self.shell.user_ns.pop("_exit_code", None)

    def after_cell(self, result: Any) -> None:
        if result is None or not result.info.store_history or not self.executions:
            return
        execution, error = self.executions[-1], result.error_in_exec
        execution.failed, execution.shell_status = not result.success, self.shell.user_ns.get("_exit_code", 0)
        if result.error_before_exec:
            execution.lines_run = 0
        elif isinstance(error, _TYPOS) and (in_cell := error.__traceback__ and error.__traceback__.tb_next):
            execution.lines_run = None if in_cell.tb_next else in_cell.tb_lineno - 1


@cache
def watch() -> Watch:
    """Begin to watch this process, unless that has begun. Cells that ran before are known by their text alone."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    handle, log = tempfile.mkstemp(prefix="retune-files-", dir=os.environ.get(SCRATCH))
    os.close(handle)
    atexit.register(Path(log).unlink, missing_ok=True)
    observer = observing.start(log)
    earlier = shell.history_manager.input_hist_raw[1:] if shell else []
    watching = Watch(observer, [Execution(number, source) for number, source in enumerate(earlier)], shell)
    if shell:
        shell.events.register("pre_run_cell", watching.before_cell)
        shell.events.register("post_run_cell", watching.after_cell)
    return watching
