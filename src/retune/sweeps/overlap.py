"""NVIDIA's Multi-Process Service (MPS), under which the kernels of several runs overlap on a GPU."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from retune import machine
from retune.errors import ConfigError

_CONTROL = "nvidia-cuda-mps-control"
_PIPES = "CUDA_MPS_PIPE_DIRECTORY"


def require_mps() -> None:
    if not machine.gpus():
        raise ConfigError("--overlap lets runs overlap on a GPU, and torch finds none here.")
    if not shutil.which(_CONTROL):
        raise ConfigError(f"--overlap needs {_CONTROL}, which comes with NVIDIA's Linux driver and is not on the PATH.")
    if _PIPES in os.environ:
        raise ConfigError(f"{_PIPES} is set, so runs use that MPS already. Leave out --overlap, and set --workers.")


@contextmanager
def overlapping() -> Iterator[None]:
    """Serve the processes that this one starts meanwhile, and no others. It changes no setting of the GPU."""
    with tempfile.TemporaryDirectory(prefix="retune-mps-") as folder:
        environment = os.environ | {_PIPES: folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        with tempfile.TemporaryFile("w+") as log:  # the daemon would keep a pipe open
            if subprocess.run([_CONTROL, "-d"], env=environment, stdout=log, stderr=log, check=False).returncode:
                log.seek(0)
                raise ConfigError(f"--overlap: {_CONTROL} did not start. {log.read().strip()}")
        os.environ[_PIPES] = folder
        try:
            yield
        finally:
            del os.environ[_PIPES]
            subprocess.run([_CONTROL], input=b"quit\n", env=environment, capture_output=True, check=False)
