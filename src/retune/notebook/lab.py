"""JupyterLab's kernels, started where the command line runs."""

from typing import Any

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager

from retune.files import NOTEBOOK_FOLDER


class KernelsAtRoot(AsyncMappingKernelManager):
    """Start every kernel in the folder that Lab was started in, so that `runs` is one folder for all."""

    def cwd_for_path(self, path: str, **kwargs: Any) -> str:
        kwargs.get("env", {})[NOTEBOOK_FOLDER] = super().cwd_for_path(path)  # the kernel is started with this `env`
        return self.root_dir
