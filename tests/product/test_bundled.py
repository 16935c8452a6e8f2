"""The runs that come with the kit, and the script that puts them there."""

import runpy

import pytest
import torch
from helpers.studies import finish, tiny_attention

from retune.agents import load_agent
from retune.files import BUNDLED, KIT, PARAMS
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.plan import plan


def test_every_bundled_value_run_is_one_that_todays_fidelity_lists_would_train():
    listed = {
        run.path.name
        for name in ("fidelity", "fidelity-long")
        for run in plan(PARAMS / f"{name}.yaml", BUNDLED).folders()
    }
    bundled = {run.path.name for run in run_folders(BUNDLED) if run.description().notebook == "train_value_agent"}
    assert bundled
    assert bundled <= listed


@pytest.mark.slow
def test_a_bundled_copy_has_the_record_and_nearly_the_weights_in_half_the_space(tmp_path):
    run = finish(tiny_attention(agent="dtda", game="Seaquest", baselines=True, runs_dir=tmp_path / "runs")).folder
    runpy.run_path(KIT / "scripts" / "bundle_runs.py")["bundle"](run, tmp_path / "bundled")
    copy = RunFolder(tmp_path / "bundled" / run.path.name)
    assert (copy.done, copy.record(), copy.description()) == (True, run.record(), run.description())
    assert copy.weights.stat().st_size < 0.51 * run.weights.stat().st_size
    torch.testing.assert_close(load_agent(copy.path).weights(), load_agent(run.path).weights(), rtol=2**-11, atol=1e-7)
