"""`retune sweep --overlap`, with a stand-in for NVIDIA's program."""

import os
from pathlib import Path

import pytest
from helpers.processes import retune, sweep_file

from retune import machine
from retune.errors import ConfigError
from retune.sweeps import estimate
from retune.sweeps.overlap import overlapping, require_mps
from retune.sweeps.plan import plan

PIPES = "CUDA_MPS_PIPE_DIRECTORY"


@pytest.fixture
def control(tmp_path, monkeypatch):
    """A machine with one GPU, and an MPS program that notes what it is asked."""
    program = tmp_path / "nvidia-cuda-mps-control"
    program.write_text(f'#!/bin/sh\nasked=$1\n[ -n "$1" ] || read asked\necho "$asked ${PIPES}" >> "$0.log"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv(PIPES, raising=False)
    monkeypatch.setattr(machine, "gpus", lambda: [machine.Gpu("card", 80 * 10**9)])
    monkeypatch.setattr(machine, "cores", lambda: 16)
    monkeypatch.setattr(machine, "free_memory", lambda: 10**12)
    return program


def test_mps_serves_the_sweep_alone_and_ends_with_it_even_after_an_error(control):
    require_mps()
    with pytest.raises(ZeroDivisionError), overlapping():
        folder = os.environ[PIPES]
        raise ZeroDivisionError
    assert control.with_suffix(".log").read_text().splitlines() == [f"-d {folder}", f"quit {folder}"]
    assert PIPES not in os.environ
    assert not Path(folder).exists()


def test_an_mps_that_does_not_start_is_an_error_in_its_own_words(control):
    control.write_text("#!/bin/sh\necho 'The driver is too old' >&2\nexit 1\n")
    with pytest.raises(ConfigError, match=r"did not start\. The driver is too old"), overlapping():
        pytest.fail("the sweep must not begin")
    assert PIPES not in os.environ


def test_what_overlapping_needs_is_named(control, monkeypatch):
    monkeypatch.setenv(PIPES, "/elsewhere")
    with pytest.raises(ConfigError, match="use that MPS already"):
        require_mps()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ConfigError, match="not on the PATH"):
        require_mps()


@pytest.mark.parametrize(("more", "cause"), [([], "finds none here"), (["--executor", "slurm"], "the cluster decides")])
def test_the_command_refuses_before_it_stores_anything(tmp_path, monkeypatch, more, cause):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = retune("sweep", sweep_file(tmp_path / "s.yaml", {"seed": [0]}), "--runs", tmp_path / "r", "--overlap", *more)
    assert done.returncode
    assert cause in " ".join((done.stdout + done.stderr).split())
    assert not (tmp_path / "r").exists()


@pytest.mark.usefixtures("control")
def test_more_runs_fit_and_the_estimate_allows_for_them(tmp_path):
    (tmp_path / "s.yaml").write_text("notebook: train_value_agent\ngrid: {game: atari_100k}")
    configs = plan(tmp_path / "s.yaml", tmp_path / "runs").configs
    assert (estimate.room(configs), estimate.room(configs, overlap=True)) == (4, 8)
    in_turn, alone = estimate.estimate(configs, 8).seconds, estimate.estimate(configs, 1).seconds
    assert 1.5 < in_turn / estimate.estimate(configs, 8, overlap=True).seconds < 3
    assert estimate.estimate(configs, 1, overlap=True).seconds == alone
