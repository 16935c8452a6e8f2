"""When, where and with what a run was trained."""

import os
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import retune

WORKING_FOLDER = "RETUNE_WORKING_FOLDER"  # where a sweep was started, since its kernels work in their runs' folders


def provenance() -> dict[str, Any]:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    machine = {"date": date, "processor": _processor(), "python": platform.python_version()}
    return {"retune": retune.__version__} | machine | _git(os.environ.get(WORKING_FOLDER, "."))


def _processor() -> str:
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        return next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _git(folder: str) -> dict[str, Any]:
    """The commit of the user's folder, and whether a tracked file differs from it."""

    def ask(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", folder, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout.strip()

    with suppress(OSError, subprocess.SubprocessError):
        return {"git_commit": ask("rev-parse", "HEAD"), "git_changes": bool(ask("status", "--porcelain", "-uno"))}
    return {}
