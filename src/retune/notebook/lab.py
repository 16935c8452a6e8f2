"""JupyterLab's kernels, started where the command line runs."""

from typing import Any

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager


class KernelsAtRoot(AsyncMappingKernelManager):
    """Start every kernel in the folder that Lab was started in, so that `runs` is one folder for all."""

    def cwd_for_path(self, path: str, **kwargs: Any) -> str:
        return self.root_dir
