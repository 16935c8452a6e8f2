"""format-1.tar.gz has what commit 3ea5e0d wrote: runs, a checkpoint, a sweep's list and two exported tables.

`unbroken` is the run of that checkpoint, as the same commit trained it without a stop.
format-1-attention.json has the shapes of that commit's DTDA weights, which are too large to keep, and what its network
put out for the seeded weights and frames of the last test.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from helpers.studies import finish, session, train

from retune.agents import load_agent
from retune.attention.network import Inputs
from retune.results import load
from retune.results.attention import attention_runs
from retune.results.table import COLUMNS
from retune.runs.folder import RunFolder
from retune.sweeps.plan import saved_runs
from retune.value.config import ValueConfig

STOPPED, FINISHED = "der-Asterix-s0-a3545d5f0545", "der-Asterix-s1-d9b92450d921"
ATTENTION = "dtda-Seaquest-s0-6dff47c3778a"


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.gz"), tmp_path)
    return tmp_path


def config_of(folder):
    return ValueConfig.parse(RunFolder(folder).description().config | {"runs_dir": folder.parent})


@pytest.mark.parametrize("scores", ["training", "evaluation"])
def test_finished_runs_of_both_families_give_the_table_that_they_gave_then(old, scores):
    then, columns = load(old / f"{scores}.csv"), [name for name in COLUMNS if name not in ("hyperparameter", "value")]
    assert then["score"].tolist() == pd.read_csv(old / f"{scores}.csv")["score"].tolist()
    pd.testing.assert_frame_equal(load(old / "runs", scores=scores)[columns], then[columns])
    assert len(attention_runs(old / "runs").head_counts()) == 3 * 10 * 4


def test_a_sweeps_list_still_names_its_runs_and_what_is_missing(old):
    assert next(iter(saved_runs(next(old.glob("runs/sweeps/*.json")))[1])).name == STOPPED
    assert "2 of 5 runs are unfinished" in load(old / "runs").attrs["notes"][0]


def test_a_checkpoint_continues_as_its_own_release_would_have(old):
    with session(config_of(old / "runs" / STOPPED)) as run:
        assert repr(run) == f"{STOPPED} on cpu: continues from step 26"
        train(run).evaluate()
    then = RunFolder(old / "unbroken" / STOPPED)
    assert run.history.episodes == then.record().episodes
    weights = safetensors.torch.load_file(then.weights)
    torch.testing.assert_close(
        dict(run.agent.weights()), weights, atol=1e-5, rtol=0
    )  # another processor rounds otherwise


def test_a_finished_value_run_is_reused_and_its_evaluation_is_kept_apart_from_new_ones(old):
    assert (
        finish(config_of(old / "runs" / FINISHED)).history.evaluation
        == RunFolder(old / "runs" / FINISHED).result().evaluation
    )
    finish(config_of(old / "runs" / STOPPED))
    for table in (
        load(old / "runs", scores="evaluation"),
        load(old / "evaluation.csv", old / "runs" / STOPPED, scores="evaluation"),
    ):
        assert table.query("agent == 'der'").groupby("seed")["protocol"].first().to_dict() == {0: "2", 1: "1"}
    assert "protocol" not in load(old / "runs")


@pytest.mark.slow
def test_a_value_agents_old_weights_still_play(old):
    assert len(load_agent(old / "runs" / FINISHED).evaluate(2)) == 2


def test_an_attention_agents_old_weights_give_the_policy_that_they_gave_then(old):
    then, rng = json.loads(Path(__file__).with_name("format-1-attention.json").read_text()), np.random.RandomState(0)
    weights = {
        name: rng.uniform(0.5, 1.5, shape) if name.endswith(("variance", "scale")) else rng.normal(0, 0.1, shape)
        for name, shape in then["shapes"].items()
    }
    folder = RunFolder(old / "runs" / ATTENTION)
    safetensors.torch.save_file({name: torch.tensor(array).half() for name, array in weights.items()}, folder.weights)
    agent = load_agent(folder.path)
    assert len(agent.evaluate(2)) == 2

    network = agent.network.eval()
    frames, memory = torch.tensor(rng.randint(0, 256, (3, 1, 206, 158)), dtype=torch.uint8), network.empty_memory(1)
    for frame, number in zip(frames, torch.tensor([[2], [4], [1]]), strict=True):
        outputs = network(Inputs(frame, r_tm1=number.float(), a_tm1=number, counts=number), memory)
        memory = outputs.memory
    for name, expected in then["outputs"].items():
        assert getattr(outputs, name)[0].tolist() == pytest.approx(expected, abs=1e-3), name
