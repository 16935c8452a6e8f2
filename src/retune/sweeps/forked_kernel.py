"""Kernels that are forked from a process which has loaded torch. Each run still has a process of its own."""

import multiprocessing
import os
import threading
from multiprocessing.context import ForkServerProcess
from typing import Any

from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.provisioning import LocalProvisioner

_PRELOADED = [
    __name__,
    "ipykernel.kernelapp",
    "ipykernel.debugger",
    "retune.agents",
    "retune.runs.session",
    "retune.compute.compiled.jit",
    "tensorboard.compat.proto.event_pb2",
    "tensorboard.summary.writer.record_writer",
]


class ForkingProvisioner(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> KernelConnectionInfo:
        multiprocessing.set_forkserver_preload(_PRELOADED)
        kernel = _Kernel(target=_serve, args=(cmd[cmd.index("-f") :], options["env"]))
        kernel.start()
        self.process, self.pid, self.pgid = kernel, kernel.pid, kernel.pid  # type: ignore[assignment]
        return self.connection_info


class _Kernel(ForkServerProcess):
    """With what a provisioner asks of a `subprocess.Popen`."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self) -> None:
        self.join()

    def send_signal(self, number: int) -> None:
        assert self.pid
        os.kill(self.pid, number)


def _serve(arguments: list[str], environment: dict[str, str]) -> None:
    import numpy as np
    from ipykernel.kernelapp import IPKernelApp

    os.setsid()
    os.environ.update(environment)
    np.random.seed()  # noqa: NPY002, or every kernel would draw the same numbers
    threading.Thread(target=_end_with_worker, daemon=True).start()
    IPKernelApp.launch_instance(arguments)


def _end_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker
    worker.join()
    os._exit(1)
