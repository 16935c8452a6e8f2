"""format-2.tar.gz has what commit 03f78f5 wrote: two runs, a checkpoint, a sweep's list and an exported table.

One run is the kit's DER, and one is of the example with a wrapped environment. `unbroken` is the run of the
checkpoint, as the same commit trained it without a stop.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers.studies import session, train

from retune.agents import load_agent
from retune.results import load
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.plan import saved_runs
from retune.value.config import ValueConfig
from retune.verify import integrity


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-2.tar.gz"), tmp_path)
    return tmp_path


def test_finished_runs_give_the_table_that_they_gave_then_and_play_again(old):
    columns = ["agent", "game", "seed", "step", "score", "code"]
    then, now = (load(old / source)[columns].astype(str) for source in ("table.csv", "runs"))
    pd.testing.assert_frame_equal(now, then)
    found = integrity.check(old / "runs")
    assert (len(found.without_checksums), found.complete_sweeps, found.problems) == (2, 1, [])
    for folder in found.whole:
        assert load_agent(folder.path, trust=True).evaluate() == folder.result().evaluation
    assert [config.name for config in saved_runs(next(old.glob("runs/sweeps/*.json")))[1]] == [found.whole[1].path.name]


def test_a_checkpoint_continues_under_its_id_and_finishes_with_checksums(old):
    (then,) = run_folders(old / "unbroken")
    with session(ValueConfig.parse(then.description().config | {"runs_dir": old / "runs"})) as run:
        assert repr(run) == f"{then.path.name} on cpu: continues from step 50"
        train(run).evaluate()
    finished = RunFolder(old / "runs" / then.path.name)
    assert (finished.record(), finished.has_checksums(), finished.state()) == (then.record(), True, "done")
