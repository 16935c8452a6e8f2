"""Every notebook runs from top to bottom."""

import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from helpers.studies import TINY, TINY_ATTENTION

from retune.catalogue import FIGURES
from retune.families import FAMILIES
from retune.files import NOTEBOOKS
from retune.notebook_code import Code, read_cells
from retune.runs.folder import run_folders
from retune.sweeps.execute import NotebookError, execute

ALL = sorted(
    str(path.relative_to(NOTEBOOKS).with_suffix(""))
    for path in NOTEBOOKS.rglob("*.ipynb")
    if ".ipynb_c" not in str(path)
)
# sweeps/test_own_notebooks.py runs these.
EXAMPLES = ["examples/der_with_resets", "examples/wrapped_environment", "examples/ppo"]
# Each analysis notebook, its parameters, and something that it must show.
ANALYSES = {
    "compare": ({"source": "bundled", "agents": "der", "draws": 50}, "Which agent is better"),
    "consistency/thc": ({"shuffles": 0}, "update_horizon"),
    "consistency/regimes": ({"hyperparameter": "discount"}, "Optimality gap"),
    "consistency/curves": (FIGURES[6].parameters | FIGURES[6].ready, "weight_decay"),
    "consistency/claims": ({}, "DOES NOT HOLD"),
    "consistency/fidelity": ({}, "mean percentile"),
    "heads/attention_maps": ({"moments": 1}, "overlap 2"),
    "heads/architecture": ({}, "image/png"),
    "heads/scores": ({}, "untrained"),
    "heads/head_counts": ({"over": "game"}, "DTDA (4H)"),
    "heads/watch": ({"max_steps": 20}, "attention.gif"),
    "your_results": ({}, "learning_rate"),
    "explore": ({"source": "bundled"}, "VBox"),
    "tour": ({"steps": 300}, "Final training score"),
}


@pytest.mark.parametrize("name", ALL)
def test_notebooks_are_committed_clean_and_are_all_run_here(name):
    cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    assert name in ANALYSES or name in FAMILIES or name in EXAMPLES


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_notebook(name, tmp_path, monkeypatch, request):
    if name.startswith("consistency"):
        request.getfixturevalue("published_dir")
    monkeypatch.chdir(tmp_path)
    parameters, expected = ANALYSES[name]
    executed = execute(NOTEBOOKS / f"{name}.ipynb", parameters, tmp_path / "out.ipynb")
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert expected in str(outputs)
    assert [output["text"] for output in outputs if output.get("name") == "stderr"] == []
    for numbers in tmp_path.glob("figures/*.csv"):
        assert len(pd.read_csv(numbers))


def test_an_analysis_notebook_refuses_a_misspelt_parameter(tmp_path):
    with pytest.raises(NotebookError, match=r"gmaes.*Did you mean games"):
        execute(NOTEBOOKS / "consistency" / "curves.ipynb", {"gmaes": "Pong"}, tmp_path / "out.ipynb")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_training_notebook_has_the_baselines_code_and_shows_every_real_default(name):
    """A change to the notebook's code needs a new `baseline_code`, and a new revision if it changes what is learned."""
    family, (cells, tagged) = FAMILIES[name], read_cells((NOTEBOOKS / f"{name}.ipynb").read_bytes())
    assert Code.of(cells, tagged).digest == family.baseline_code
    exec(cells[tagged[0]], {}, listed := {})
    assert listed.keys() == family.parameters().keys()
    assert family.parse(listed) == family.parse({})
    cases = {"DER": {}, "Atari": {}, "DrQ(ε)": {"agent": "drq_eps"}, "elsewhere": {"game": "CartPole-v1"}}
    cases = cases | {regime: {"regime": regime} for regime in ("100k", "40M", "mini")} if "regime" in listed else {}
    comments = dict(re.findall(r"^(\w+) = .*  # (.+)$", cells[tagged[0]], re.MULTILINE))
    for parameter in listed.keys() - {"agent", "game", "regime", "keep_weights"}:
        values = {case: str(getattr(family.parse(given), parameter)) for case, given in cases.items()}
        stated = dict(re.findall(r"(DER|DrQ\(ε\)|Atari|elsewhere|100k|40M|mini): ([\w.]+)", comments[parameter]))
        assert stated.items() <= values.items(), parameter
        assert (listed[parameter] is None) == (len(set(values.values())) > 1), parameter
        assert listed[parameter] is not None or set(stated.values()) == set(values.values()), parameter


def papermill(name, folder, parameters):
    options = [word for key, value in parameters.items() for word in ("-p", key, str(value))]
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / f"{name}.ipynb", "out.ipynb", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("name", "parameters"), [("train_value_agent", TINY), ("train_attention_agent", TINY_ATTENTION)]
)
def test_training_under_plain_papermill(name, parameters, tmp_path):
    done = papermill(name, tmp_path, parameters | {"reward_clipping": "false", "learning_rate": "1e-3"})
    assert done.returncode == 0, done.stderr
    (folder,) = run_folders(tmp_path / "runs")
    run = folder.description()
    assert (folder.done, run.config["reward_clipping"], run.config["learning_rate"]) == (True, False, 0.001)
    assert (run.code, run.agent in ("der", "dtda"), folder.weights.exists()) == ("", True, True)
    assert len(folder.record().scores) == 2
    assert all(shown in (tmp_path / "out.ipynb").read_text() for shown in ("100%", "image/png"))


def test_plain_papermill_stops_at_a_misspelt_parameter(tmp_path):
    failed = papermill("train_value_agent", tmp_path, {"batch_sise": 4})
    assert failed.returncode != 0
    assert "batch_sise: no such parameter. Did you mean batch_size?" in failed.stderr
    assert not (tmp_path / "runs").exists()
