import json
import os
import signal
import subprocess
import zipfile
from contextlib import suppress
from importlib import metadata

import pytest
import safetensors.torch
import torch
from helpers.studies import TINY, finish, session, store, tiny, tiny_attention, tiny_minatar, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from retune.agents import load_agent
from retune.errors import ConfigError, Stopped, StorageError
from retune.files import atomic
from retune.runs.folder import RunFolder
from retune.runs.session import Session
from retune.value.agent import ValueAgent
from retune.value.config import ValueConfig

SMALL = {name: value for name, value in TINY.items() if name != "conv_width"} | {"eval_episodes": 2}
KINDS = {
    "der": lambda **more: tiny(
        sticky_actions=0.25, replay_capacity=16, target_update_period=7, eval_episodes=2, **more
    ),
    "drq_eps": lambda **more: tiny(agent="drq_eps", conv_normalization="batch", steps_per_iteration=20, **more),
    "tda": lambda **more: tiny_attention(agent="tda", baselines=True, **more),
    "dtda": tiny_attention,
    "dtda in MinAtar": lambda **more: tiny_minatar(baselines=True, **more),
    "CartPole": lambda **more: ValueConfig.parse(SMALL | {"game": "CartPole-v1"} | more),
    "MinAtar": lambda **more: ValueConfig.parse(SMALL | {"game": "MinAtar/Breakout-v1", "agent": "drq_eps"} | more),
}


def interrupt(config, ticks, number=signal.SIGINT):
    """Send a signal at the run's n-th chance to stop, be that in training, in a snapshot or in evaluation."""
    run, count = session(config), iter(range(1, 10**6))

    def tick():
        if next(count) == ticks:
            os.kill(os.getpid(), number)
        Session.tick(run)

    run.tick = tick
    with pytest.raises(Stopped), run:
        train(run).evaluate()
    return run.folder


@pytest.mark.parametrize(
    ("kind", "stops"),
    [
        ("der", [1, 10, 25, 30]),
        ("drq_eps", [25, 20]),
        ("tda", [2, 5]),
        ("dtda", [1, 2, 4, 8, 8]),
        ("dtda in MinAtar", [2, 4, 30]),
        ("CartPole", [15, 31]),
        ("MinAtar", [9, 30]),
    ],
)
def test_a_run_that_is_stopped_again_and_again_equals_an_unbroken_one(tmp_path, kind, stops):
    whole, config = finish(KINDS[kind](runs_dir=tmp_path / "whole")).folder, KINDS[kind](runs_dir=tmp_path)
    for number, ticks in enumerate(stops):
        interrupt(config, ticks, (signal.SIGINT, signal.SIGTERM)[number % 2])
    assert RunFolder.of(config).state() == "interrupted"
    with session(config) as run:
        assert "continues from step" in repr(run)
        train(run).evaluate()
    assert run.folder.record() == whole.record()
    assert run.folder.weights.read_bytes() == whole.weights.read_bytes()
    assert not run.folder.checkpoint.exists()
    logged = EventAccumulator(str(run.folder.path)).Reload().Scalars("loss")
    expected = [point for point in whole.record().metrics if "loss" in point]
    assert [(e.step, e.value) for e in logged] == [(p["step"], pytest.approx(p["loss"])) for p in expected]


@pytest.mark.parametrize("kind", ["der", "dtda", "CartPole"])
def test_a_finished_run_reopens_with_its_weights_and_plays_the_same_episodes_again(tmp_path, kind):
    first = finish(KINDS[kind](runs_dir=tmp_path))
    assert (first.folder.state(), first.folder.record()) == ("done", first.history)
    written = (first.folder.path / "result.json").stat().st_mtime_ns
    again = finish(KINDS[kind](runs_dir=tmp_path))
    assert (again.history, (first.folder.path / "result.json").stat().st_mtime_ns) == (first.history, written)
    for agent in (again.agent, load_agent(first.folder.path)):
        torch.testing.assert_close(dict(agent.weights()), safetensors.torch.load_file(first.folder.weights))
        assert agent.evaluate() == first.history.evaluation


@pytest.mark.parametrize("kind", ["tda", "dtda in MinAtar"])
@pytest.mark.parametrize("finished", [True, False])
def test_raising_iterations_continues_a_run_and_equals_an_unbroken_one(tmp_path, kind, finished):
    whole = finish(KINDS[kind](runs_dir=tmp_path / "whole", iterations=4)).folder
    short = KINDS[kind](runs_dir=tmp_path)
    folder = finish(short).folder if finished else interrupt(short, 2)
    with session(KINDS[kind](runs_dir=tmp_path, iterations=4)) as run:
        assert run.step == (24 if finished else 6)
        train(run).evaluate()
    assert run.folder.record() == whole.record()
    assert run.folder.weights.read_bytes() == whole.weights.read_bytes()
    assert run.folder.description().environment["continues"] == folder.path.name
    assert folder.state() == ("done" if finished else "interrupted")


def test_only_a_shorter_run_of_the_same_kind_is_continued(tmp_path):
    def start(config):
        with suppress(StorageError), session(config) as run:  # which is not stored, since it has not trained
            return run.step
        return run.step

    finish(tiny_minatar(runs_dir=tmp_path))
    finish(tiny_minatar(runs_dir=tmp_path, seed=1, keep_checkpoint=False))
    for change in ({"iterations": 1}, {"seed": 1}, {"heads": 2}, {"agent": "tda"}, {"steps_per_iteration": 18}):
        assert start(tiny_minatar(**{"runs_dir": tmp_path, "iterations": 3} | change)) == 0
    longer = tiny_minatar(runs_dir=tmp_path, iterations=3)
    assert (start(longer.with_code("0123456789ab")), start(longer)) == (0, 24)


def test_a_run_without_its_weights_never_passes_an_untrained_agent_off_as_its_own(tmp_path):
    finish(KINDS["der"](runs_dir=tmp_path, keep_weights=False))
    with pytest.raises(ConfigError, match="without keeping its weights"):
        finish(KINDS["der"](runs_dir=tmp_path)).agent.evaluate()
    with pytest.raises(ConfigError, match="without keeping its weights"):
        finish(KINDS["der"](runs_dir=tmp_path, keep_weights=True))


def test_run_json_says_when_where_and_from_which_commit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("1")
    git = ["git", "-c", "user.name=x", "-c", "user.email=x@example.org"]
    for words in (["init", "-q"], ["add", "mine.py"], ["commit", "-qm", "First"]):
        subprocess.run([*git, *words], check=True)
    (tmp_path / "mine.py").write_text("2")
    run = finish(KINDS["der"]()).folder.description()
    made = run.environment | run.packages
    assert made["git_commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert (made["git_changes"], made["torch"], made["cuda"], made["backend"]) == (
        True,
        metadata.version("torch"),
        torch.version.cuda,
        "compiled",
    )
    assert made["date"][:2] == "20"
    assert made["processor"]


def test_run_json_says_where_a_run_went_on_with_another_release_or_machine(tmp_path, monkeypatch):
    config = KINDS["der"](runs_dir=tmp_path)
    interrupt(config, 5)  # the first chance comes before the first step, so each of these trains for 4
    assert "resumed" not in interrupt(config, 5).description().environment
    monkeypatch.setattr("retune.runs.provenance._processor", lambda: "Another")
    interrupt(config, 5)
    environment = finish(config).folder.description().environment
    assert [(move["step"], move["processor"]) for move in environment["resumed"]] == [(8, "Another")]
    assert environment["processor"] != "Another"


def test_an_unfinished_run_cannot_be_stored(tmp_path):
    with pytest.raises(StorageError, match="not been trained"), session(KINDS["der"](runs_dir=tmp_path)) as run:
        train(run, 5)
    with pytest.raises(StorageError, match="not been evaluated"), session(KINDS["der"](runs_dir=tmp_path)) as run:
        train(run)
    with pytest.raises(ConfigError, match="has trained already"):
        Session(run.config, run.env, run.agent)


def test_a_run_keeps_the_threads_and_the_back_end_that_it_began_with(tmp_path):
    interrupt(KINDS["der"](runs_dir=tmp_path, backend="torch"), 5)
    run = session(KINDS["der"](runs_dir=tmp_path, threads=2))
    with pytest.raises(StorageError), run:
        assert (torch.get_num_threads(), run.agent.backend.name) == (1, "torch")


def test_two_processes_cannot_share_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("retune.runs.session._LOCK_PATIENCE_SECONDS", 0)
    with session(KINDS["der"](runs_dir=tmp_path)) as run:
        assert run.folder.state() == "running"
        with pytest.raises(StorageError, match="Another process"):
            finish(run.config)
        train(run).evaluate()


def test_looking_at_a_run_writes_nothing(tmp_path, monkeypatch):
    """So it works in a folder that is read-only, which root cannot try."""
    folder, real = interrupt(KINDS["der"](runs_dir=tmp_path), 5), os.open

    def read_only(path, flags, *rest, **named):
        if flags & (os.O_RDWR | os.O_WRONLY):
            raise PermissionError(path)
        return real(path, flags, *rest, **named)

    monkeypatch.setattr(os, "open", read_only)
    assert folder.state() == "interrupted"


@pytest.mark.parametrize("damage", ["cut short", "one byte"])
def test_a_damaged_checkpoint_is_named_and_the_next_try_starts_anew(tmp_path, damage):
    path = interrupt(config := KINDS["der"](runs_dir=tmp_path), 30).checkpoint
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        content[max(archive.filelist, key=lambda member: member.file_size).header_offset + 1000] ^= 1
    path.write_bytes(content if damage == "one byte" else content[:5000])
    with pytest.raises(StorageError, match=r"checkpoint\.zip is damaged"):
        finish(config)
    assert finish(config).history == finish(KINDS["der"](runs_dir=tmp_path / "whole")).history


@pytest.mark.parametrize("error", [KeyError, ValueError])
def test_an_error_in_the_code_leaves_a_good_checkpoint_alone(tmp_path, monkeypatch, error):
    folder = interrupt(config := KINDS["der"](runs_dir=tmp_path), 30)

    def restore(*_):
        raise error("a new part of the state")

    monkeypatch.setattr(ValueAgent, "restore", restore)
    with pytest.raises(error, match="a new part"):
        finish(config)
    assert folder.state() == "interrupted"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(StorageError, match="file: No space"), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_a_run_from_the_future_says_so_and_is_not_taken_for_damaged(tmp_path):
    folder = store(tmp_path)
    (folder.path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(StorageError, match="newer retune"):
        folder.description()
    assert folder.state() == "done"
