"""Writing a researcher's notebooks and sweep files, and editing them."""

import subprocess
import sys

import nbformat
import yaml

BRIEF = {"iterations": 2, "steps_per_iteration": 60, "min_replay_history": 20, "eval_episodes": 1, "device": "cpu"}


def notebook(path, parameters, *cells):
    """It names no kernel, as one that a tool has made may not."""
    first = nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
    nbformat.write(nbformat.v4.new_notebook(cells=[first, *map(nbformat.v4.new_code_cell, cells)]), path)


def sweep(path, notebook, **sections):
    path.write_text(yaml.safe_dump({"notebook": str(notebook), **sections}))
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def papermill(path, folder, parameters):
    command = [sys.executable, "-m", "papermill", path, "out.ipynb", "-y", yaml.safe_dump(parameters)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
