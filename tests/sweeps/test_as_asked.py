"""A swept notebook gets the parameters that were asked for, keeps its own files, and fails when its work does."""

import json
import shutil

import pytest
from helpers.notebooks import edit, notebook, sweep
from helpers.processes import retune

from retune.errors import ConfigError
from retune.files import NOTEBOOKS
from retune.results import final_scores, load
from retune.sweeps.plan import plan


def test_parameters_keep_their_keys_and_their_formulas_and_the_notebook_its_files(tmp_path):
    parameters = "import time\nlr = 1\ncritic_lr = lr * 10\nschedule = {100: 0.5}\nstamp = time.time()\n"
    parameters += "size = 2\nenv = f'Maze{size}'"
    code = """
from pathlib import Path
from retune import report
for name in ("result.json", "checkpoint.zip", "model.txt"):
    Path(name).write_text('"mine"')
for step, score in ((10, 1), (20, 3), (5, 4), (15, critic_lr + schedule[100])):  # the count restarts
    report(step=step, score=score)
"""
    notebook(tmp_path / "mine.ipynb", parameters, code)
    file, runs = sweep(tmp_path / "s.yaml", "mine.ipynb", fixed={"size": 3}, vary={"lr": [1, 2]}), tmp_path / "runs"
    assert retune("sweep", file, "--runs", runs).returncode == 0
    finals = final_scores(load(runs))[["game", "hyperparameter", "value", "step", "score"]]
    assert sorted(finals.to_numpy().tolist()) == [["Maze3", "lr", "1", 35, 10.5], ["Maze3", "lr", "2", 35, 20.5]]
    study = plan(file, runs)
    assert study.unfinished() == []
    for name in ("work/result.json", "work/checkpoint.zip", "model.txt"):
        assert json.loads((study.folders()[0].path / name).read_text()) == "mine"


@pytest.mark.slow
def test_a_command_that_fails_fails_its_run_unless_the_notebook_deals_with_it(tmp_path):
    (tmp_path / "train.py").write_text("from retune import report\nreport(step=200, score=1)\nraise MemoryError")
    code = f"""
import os, subprocess, sys
command = sys.executable + " {tmp_path}/train.py"
if way == "bang":
    !{{command}}
elif way == "system":
    os.system(command)
elif way == "run":
    subprocess.run(command, shell=True)
elif way == "magic":
    %run {tmp_path}/train.py
else:
    status = subprocess.run(command, shell=True).returncode
"""
    notebook(tmp_path / "mine.ipynb", "way = ''", code)
    file = sweep(tmp_path / "s.yaml", "mine.ipynb", grid={"way": ["bang", "system", "run", "magic", "dealt with"]})
    swept = retune("sweep", file, "--runs", tmp_path / "runs")
    assert [folder.state() for folder in plan(file, tmp_path / "runs").folders()] == ["failed"] * 4 + ["done"]
    assert "`os.system(command)` ended with status 1" in swept.stdout


def test_a_second_run_in_one_notebook_is_refused_before_anything_trains(tmp_path):
    copy = shutil.copyfile(NOTEBOOKS / "train_value_agent.ipynb", tmp_path / "twice.ipynb")
    edit(copy, '"    run.evaluate()"', '"    run.evaluate()\\nwith Run(config, *build(config)):\\n    pass"')
    with pytest.raises(ConfigError, match="opens a second Run"):
        plan(sweep(tmp_path / "s.yaml", "twice.ipynb"), tmp_path)


def test_one_of_the_kits_parameters_follows_its_formula_too(tmp_path):
    copy = shutil.copyfile(NOTEBOOKS / "train_value_agent.ipynb", tmp_path / "scaled.ipynb")
    edit(copy, "update_period = 1", "update_period = batch_size // 16")
    file = sweep(tmp_path / "s.yaml", "scaled.ipynb", grid={"batch_size": [16, 64]})
    assert [config.update_period for config in plan(file, tmp_path).configs] == [1, 4]
