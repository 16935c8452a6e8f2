"""Real sweeps, workers and kernels, and what may befall them."""

import json
import os
import resource
import signal

import nbformat
import psutil
import pytest
from helpers import notebooks
from helpers.processes import outcome, retune, start, sweep_file, unbroken, until, working_in

from retune.sweeps.local import LocalSweep
from retune.sweeps.plan import plan

LONG = {"steps_per_iteration": 150, "max_episode_steps": 50, "keep_weights": True, "checkpoint_seconds": 0}


def victim(sweep, who):
    if who == "sweep":
        return psutil.Process(sweep.pid)
    (worker,) = psutil.Process(sweep.pid).children()
    return worker if who == "worker" else max(worker.children(recursive=True), key=lambda child: len(child.parents()))


@pytest.mark.parametrize("who", ["sweep", "worker", "kernel"])
@pytest.mark.slow
def test_every_signal_leaves_nothing_behind_and_the_same_command_continues(tmp_path, who):
    file, runs = sweep_file(tmp_path / "sweep.yaml", {"seed": [0]}, **LONG), tmp_path / "runs"
    (folder,) = plan(file, runs).folders()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        earlier = folder.checkpoint.stat().st_mtime_ns if folder.checkpoint.exists() else 0
        sweep = start("sweep", file, "--runs", runs)
        until(lambda: folder.checkpoint.exists() and folder.checkpoint.stat().st_mtime_ns > earlier)  # noqa: B023
        target = victim(sweep, who)
        until(lambda: list(folder.path.glob(".partial-*checkpoint*")), pause=0)  # in the middle of a checkpoint
        target.send_signal(number)
        output = sweep.communicate(timeout=120)[0]
        until(lambda: not working_in(runs) and not folder.locked("train"), 30)  # the lock goes with its last thread
        assert sweep.returncode != 0, output
        assert folder.state() == ("failed" if number == signal.SIGKILL and who != "sweep" else "interrupted"), output

    assert retune("sweep", file, "--runs", runs).returncode == 0
    assert "continues from step" in folder.notebook.read_text()
    assert outcome(runs) == unbroken(file, tmp_path / "whole")
    assert not list(folder.path.glob(".partial-*"))


@pytest.mark.slow
def test_two_sweeps_share_the_work_and_one_takes_over_from_the_dead(tmp_path):
    file, runs = (
        sweep_file(tmp_path / "sweep.yaml", {"seed": [0, 1, 2]}, **LONG | {"steps_per_iteration": 100}),
        tmp_path / "runs",
    )
    first, second, third = plan(file, runs).folders()
    doomed = start("sweep", file, "--runs", runs, "--workers", 1)
    until(first.checkpoint.exists)
    frozen = [psutil.Process(doomed.pid), *psutil.Process(doomed.pid).children(recursive=True)]
    for process in frozen:
        process.suspend()
    survivor = start("sweep", file, "--runs", runs, "--workers", 2)
    until(lambda: second.done and third.done)
    assert (first.state(), survivor.poll()) == ("running", None)
    assert set(working_in(first.path)) <= set(frozen)
    for process in frozen:
        process.kill()
    doomed.communicate()
    output = survivor.communicate(timeout=180)[0]
    assert survivor.returncode == 0, output
    assert ["continues from step" in folder.notebook.read_text() for folder in (first, second, third)] == [
        True,
        False,
        False,
    ]
    assert outcome(runs) == unbroken(file, tmp_path / "whole")


def test_a_slurm_worker_leaves_a_claimed_run_but_not_one_that_was_only_being_looked_at(tmp_path):
    runs = plan(sweep_file(tmp_path / "sweep.yaml", {"seed": [0, 1]}), tmp_path / "runs")
    claimed, looked_at = runs.folders()
    turns = LocalSweep(runs.save(), 1, wait_for_others=False).run()
    with claimed.lock("claim"):
        with looked_at.lock("claim"):
            next(turns)
        list(turns)
    assert (claimed.state(), looked_at.state()) == ("waiting", "done")


@pytest.mark.slow
def test_a_full_disk_fails_one_run_names_its_file_and_a_retry_mends_it(tmp_path):
    """The wide run's checkpoint passes a limit on the size of files, and the narrow one's does not."""
    file = sweep_file(tmp_path / "sweep.yaml", {"dense_width": [256, 8]}, checkpoint_seconds=0, keep_weights=True)
    runs = tmp_path / "my {runs} $HOME 'here'"
    wide, narrow = plan(file, runs).folders()
    limited = retune(
        "sweep", file, "--runs", runs, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 * 10**6,) * 2)
    )
    assert (limited.returncode, wide.state(), narrow.state()) == (1, "failed", "done"), limited.stdout
    assert "\x1b" not in limited.stdout
    assert "\r" not in limited.stdout
    status = retune("status", "--runs", runs).stdout
    assert "2 runs: 1 done, 0 running, 1 failed" in status
    assert f"Cannot write {wide.checkpoint}" in status
    assert str(wide.notebook) in status

    finished = narrow.notebook.stat().st_mtime_ns
    assert retune("sweep", file, "--runs", runs).returncode == 0
    assert narrow.notebook.stat().st_mtime_ns == finished
    assert outcome(runs) == unbroken(file, tmp_path / "whole")
    cells = nbformat.read(narrow.notebook, 4).cells
    assert max(len(cell.get("outputs", [])) for cell in cells) <= 4  # two texts, a bar and the curves
    assert sum(path.stat().st_size for path in narrow.path.iterdir() if path != narrow.weights) < 100_000


def test_a_dry_run_writes_nothing(tmp_path):
    done = retune(
        "sweep", sweep_file(tmp_path / "sweep.yaml", {"seed": [0, 1]}), "--runs", tmp_path / "runs", "--dry-run"
    )
    assert all(word in done.stdout for word in ("2 runs", "seconds", "memory", "disk"))
    assert not (tmp_path / "runs").exists()


@pytest.mark.soak
def test_200_runs_in_a_row_neither_fail_nor_grow(tmp_path):
    file = sweep_file(tmp_path / "sweep.yaml", {"seed": list(range(200))}, iterations=1)
    folders, memory = plan(file, tmp_path / "runs").folders(), []
    sweep = start("sweep", file, "--runs", tmp_path / "runs", "--workers", 2)
    for folder in (folders[20], folders[190]):
        until(lambda: folder.done, 3000, 1)  # noqa: B023
        memory.append((psutil.Process(sweep.pid).memory_info().rss, psutil.Process(sweep.pid).num_fds()))
    output = sweep.communicate(timeout=600)[0]
    assert sweep.returncode == 0, output
    assert all(folder.done for folder in folders)
    assert memory[1][0] - memory[0][0] < 5e6
    assert memory[1][1] - memory[0][1] < 10


def test_a_half_copied_run_is_set_aside_and_trained_again(tmp_path):
    file, runs = sweep_file(tmp_path / "sweep.yaml", {"seed": [0]}, keep_weights=True), tmp_path / "runs"
    expected = unbroken(file, runs)
    (folder,) = plan(file, runs).folders()
    (folder.path / "result.json").write_text("{}")
    assert "1 damaged" in retune("status", "--runs", runs).stdout
    assert retune("sweep", file, "--runs", runs).returncode == 0
    assert outcome(runs) == expected
    assert [file.read_text() for file in folder.path.glob("damaged-*/result.json")] == ["{}"]


def test_a_worker_that_cannot_start_says_why(tmp_path):
    (tmp_path / "papermill.py").write_text("raise ImportError('a broken install')")
    file = sweep_file(tmp_path / "sweep.yaml", {"seed": [0]})
    failed = retune("sweep", file, "--runs", tmp_path / "runs", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "ImportError: a broken install" in failed.stdout


def test_runs_share_a_worker_and_nothing_else_and_a_failure_quotes_only_its_own_run(tmp_path):
    cell = (
        "import json, os, retune\n"
        "json.dump([os.getppid(), os.getpid(), os.environ.get('LEFT')], open('seen.json', 'w'))\n"
        "os.environ['LEFT'] = 'behind'\n"
        "os.system(f'echo noise of seed {seed} >&2')\n"
        "assert seed != 2, 'seed two fails'\n"
        "retune.report(step=1, score=seed)"
    )
    notebooks.notebook(tmp_path / "mine.ipynb", "seed = 0", cell)
    file = notebooks.sweep(tmp_path / "sweep.yaml", "mine.ipynb", grid={"seed": [0, 1, 2, 3]})
    runs = tmp_path / "runs"
    retune("sweep", file, "--runs", runs, "--workers", 1)
    folders = plan(file, runs).folders()
    assert [folder.state() for folder in folders] == ["done", "done", "failed", "done"]
    seen = [json.loads(next(folder.path.rglob("seen.json")).read_text()) for folder in folders]
    workers, kernels, left = zip(*seen, strict=True)
    assert workers[0] == workers[1] == workers[2] != workers[3]
    assert (len(set(kernels)), set(left)) == (4, {None})
    assert "seed two fails" in folders[2].failure.read_text()
    assert "noise of seed 1" not in folders[2].failure.read_text()
    until(lambda: not working_in(runs), 30)


def test_runs_in_forked_kernels_equal_runs_in_this_process(tmp_path):
    file = sweep_file(tmp_path / "sweep.yaml", {"game": ["retune/Catch-v0", "Pong"], "seed": [0, 1]}, keep_weights=True)
    assert retune("sweep", file, "--runs", tmp_path / "runs", "--workers", 1).returncode == 0
    assert outcome(tmp_path / "runs") == unbroken(file, tmp_path / "whole")
    until(lambda: not working_in(tmp_path / "runs"), 30)
