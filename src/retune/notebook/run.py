"""`Run`: a session whose id includes the notebook's code, and that shows how it is going."""

import os
import sys
from pathlib import Path
from typing import Self

from IPython.core.getipython import get_ipython

from retune.config import AgentConfig
from retune.files import atomic, write_text
from retune.notebook.monitor import Monitor
from retune.notebook.parameters import code_so_far
from retune.notebook_code import SWEPT_CODE, Code
from retune.runs.session import Session
from retune.runs.training import Agent, Environment, Part


class Run(Session):
    """`with Run(config, env, agent) as run:` around training and evaluation. Leaving the block stores the run.

    All the code that has run so far, this cell included, is part of the run's id unless it is the kit's own.
    """

    def __init__(self, config: AgentConfig, env: Environment, agent: Agent, **parts: Part) -> None:
        shell = get_ipython()
        self._code = code_so_far(shell.user_ns["In"]) if shell else Code.of([Path(sys.argv[0]).read_text("utf-8")])
        self._code.refuse_unread(config.own, config.parameters())
        super().__init__(config.with_code(os.environ.get(SWEPT_CODE) or self._code.digest), env, agent, **parts)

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

    def _describe(self, **origin: str) -> None:
        """A changed agent's code goes with it."""
        super()._describe(**origin)
        if not self.config.code:
            return
        write_text(self.folder.code, self._code.source())
        for name, content in self._code.modules.items():
            with atomic(self.folder.code.parent / name) as copy:
                copy.write_bytes(content)
