"""format-1.tar.gz has what commit 3ea5e0d wrote: runs, a checkpoint, a sweep's list and two exported tables.

`unbroken` is the run of that checkpoint, as the same commit trained it without a stop.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch
import torch
from helpers.studies import finish, session, train

from retune.agents import load_agent
from retune.files import BUNDLED
from retune.results import load
from retune.results.attention import attention_runs
from retune.results.table import COLUMNS
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.plan import saved_runs
from retune.value.config import ValueConfig

STOPPED, FINISHED = "der-Asterix-s0-a3545d5f0545", "der-Asterix-s1-d9b92450d921"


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
def test_old_weights_still_play(old):
    (attention,) = [folder for folder in run_folders(BUNDLED) if folder.weights.exists()]
    assert attention.description().revision == 1
    assert sum(load_agent(attention.path).evaluate(4, seed=0)) / 4 > 200  # random play scores 85
    assert len(load_agent(old / "runs" / FINISHED).evaluate(2)) == 2
