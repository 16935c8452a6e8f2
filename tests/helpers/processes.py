"""Running the real command, and waiting for what it does."""

import subprocess
import sys
import time

import psutil
import yaml
from helpers.studies import TINY, finish

from retune.runs.folder import run_folders
from retune.sweeps.plan import plan

COMMAND = [sys.executable, "-m", "retune"]


def retune(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def start(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def sweep_file(path, grid, notebook="train_value_agent", **fixed):
    fixed = {name: value for name, value in (TINY | fixed).items() if name not in grid}
    path.write_text(yaml.safe_dump({"notebook": str(notebook), "fixed": fixed, "grid": grid}))
    return path


def until(condition, seconds=180, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def working_in(folder):
    """The workers and kernels of a runs folder."""
    return [
        process
        for process in psutil.process_iter(["cwd", "status"])
        if (process.info["cwd"] or "").startswith(str(folder)) and process.info["status"] != psutil.STATUS_ZOMBIE
    ]


def outcome(runs):
    return [(folder.path.name, folder.record(), folder.weights.read_bytes()) for folder in run_folders(runs)]


def unbroken(file, runs):
    for config in plan(file, runs).configs:
        finish(config)
    return outcome(runs)
