import json
import os
import signal
import zipfile

import pytest
import safetensors.torch
import torch
from helpers.studies import store, tiny, tiny_attention

from retune.attention.trainer import AttentionTrainer
from retune.errors import ConfigError, StorageError
from retune.files import atomic
from retune.runs.folder import RunFolder
from retune.runs.session import Session
from retune.value.trainer import ValueTrainer

KINDS = {
    "der": lambda **more: ValueTrainer(
        tiny(sticky_actions=0.25, replay_capacity=16, target_update_period=7, eval_episodes=2, **more)
    ),
    "drq_eps": lambda **more: ValueTrainer(
        tiny(agent="drq_eps", conv_normalization="batch", steps_per_iteration=20, **more)
    ),
    "tda": lambda **more: AttentionTrainer(tiny_attention(agent="tda", baselines=True, **more)),
    "dtda": lambda **more: AttentionTrainer(tiny_attention(**more)),
}


def finish(trainer, stop_after=None, stop_with=signal.SIGINT):
    session, turns = Session(trainer), 0
    for work in (trainer.train, trainer.evaluate):
        for _ in session.guard(work()):
            turns += 1
            if turns == stop_after:
                os.kill(os.getpid(), stop_with)
    return session.finish()


@pytest.mark.parametrize(
    ("kind", "stops"), [("der", [10, 25, 30]), ("drq_eps", [25, 20]), ("tda", [2, 5]), ("dtda", [1, 2, 8, 8])]
)
def test_a_run_that_is_stopped_again_and_again_equals_an_unbroken_one(tmp_path, kind, stops):
    whole = finish(KINDS[kind](runs_dir=tmp_path / "whole", keep_weights=True))
    for number, turns in enumerate(stops):
        with pytest.raises(KeyboardInterrupt):
            finish(
                KINDS[kind](runs_dir=tmp_path, keep_weights=True), turns, (signal.SIGINT, signal.SIGTERM)[number % 2]
            )
    trainer = KINDS[kind](runs_dir=tmp_path, keep_weights=True)
    assert RunFolder.of(trainer.config).state() == "interrupted"
    assert "continues from step" in repr(Session(trainer))
    broken = finish(trainer)
    assert broken.record() == whole.record()
    assert broken.weights.read_bytes() == whole.weights.read_bytes()
    assert not broken.checkpoint.exists()


def test_a_finished_run_is_complete_small_and_never_trained_again(tmp_path):
    first = KINDS["der"](runs_dir=tmp_path)
    folder = finish(first)
    assert (folder.state(), folder.record(), folder.config()) == ("done", first.record, first.config)
    assert folder.description()["environment"]["torch"] == torch.__version__
    assert not folder.weights.exists()
    again = KINDS["der"](runs_dir=tmp_path)
    assert list(Session(again).guard(again.train())) == []
    assert again.record == first.record
    with pytest.raises(ConfigError, match="without keeping its weights"):
        Session(KINDS["der"](runs_dir=tmp_path, keep_weights=True))


def test_weights_load_without_pickle(tmp_path):
    trainer = KINDS["dtda"](runs_dir=tmp_path)
    torch.testing.assert_close(safetensors.torch.load_file(finish(trainer).weights), dict(trainer.weights()))


def test_an_unfinished_run_cannot_be_stored(tmp_path):
    with pytest.raises(StorageError, match="not been trained"):
        Session(KINDS["der"](runs_dir=tmp_path)).finish()


def test_a_run_keeps_the_thread_count_that_it_began_with(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        finish(KINDS["der"](runs_dir=tmp_path), 5)
    Session(KINDS["der"](runs_dir=tmp_path, threads=2))
    assert torch.get_num_threads() == 1


def test_two_trainers_cannot_share_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("retune.runs.session._LOCK_PATIENCE_SECONDS", 0)
    trainer = KINDS["der"](runs_dir=tmp_path)
    steps = Session(trainer).guard(trainer.train())
    next(steps)
    assert RunFolder.of(trainer.config).state() == "running"
    with pytest.raises(StorageError, match="Another process"):
        Session(KINDS["der"](runs_dir=tmp_path))
    steps.close()


@pytest.mark.parametrize("damage", ["cut short", "one byte"])
def test_a_damaged_checkpoint_is_named_and_the_next_try_starts_anew(tmp_path, damage):
    with pytest.raises(KeyboardInterrupt):
        finish(trainer := KINDS["der"](runs_dir=tmp_path), 30)
    path = RunFolder.of(trainer.config).checkpoint
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        content[max(archive.filelist, key=lambda member: member.file_size).header_offset + 1000] ^= 1
    path.write_bytes(content if damage == "one byte" else content[:5000])
    with pytest.raises(StorageError, match=r"checkpoint\.zip is damaged"):
        Session(KINDS["der"](runs_dir=tmp_path))
    assert (
        finish(KINDS["der"](runs_dir=tmp_path)).record() == finish(KINDS["der"](runs_dir=tmp_path / "whole")).record()
    )


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(StorageError, match="file: No space"), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_a_run_from_before_a_parameter_existed_opens_and_one_from_the_future_says_so(tmp_path):
    folder = store(tmp_path)
    description = folder.description()
    del description["config"]["conv_blocks"]
    (folder.path / "run.json").write_text(json.dumps(description))
    assert folder.config().name == folder.path.name
    (folder.path / "run.json").write_text(json.dumps(description | {"format": 99}))
    with pytest.raises(StorageError, match="newer retune"):
        folder.config()
