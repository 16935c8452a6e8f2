"""Against a real Slurm. .ci/with-slurm starts one."""

import os
import shutil
import subprocess
import time

import nbformat
import pytest
from helpers.processes import outcome, retune, sweep_file, until

from retune.files import NOTEBOOKS
from retune.sweeps.plan import plan

pytestmark = pytest.mark.slurm


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def notebook_that_waits(path, gate):
    """The kit's notebook, idling at step 40 until `gate` exists, so that no machine finishes it too soon."""
    notebook = nbformat.read(NOTEBOOKS / "train_value_agent.ipynb", 4)
    (cell,) = (cell for cell in notebook.cells if cell.source.startswith("def train("))
    definition, loop, *body = cell.source.splitlines()
    idle = f"        while run.step == 40 and not os.path.exists({str(gate)!r}): run.tick(); time.sleep(0.05)"
    cell.source = "\n".join(["import os, time", definition, loop, idle, *body])
    nbformat.write(notebook, path)
    return path


@pytest.mark.parametrize(
    "interruption", [("scontrol", "requeue"), ("scancel", "--signal=USR2")], ids=["preempted", "time limit"]
)
def test_a_job_that_is_requeued_in_mid_run_continues(tmp_path, need, interruption):
    need(shutil.which("sbatch"), "Slurm")
    notebook = notebook_that_waits(tmp_path / "waits.ipynb", gate := tmp_path / "go on")
    file = sweep_file(tmp_path / "sweep.yaml", {"seed": [0, 1, 2]}, notebook, keep_weights=True)
    runs = tmp_path / "runs"
    (cluster := tmp_path / "cluster.yaml").write_text("sbatch: {comment: my study, mem: off}")
    submitted = retune(
        "sweep",
        file,
        "--runs",
        runs,
        "--executor",
        "slurm",
        "--workers",
        2,
        "--partition",
        "main",
        "--time",
        "0:20:00",
        "--slurm",
        cluster,
        env=os.environ | {"SLURM_MEM_PER_CPU": "1", "SLURM_CPUS_PER_TASK": "64"},  # as within a job
    )
    assert submitted.returncode == 0, submitted.stderr
    folders = plan(file, runs).folders()
    until(lambda: all(folder.progress() for folder in folders[:2]))
    assert slurm("squeue", "--noheader", "--format=%P %l %k").splitlines() == ["main 20:00 my study"] * 2
    jobs = slurm("squeue", "--noheader", "--format=%i").split()
    for job in jobs:
        slurm(*interruption, job)
    until(lambda: slurm("squeue", "--noheader", "--format=%T").split() == ["PENDING"] * 2)
    assert [folder.state() for folder in folders] == ["interrupted", "interrupted", "waiting"]
    gate.touch()
    # Slurm would hold the jobs for two minutes. It drops one that starts again within the second in which it ended.
    time.sleep(2)
    for job in jobs:
        slurm("scontrol", "update", f"JobId={job}", "StartTime=now")
    until(lambda: not slurm("squeue", "--noheader"), 600, 1)
    assert all(folder.done for folder in folders), [log.read_text() for log in runs.glob("slurm/*_log.*")]
    assert ["continues from step" in folder.notebook.read_text() for folder in folders] == [True, True, False]
    assert retune("sweep", file, "--runs", tmp_path / "whole").returncode == 0
    assert outcome(runs) == outcome(tmp_path / "whole")


def test_a_command_runs_on_slurm(tmp_path, need):
    need(shutil.which("sbatch"), "Slurm")
    (tmp_path / "train.py").write_text("import sys; open('log.csv', 'w').write(f'step,return\\n1,{sys.argv[1]}')")
    (file := tmp_path / "sweep.yaml").write_text("command: python train.py {seed}\ngrid: {seed: 1..2}")
    assert retune("sweep", file, "--runs", tmp_path / "runs", "--executor", "slurm", "--workers", 1).returncode == 0
    folders = plan(file, tmp_path / "runs").folders()
    until(lambda: all(folder.done for folder in folders))
    assert [folder.result().scores for folder in folders] == [[1], [2]]
