from pathlib import Path

import pytest
from helpers.studies import store

from retune import machine
from retune.catalogue import FIGURES
from retune.errors import ConfigError
from retune.files import PARAMS
from retune.results import load
from retune.spelling import label
from retune.sweeps import estimate
from retune.sweeps.estimate import seconds
from retune.sweeps.file import read_sweep
from retune.sweeps.jobs import Job
from retune.sweeps.local import LocalSweep
from retune.sweeps.plan import plan, saved_runs
from retune.sweeps.slurm import SlurmSettings
from retune.value.config import ValueConfig

HEAD = "notebook: train_value_agent\n"
EXAMPLE = f"""{HEAD}fixed: {{regime: 100k}}
grid: {{agent: [der, drq_eps], game: [Pong], seed: [0, 1]}}
vary: {{batch_size: [4, 32], learning_rate: [1e-4, 1e-3]}}
"""


@pytest.fixture
def planned(tmp_path):
    def make(text, only=None):
        (tmp_path / "sweep.yaml").write_bytes(text.encode())
        return plan(tmp_path / "sweep.yaml", tmp_path / "runs", only)

    return make


def test_a_shared_default_trains_once(planned):
    study = planned(EXAMPLE)
    assert (study.listed, len(study.configs)) == (16, 12)
    assert {(c.batch_size, c.learning_rate) for c in study.configs} == {(4, 1e-4), (32, 1e-4), (32, 1e-3)}
    assert saved_runs(study.save())[1] == study.configs


def test_files_as_people_type_them(planned):
    typed = (
        "\ufeff# mine\r\nNotebook: notebooks/train_value_agent.ipynb\r\n\r\nfixed:\r\n  Learning Rate: 1e-4\r\n"
        "  replay-capacity: 100_000\r\n  reward_clipping: off\r\n"
        "grid:\r\n  game: ms_pacman\r\n  seed: [1, 1.0]\r\nvary:\r\n"
    )
    (config,) = planned(typed).configs
    assert config.changes == {
        "agent": "der", "regime": "100k", "game": "MsPacman", "seed": 1,
        "replay_capacity": 100_000, "reward_clipping": False,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "gird: {seed: 1}", "gird: unknown. Did you mean grid"),
        (HEAD + "grid: {sed: 1}", "sed: unknown. Did you mean seed"),
        (HEAD + "grid:\n  seed: 1\n  Seed: 2", "seed: repeated on line 4"),
        (HEAD + "fixed: {seed: 1}\nvary: {seed: 2}", "seed: given in both fixed and vary"),
        (HEAD + "fixed: {seed: [1, 2]}", "seed: has several values"),
        (HEAD + "grid: {seed: []}", "seed: has no value"),
        (HEAD + "grid: {seed: [[1]]}", "seed: takes one value"),
        (HEAD + "grid: {batch_size: [4, 0]}", "batch_size.*or equal to 1"),
        (HEAD + "grid: [1, 2]", "grid: expected"),
        (HEAD + "grid: {seed: [1", "not valid YAML"),
        (HEAD + "fixed: {runs_dir: x}", "--runs"),
        ("notebook: train_value", "Did you mean train_value_agent"),
        ("", "expected lines"),
        ("from: sweep.yaml", "cannot itself"),
        ("from: absent.yaml", "No such file"),
        (
            HEAD
            + "grid: {"
            + ", ".join(f"{n}: {list(range(1, 201))}" for n in ("seed", "batch_size", "dense_width", "iterations"))
            + "}",
            "1,600,000,000 runs.*limit",
        ),
    ],
)
def test_errors_name_the_file_and_the_field(planned, text, message):
    with pytest.raises(ConfigError, match=rf"(?s)sweep\.yaml.*{message}"):
        planned(text)


def test_filters(planned):
    picked = planned(EXAMPLE, {"agent": ["DrQ"], "seed": ["1"], "hyperparameter": ["batch_size"]}).configs
    assert [(c.agent, c.seed, c.batch_size, c.learning_rate) for c in picked] == [
        ("drq_eps", 1, 4, 1e-4),
        ("drq_eps", 1, 32, 1e-4),
    ]
    for only in ({"game": ["Alien"]}, {"hyperparameter": ["discount"]}):
        with pytest.raises(ConfigError, match="none of its runs"):
            planned(EXAMPLE, only)


def test_the_whole_study_has_the_published_size():
    study = plan(PARAMS / "consistency" / "study.yaml", Path("runs"))
    assert study.listed == 371 * 26 * 5
    assert len(plan(PARAMS / "heads" / "study.yaml", Path("runs")).configs) == 3 * 3 * 2


def test_the_study_has_exactly_the_published_settings(published):
    ours = {
        (agent, part.grid["regime"][0], name, label(value))
        for part in read_sweep(PARAMS / "consistency" / "study.yaml").parts
        for agent in part.grid["agent"]
        for name, values in part.vary.items()
        for value in values
    }
    assert ours == set(
        published[["agent", "regime", "hyperparameter", "value"]].drop_duplicates().itertuples(index=False)
    )


def test_every_shipped_sweep_is_valid_and_every_figure_has_its_own():
    for path in PARAMS.rglob("*.yaml"):
        assert plan(path, Path("runs"), {"seed": ["0", "100"]}).configs, path
    for figure in FIGURES:
        assert all(path.exists() for path in (figure.notebook, *map(figure.sweep, ("quick", "100k", "paper"))))


def test_finished_runs_are_not_planned_again(planned, tmp_path):
    store(tmp_path / "runs", [0.0] * 10)
    assert len(planned(EXAMPLE).unfinished()) == 11


def test_workers_are_bounded_by_cores_and_memory(planned, monkeypatch):
    monkeypatch.setattr(machine, "gpus", list)
    monkeypatch.setattr(machine, "cores", lambda: 8)
    monkeypatch.setattr(machine, "free_memory", lambda: 20 * 10**9)
    short, long = planned(EXAMPLE).configs, planned(EXAMPLE.replace("100k", "40M")).configs
    assert (estimate.room(short), estimate.room(long)) == (5, 2)  # a replay may come to 2.6 GB, or at 40M to 7 GB
    assert estimate.estimate(short, 1).seconds > 3 * estimate.estimate(short, 4).seconds


def test_runs_are_spread_over_every_gpu(planned, monkeypatch):
    monkeypatch.setattr(machine, "gpus", lambda: [machine.Gpu("card", 80 * 10**9)] * 2)
    monkeypatch.setattr(machine, "cores", lambda: 64)
    monkeypatch.setattr(machine, "free_memory", lambda: 10**12)
    monkeypatch.setattr(Job, "start", lambda job: None)
    study = planned(EXAMPLE)
    sweep = LocalSweep(study.save(), estimate.room(study.configs))
    for config in study.configs[: sweep.workers]:
        sweep._claim(config)
    assert [job.gpu for job in sweep.jobs] == [0, 1] * 4
    for job in sweep.jobs:
        job.held.close()


@pytest.mark.parametrize(
    ("typed", "minutes"), [("90", 90), ("4:00:00", 240), ("1-12", 2160), ("2-0:30:00", 2910), ("30:00", 30)]
)
def test_slurm_times(tmp_path, typed, minutes):
    (tmp_path / "slurm.yaml").write_text(f"time: {typed}\npartition: a\ngpus: 1")
    settings = SlurmSettings.read(tmp_path / "slurm.yaml", {"partition": "b", "account": None})
    assert (settings.time, settings.partition, settings.gpus) == (minutes, "b", 1)


def test_estimates_allow_for_episodes_that_overrun(planned):
    (config,) = planned(HEAD + "fixed: {game: Breakout, device: cpu}").configs
    assert config.cost().memory_bytes > 270_000 * 84 * 84  # a stuck episode in every iteration
    assert "if episodes last to their limit" in str(estimate.estimate([config], 1))
    (short,) = planned(HEAD + "fixed: {iterations: 4, steps_per_iteration: 200, min_replay_history: 0}").configs
    assert short.cost().steps > 2 * short.steps


@pytest.mark.parametrize(
    "sizes", [{"conv_width": [0.25, 1, 4]}, {"dense_width": [128, 512, 1024]}, {"batch_size": [4, 32, 64]}], ids=str
)
def test_the_estimate_grows_with_the_network_and_the_batch(sizes):
    ((name, values),) = sizes.items()
    small, usual, large = (seconds(ValueConfig.parse({name: value}), "cpu")[0] for value in values)
    assert 1.2 * small < usual < large / 1.2
    assert ValueConfig.parse({"min_replay_history": 0}).cost().step_time == pytest.approx(1)


def test_a_sweeps_note_stays_with_its_runs_folder(tmp_path):
    (file := tmp_path / "s.yaml").write_text("notebook: train_value_agent\nnote: Too short.\nfixed: {iterations: 2}")
    plan(file, tmp_path / "runs").save()
    store(tmp_path / "runs")
    assert load(tmp_path / "runs").attrs["notes"] == ["Too short."]
