"""A researcher's own notebooks, through real sweeps and kernels."""

import io
import json
import shutil
import zipfile

import nbformat
import pandas as pd
import psutil
import pytest
import yaml
from helpers.notebooks import BRIEF, edit, notebook, papermill, sweep
from helpers.processes import outcome, retune, start, until, working_in
from helpers.studies import TINY

from retune.agents import load_agent
from retune.errors import ConfigError
from retune.files import NOTEBOOKS, PARAMS
from retune.results import final_scores, load
from retune.runs.folder import run_folders
from retune.sweeps.plan import plan


def test_a_notebook_that_only_reports_gets_all_that_the_kits_agents_get(tmp_path):
    (tmp_path / "shape.py").write_text("def height(steps, lr, env):\n    return steps * (lr if env == 'up' else -lr)")
    loop = "for step in range(1, 4):\n"
    loop += "    retune.report(step=step * 10, score=height(steps, LR, env_id) * step + seed, loss=1)"
    notebook(
        tmp_path / "mine.ipynb",
        "env_id = 'up'\nseed = 0\nLR = 1.0\nsteps = 5 * 2\nlayers = [8]",
        "import retune\nfrom shape import height",
        loop,
    )
    file = sweep(
        tmp_path / "s.yaml",
        "mine.ipynb",
        fixed={"layers": [4, 4]},
        grid={"env_id": ["up", "down"], "seed": [0, 1]},
        vary={"LR": ["1e0", 2]},
    )
    runs = tmp_path / "runs"
    first = start("sweep", file, "--runs", runs)
    until(lambda: list(runs.glob("*/run.json")))
    edit(tmp_path / "shape.py", "steps *", "1000 * steps *")  # too late for this sweep
    assert f"Notebook: {tmp_path / 'mine.ipynb'} (your own code" in first.communicate()[0]
    assert "8 to train" in retune("sweep", file, "--runs", runs, "--dry-run").stdout
    edit(tmp_path / "shape.py", "1000 * steps *", "steps  *")
    edit(tmp_path / "mine.ipynb", "import retune", "import retune  # all that we need")
    assert "8 finished, 0 to train" in retune("sweep", file, "--runs", runs).stdout
    assert "8 runs: 8 done" in retune("status", "--runs", runs).stdout

    for path in (tmp_path / "mine.ipynb", tmp_path / "shape.py"):  # results load without the code
        path.unlink()
    finals = (
        final_scores(load(runs))
        .query("seed == 1")
        .set_index(["agent", "hyperparameter", "game", "value", "is_default", "step"])
    )
    assert finals["score"].to_dict() == {
        ("mine", "LR", game, value, value == "1", 30): sign * 30 * int(value) + 1
        for game, sign in (("up", 1), ("down", -1))
        for value in "12"
    }
    assert pd.read_csv(io.StringIO(retune("thc", runs, "--format", "csv").stdout))["thc"].tolist() == [1]


def test_no_score_or_a_score_that_is_not_finite_is_never_a_good_run_and_a_retry_starts_again(tmp_path):
    code = f"""
if kind == "flaky":
    report(step=1, score=1)
    assert Path({str(tmp_path / "mended")!r}).exists()
if kind == "nan":
    report(step=1, score=1)
    try:
        report(step=2, score=float("nan"))
    except Exception:
        pass
"""
    notebook(tmp_path / "mine.ipynb", "kind = 'silent'", "from pathlib import Path\nfrom retune import report", code)
    file, runs = sweep(tmp_path / "s.yaml", "mine.ipynb", grid={"kind": ["silent", "nan", "flaky"]}), tmp_path / "runs"
    failed = retune("sweep", file, "--runs", runs)
    assert failed.returncode == 1
    assert all(cause in failed.stdout for cause in ("reported no score", "step 2 is nan", "AssertionError"))
    (tmp_path / "mended").touch()
    retune("sweep", file, "--runs", runs)
    folders = plan(file, runs).folders()
    assert ([folder.state() for folder in folders], folders[2].result().scores) == (["failed", "failed", "done"], [1])


def test_a_notebook_that_cannot_be_swept_is_refused_before_anything_runs(tmp_path):
    notebook(tmp_path / "mine.ipynb", "learning_rate = 1.0", "from retune import report")
    notebook(tmp_path / "old.ipynb", "agent = None", "config = ValueConfig.parse(given(globals()))")
    shutil.copy(NOTEBOOKS / "train_value_agent.ipynb", tmp_path / "typo.ipynb")
    edit(tmp_path / "typo.ipynb", "batch_size = 32", "batch_sise = 4")
    for name, sections, message in [
        ("mine.ipynb", {"vary": {"learning_rat": [1]}}, "Did you mean learning_rate"),
        ("mine.ipynb", {"vary": {"learning_rate": ["fast"]}}, "'fast' is not a number"),
        ("mein.ipynb", {}, "there is no .*mein.ipynb"),
        ("old.ipynb", {}, "earlier release.*retune init"),
        ("typo.ipynb", {}, "batch_sise.*Did you mean batch_size"),
    ]:
        with pytest.raises(ConfigError, match=message):
            plan(sweep(tmp_path / "s.yaml", name, **sections), tmp_path)


@pytest.mark.slow
def test_an_edited_copy_is_what_runs_and_is_never_the_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = sweep(tmp_path / "s.yaml", "train_value_agent", fixed=TINY)
    (baseline,) = plan(file, tmp_path / "runs").configs
    (copy := tmp_path / "notebooks" / "train_value_agent.ipynb").parent.mkdir()
    shutil.copy(NOTEBOOKS / copy.name, copy)
    edit(copy, "# ε-greedy in Q", "# my own words")
    edit(copy, "## The loss", "## My loss")
    assert plan(file, tmp_path / "runs").configs == [baseline]
    edit(copy, "discount = 0.99", "discount = 0.5")  # a parameter, and not code
    assert [(config.code, config.discount) for config in plan(file, tmp_path / "runs").configs] == [("", 0.5)]
    edit(copy, "discount = 0.5", "discount = 0.99")

    papermill(copy, tmp_path, TINY)
    edit(copy, "action = agent.act()", "action = agent.act(); run.log(changed=1)")
    papermill(copy, tmp_path, TINY)
    said = retune("sweep", file).stdout
    assert str(copy) in said
    assert "1 finished, 0 to train" in said  # papermill and the sweep agree on the id
    (changed,) = plan(file, tmp_path / "runs").configs
    records = {folder.path.name: folder.record() for folder in run_folders(tmp_path / "runs")}
    assert records.keys() == {baseline.name, changed.name}
    assert ["changed" in records[config.name].metrics[0] for config in (baseline, changed)] == [False, True]
    assert set(load("runs")["agent"]) == {"der", f"der+{changed.code[:6]}"}


def stored_step(folder):
    with zipfile.ZipFile(folder.checkpoint) as archive:
        return json.loads(archive.read("state.json"))["step"]


def example(name, tmp_path, **sections):
    """An example's own sweep file, cut down."""
    content = yaml.safe_load((PARAMS / "examples" / f"{name}.yaml").read_text())
    path = PARAMS / "examples" / content["notebook"] if "/" in content["notebook"] else content["notebook"]
    return sweep(tmp_path / f"{name}.yaml", path, **sections)


@pytest.mark.slow
def test_der_with_resets_is_swept_against_the_baseline_and_survives_a_kill(tmp_path):
    fixed = BRIEF | {"game": "CartPole-v1", "regime": "mini", "steps_per_iteration": 400, "keep_weights": True}
    file, runs = (
        example("resets", tmp_path, fixed=fixed | {"reset_period": 250, "checkpoint_seconds": 0}),
        tmp_path / "runs",
    )
    (folder,) = plan(file, runs).folders()
    doomed = start("sweep", file, "--runs", runs)
    until(lambda: folder.checkpoint.exists() and stored_step(folder) > 20)
    for process in [*psutil.Process(doomed.pid).children(recursive=True), doomed]:
        process.kill()
    doomed.communicate()
    until(lambda: not working_in(runs) and not folder.locked("train"))
    file = example("resets", tmp_path, fixed=fixed | {"reset_period": 250})
    for where in (runs, tmp_path / "whole"):
        assert retune("sweep", file, "--runs", where).returncode == 0
    assert "continues from step" in folder.notebook.read_text()
    assert outcome(runs) == outcome(tmp_path / "whole")

    assert retune("sweep", example("resets-baseline", tmp_path, fixed=fixed), "--runs", runs).returncode == 0
    (_, plain, _), (_, reset, _) = outcome(runs)
    assert [e for e in plain.episodes if e.step <= 250] == [e for e in reset.episodes if e.step <= 250]
    assert plain.episodes != reset.episodes
    assert set(pd.read_csv(io.StringIO(retune("compare", runs, "--format", "csv").stdout))["agent"]) == {
        "der",
        "der_resets",
    }


@pytest.mark.slow
def test_a_wrapped_environment_trains_and_plays_again_from_its_stored_code(tmp_path):
    papermill(NOTEBOOKS / "examples" / "wrapped_environment.ipynb", tmp_path, BRIEF | {"noise": "5e-1"})
    (folder,) = run_folders(tmp_path / "runs")
    assert (folder.description().agent, folder.description().config["noise"]) == ("drq_noisy", 0.5)
    with pytest.raises(ConfigError, match=r"its own environment.*--trust"):
        load_agent(folder.path)
    agent = load_agent(folder.path, trust=True)
    assert (agent.observations.state_shape, agent.evaluate()) == ((16,), folder.result().evaluation)
    assert retune("watch", folder.path, "-o", tmp_path / "game.gif", "--trust").returncode == 0
    assert (tmp_path / "game.gif").read_bytes().startswith(b"GIF")


@pytest.mark.slow
def test_stable_baselines3s_ppo_is_swept_into_thc(tmp_path):
    grid = {"env_id": ["CartPole-v1", "Acrobot-v1"], "seed": [0, 1]}
    file = example(
        "ppo",
        tmp_path,
        fixed={"total_timesteps": 640, "n_steps": 64},
        grid=grid,
        vary={"learning_rate": ["3e-4", "3e-2"]},
    )
    swept = retune("sweep", file, "--runs", tmp_path / "runs")
    assert swept.returncode == 0, swept.stdout
    (row,) = pd.read_csv(io.StringIO(retune("thc", tmp_path / "runs", "--format", "csv").stdout)).itertuples()
    assert (row.agent, row.hyperparameter, row.settings, row.seeds, 0 <= row.thc <= 1) == (
        "ppo",
        "learning_rate",
        2,
        2,
        True,
    )


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("examples/*.ipynb")), ids=lambda path: path.stem)
def test_an_example_touches_no_private_name(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert not any(private in code for private in ("._", "import _"))
