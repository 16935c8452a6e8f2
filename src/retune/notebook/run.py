"""`Run`: a session that knows the notebook's code and the files that it uses, and that shows how it is going."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any, Self

from retune.config import AgentConfig
from retune.errors import ConfigError, some
from retune.files import NOTEBOOK_FOLDER, write_text
from retune.identity.digests import file_digest
from retune.identity.history import History
from retune.identity.kernel import watch
from retune.identity.usage import Usage, Version, named_files
from retune.notebook.monitor import Monitor
from retune.notebook.parameters import code_digest
from retune.notebook_code import Code, notebook_text
from retune.reporting import RUN_FOLDER
from retune.runs import loop_state, own_files
from retune.runs.session import Session
from retune.runs.training import Agent, Environment, Part

watch()  # in a script, from here on. A kernel is watched from its start


@cache
def _usage() -> Usage:
    beside = os.environ.get(NOTEBOOK_FOLDER) or (Path.cwd() if watch().shell else Path(sys.argv[0]).parent)
    return Usage(watch().log, Path(beside).absolute())


class Run(Session):
    """`with Run(config, env, agent) as run:` around training and evaluation. Leaving the block stores the run.

    The notebook's code up to this cell is part of the run's id, unless it is the kit's own. A finished run is taken up
    only while the files that it used are the same.
    """

    def __init__(self, config: AgentConfig, env: Environment, agent: Agent, **parts: Part) -> None:
        self._read_code(config)
        config = config.with_code(code_digest(type(config), self._code))
        for name in named_files(self._code.statements, config.own.values()):
            watch().observer.note("named", name)
        if RUN_FOLDER in os.environ:
            config = _as_the_sweep_planned(config)
        else:
            with watch().unobserved():
                self._refuse_stale_files()
                config = own_files.Editions(config.runs_dir, _usage().root).current(config)
        if watch().executions:
            watch().executions[-1].opened_run = True
        super().__init__(config, env, agent, **parts)
        self._loop: loop_state.LoopVariables | None = None  # of a user's own loop, from its first step

    def _read_code(self, config: AgentConfig) -> None:
        self._notebook, self._cells, unread = "", None, set(config.own)
        if not watch().shell:
            self._code = Code.of([Path(sys.argv[0]).read_text("utf-8")])
        else:
            history = History(watch().executions, config.parameters())
            history.settle()
            if not config.agent_name:
                history.refuse_idle_cells(config.baseline_codes)
            self._code, self._cells = history.code(), history.counted_executions()
            self._notebook = notebook_text(*history.sources())
            unread -= history.parameters()[0].names_in_formulas
        self._code.refuse_unread(unread, config.parameters())

    def _files(self) -> dict[Path, Version]:
        _usage().read_log()
        return _usage().files(self._cells)

    def _refuse_stale_files(self) -> None:
        stale = [path for path, version in self._files().items() if version.digest != file_digest(path)]
        for path in [*stale, *_usage().edited_kit_modules()]:
            raise ConfigError(
                f"{path} has changed since it was imported or read, so this run would not be of the file as it is now. "
                "Restart the kernel and run all cells."
            )

    def __enter__(self) -> Self:
        super().__enter__()
        self._monitor = Monitor(self)
        print(self)
        if self.config.code:
            print(f"This code is not the kit's own, so the results call this agent {self.config.setting.agent}.")
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        super().__exit__(kind)
        self._monitor.close()
        if kind is None:
            print(self.summary())

    def tick(self) -> None:
        super().tick()
        self._monitor.update()

    def training(self) -> bool:
        if self._loop is None and self.config.code:
            kept = [self, self.config, *self._parts.values()]
            self._loop = loop_state.LoopVariables(sys._getframe(1), self._code.names_in_the_run, self.agent, kept)
        return super().training()

    def state(self) -> dict[str, Any]:
        if not self.config.code:
            return super().state()
        unsaved = self._loop.changed() if self._loop and not self.trained else []
        return super().state() | {"unsaved": unsaved, "generators": loop_state.generators()}

    def restore(self, state: dict[str, Any]) -> None:
        if unsaved := state.get("unsaved"):
            raise ConfigError(
                f"The loop remembers {some(unsaved)}, which the checkpoint lacks, so this run cannot continue exactly. "
                f"Remove {self.folder.checkpoint} to start again. To have such a value kept, pass Run an object with "
                "state() and restore(state)."
            )
        super().restore(state)
        if "generators" in state:
            loop_state.restore_generators(state["generators"])

    def note_usage(self) -> None:
        """A changed agent's code goes with it."""
        with watch().unobserved():
            own_files.record(self.folder, _usage(), self._files(), resumed=self.resumed)
        if self.config.code and not self.folder.code.exists():
            if self._notebook:
                write_text(self.folder.stored_notebook, self._notebook)
            write_text(self.folder.code, self._code.source())


def _as_the_sweep_planned(config: AgentConfig) -> AgentConfig:
    if any(execution.opened_run for execution in watch().executions):
        raise ConfigError("The notebook opens a second Run, and a sweep stores one. Give each a notebook or a seed.")
    planned = Path(os.environ[RUN_FOLDER]).name
    if not planned.startswith(config.name):
        raise ConfigError("The notebook changes a parameter that the sweep has set. Change it in the sweep file.")
    return config.replaced(edition=planned.removeprefix(config.name).removeprefix("-"))
