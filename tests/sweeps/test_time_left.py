from types import SimpleNamespace

import pytest

from retune.runs.folder import RunFolder
from retune.sweeps import progress
from retune.sweeps.estimate import estimate
from retune.sweeps.jobs import Job
from retune.sweeps.local import LocalSweep
from retune.sweeps.plan import plan


@pytest.fixture
def study(tmp_path):
    """Four runs of equal length."""
    file = tmp_path / "sweep.yaml"
    file.write_text("notebook: train_value_agent\nfixed: {device: cpu}\ngrid: {seed: [0, 1, 2, 3]}")
    return plan(file, tmp_path / "runs")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


def reach(config, fraction):
    RunFolder.of(config).report_progress(fraction)


def start_next(sweep):
    sweep.jobs = [Job(None, config := sweep.waiting.popleft(), None)]
    return config


def test_the_estimate_leaves_out_what_stopped_runs_have_trained(study):
    whole = estimate(study.configs, 1).seconds
    reach(study.configs[0], 0.75)
    reach(study.configs[1], 0.25)
    assert estimate(study.configs, 1).seconds == pytest.approx(whole * 3 / 4, rel=0.01)  # each still has to start


@pytest.mark.parametrize("resumed_at", [0, 0.8])
def test_the_pace_is_of_the_work_done_since_the_start(study, clock, resumed_at):
    reach(study.configs[0], resumed_at)
    time_left = progress.TimeLeft(sweep := LocalSweep(study.save(), 1))
    first = start_next(sweep)
    assert time_left() == pytest.approx(estimate(study.configs, 1).seconds)

    clock.now = 200
    reach(first, resumed_at + 0.1)  # so a run takes 2,000 s
    assert time_left() == pytest.approx(2000 * (3.9 - resumed_at))

    clock.now = 2000 * (1 - resumed_at)
    start_next(sweep)
    assert time_left() == pytest.approx(2000 * 3)


def test_a_failed_run_does_not_quicken_the_pace(study, clock):
    time_left = progress.TimeLeft(sweep := LocalSweep(study.save(), 1))
    reach(failing := start_next(sweep), 0.1)
    clock.now = 200
    assert time_left() == pytest.approx(2000 * 3.9)

    sweep.failed[failing.name] = "out of memory"
    reach(start_next(sweep), 0.1)
    clock.now = 400
    assert time_left() == pytest.approx(2000 * 2.9)
