"""Running a notebook with papermill, in this environment's Python."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from retune.errors import RetuneError
from retune.files import atomic, read_json
from retune.identity.kernel import SCRATCH
from retune.sweeps.forked_kernel import ForkingProvisioner
from retune.sweeps.startup import KERNEL_ARGUMENTS

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


class NotebookError(RetuneError):
    """A cell failed, or the kernel died."""


class _Kernel(AsyncKernelManager):
    """Keeps its client, whose sockets papermill leaves open when it is handed a kernel."""

    connected: Any = None

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        scratch = str(Path(self.connection_file).parent)
        await super().start_kernel(**options, env=os.environ | {SCRATCH: scratch})

    def client(self, **options: Any) -> Any:
        self.connected = super().client(**options)
        return self.connected


def execute(
    notebook: Path,
    parameters: Mapping[str, Any],
    executed: Path,
    kernel_arguments: Sequence[str] = (),
    *,
    forked: bool = False,
) -> nbformat.NotebookNode:
    """Run a notebook in the current folder. Its copy with the outputs is saved whole, also when a cell fails."""
    with tempfile.TemporaryDirectory(prefix="retune-", dir="/tmp") as scratch:  # a socket's path must be short
        # papermill treats a path as a template, so it sees only these plain ones.
        source, output = Path(scratch, "source.ipynb"), Path(scratch, "executed.ipynb")
        content = read_json(notebook)
        content.setdefault("metadata", {})["kernelspec"] = _KERNEL  # whichever it names, or if it names none
        source.write_text(json.dumps(content), "utf-8")
        kernel = _Kernel(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # not one that the user has registered
            transport="ipc",  # kernels that start side by side race for TCP ports
            ip=f"{scratch}/kernel",
            connection_file=f"{scratch}/kernel.json",
        )
        if forked:
            kernel.provisioner = ForkingProvisioner(kernel_spec=kernel.kernel_spec, parent=kernel)
        try:
            return papermill.execute_notebook(
                source,
                output,
                dict(parameters),
                km=kernel,
                progress_bar=False,
                request_save_on_cell_execute=False,
                start_timeout=300,
                extra_arguments=[*KERNEL_ARGUMENTS, *kernel_arguments],
            )
        except papermill.PapermillExecutionError as error:
            ours = error.ename in {"ConfigError", "DataError", "StorageError"}
            raise NotebookError(error.evalue if ours else f"{error.ename}: {error.evalue}") from None
        except RuntimeError as error:
            raise NotebookError(f"The kernel was killed, perhaps for lack of memory ({error}).") from None
        finally:
            if kernel.connected:
                kernel.connected.stop_channels()
            if kernel.has_kernel:
                run_sync(kernel.shutdown_kernel)(now=True)
            if output.exists():
                with atomic(executed) as copy:
                    copy.write_bytes(output.read_bytes())
