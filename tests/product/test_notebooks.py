"""Every notebook runs from top to bottom."""

import itertools
import math
import re
import subprocess
import sys
from collections import defaultdict

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers.studies import TINY, TINY_ATTENTION, store, table_of
from PIL import Image

from retune.attention.config import AttentionConfig
from retune.catalogue import FIGURES
from retune.families import FAMILIES
from retune.files import BUNDLED, KIT, NOTEBOOKS, PARAMS
from retune.notebook_code import Code, read_cells
from retune.runs.folder import run_folders
from retune.sweeps.execute import NotebookError, execute
from retune.sweeps.plan import plan

ALL = sorted(
    str(path.relative_to(NOTEBOOKS).with_suffix(""))
    for path in NOTEBOOKS.rglob("*.ipynb")
    if ".ipynb_c" not in str(path)
)
# sweeps/test_own_notebooks.py runs these.
EXAMPLES = ["examples/der_with_resets", "examples/wrapped_environment", "examples/ppo"]
# Each analysis notebook, its parameters, and a number that it must show.
ANALYSES = {
    # The run ends at 688.0. In Asterix, random play scores 210 and a human 8,503.3.
    "compare": ({"source": str(next(BUNDLED.glob("der-Asterix-s0-*"))), "draws": 50}, f"{478 / 8293.3:.3f}"),
    "consistency/thc": ({"shuffles": 0}, "Across games the mean THC is 0.51"),
    "consistency/regimes": ({}, "At 40M, 0.015 has the best IQM, 1.25"),
    "consistency/curves": (FIGURES[6].parameters | FIGURES[6].ready, "Weight decay: 0.5 ends best in Gopher"),
    "consistency/beyond_the_paper": ({}, "Update horizon from 10 to 1, which gains 2.26"),
    "consistency/claims": ({}, "Of 27 statements: undecided: 23, holds: 4"),
    "consistency/fidelity": ({}, "the mean percentile is 52, 2 of 52 lie outside"),
    "heads/attention_maps": ({"moments": 1}, "asks what 0.03 0.49 0.49 0.73 0.54"),
    "heads/architecture": ({}, "has 2,588,247 parameters"),
    "heads/claims": ({"source": ",".join(map(str, BUNDLED.glob("*MinAtar*-s[01]-*")))}, "24 of the runs"),
    "heads/scores": ({}, "In 12 of 12 cases"),
    "heads/head_counts": ({"over": "game"}, "prefers 4 0.10 0.10 0.20 0.60 3.3 0.35"),
    "your_results": ({}, "Use batch_size=256, learning_rate=0.001 everywhere. That gains 0.189"),
    "tour": ({"steps": 300}, "(0.0, 0.6666666666666666)"),
}
WIDGETS = ["explore", "heads/watch"]  # test_lab.py works the first in a browser


def text_of(executed):
    """All that a notebook's outputs say, with single spaces."""
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    texts = [output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs]
    return " ".join(" ".join(texts).split())


@pytest.mark.parametrize("name", ALL)
def test_notebooks_are_all_run_here_and_those_to_be_read_are_committed_with_their_outputs(name):
    assert name in ANALYSES or name in FAMILIES or name in EXAMPLES or name in WIDGETS
    text = (NOTEBOOKS / f"{name}.ipynb").read_text()
    cells = [cell for cell in nbformat.reads(text, 4).cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    if name in ANALYSES:
        assert nbformat.reads(text, 4).cells[-1].cell_type == "markdown", "it ends with its answer, in sentences"
        assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1)), "run `make notebooks`"
        assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs)
        assert len(text.encode()) < 500_000
        assert not re.search(r"[\s\"'(]/(tmp|home|Users|work|root|var|private)/", text)
    else:
        assert outputs == []


@pytest.mark.parametrize("name", ALL)
def test_a_notebook_imports_only_from_the_fronts(name):
    modules = re.findall(r'"from (retune[\w.]*) import', (NOTEBOOKS / f"{name}.ipynb").read_text())
    fronts = {f"retune.{name}" for name in ("results", "stats", "figures", "notebook", "value", "attention")}
    assert set(modules) <= {"retune", *fronts}
    assert 0 < len(modules) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_notebook(name, tmp_path, monkeypatch, request):
    if name.startswith("consistency"):
        request.getfixturevalue("published_dir")
    monkeypatch.chdir(tmp_path)
    parameters, expected = ANALYSES[name]
    executed = execute(NOTEBOOKS / f"{name}.ipynb", parameters, tmp_path / "out.ipynb")
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert expected in text_of(executed)
    assert [output["text"] for output in outputs if output.get("name") == "stderr"] == []
    for numbers in tmp_path.glob("figures/*.csv"):
        assert len(pd.read_csv(numbers))
    for page in (KIT / "docs").glob("*.md") if not parameters else ():
        for table in tmp_path.glob("figures/*.md"):
            if (mark := f"<!-- {table.name} -->\n\n") in page.read_text():
                assert mark + table.read_text() + "\n" in page.read_text(), "run `make notebooks`"


@pytest.mark.slow
def test_the_watch_notebook_keeps_a_frame_for_each_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = {"max_steps": 20, "agent": "tda", "game": "SpaceInvaders"}
    execute(NOTEBOOKS / "heads" / "watch.ipynb", parameters, tmp_path / "out.ipynb")
    (film,) = tmp_path.glob("figures/tda-MinAtar_SpaceInvaders*.gif")
    assert Image.open(film).n_frames == 20


@pytest.mark.slow
def test_the_explorer_opens_with_every_bundled_run(tmp_path):
    notebook = nbformat.read(NOTEBOOKS / "explore.ipynb", 4)
    count = "explorer.table.groupby(['agent', 'game', 'seed', 'regime']).ngroups"
    notebook.cells.append(nbformat.v4.new_code_cell(f"print('settings:', {count})"))
    nbformat.write(notebook, tmp_path / "explore.ipynb")
    runs = [folder.description() for folder in run_folders(BUNDLED)]
    shown = text_of(execute(tmp_path / "explore.ipynb", {"source": "bundled"}, tmp_path / "out.ipynb"))
    assert f"settings: {len({(run.agent, run.game, run.seed, run.regime) for run in runs})}" in shown


@pytest.mark.slow
def test_a_head_policy_with_even_shares_can_be_far_from_uniform(tmp_path):
    """It starts uniform over 4 counts, and ends by tossing a coin between two of them at each step: log 4 - log 2."""
    metrics = [{"step": step, "head_entropy": math.log(4 if step < 10 else 2)} for step in range(20)]
    extras = {"snapshots": [{"iteration": 1, "counts": [[5, 5, 5, 5]] * 10}]}
    for agent in ("tda", "dtda"):
        store(
            tmp_path / "runs",
            family=AttentionConfig,
            agent=agent,
            snapshot_period=1,
            metrics=metrics,
            extras=extras if agent == "dtda" else {"snapshots": []},
        )
    parameters = {"source": str(tmp_path / "runs"), "out_dir": str(tmp_path)}
    shown = str(execute(NOTEBOOKS / "heads" / "head_counts.ipynb", parameters, tmp_path / "out.ipynb"))
    (row,) = (tmp_path / "head-counts-divergence.md").read_text().splitlines()[2:]
    assert row.endswith("| DTDA (4H) | 0 | 0.00 | 0.69 | 1.39 |")
    assert "distance from even is 0.00" in shown.replace("\\n", " ")


@pytest.mark.slow
def test_the_heads_claims_have_the_numbers_that_the_bundled_runs_give_by_hand(tmp_path):
    means = defaultdict(list)
    for folder in plan(PARAMS / "heads" / "mini.yaml", BUNDLED).folders():
        run = folder.description()
        means[run.game, run.agent, run.config["heads"]].append(np.mean(folder.result().evaluation))
    gains = []
    for game in {game for game, *_ in means}:
        fixed, four, eight = (np.mean(means[game, *agent]) for agent in (("tda", 4), ("dtda", 4), ("dtda", 8)))
        gains.append((four - fixed) / np.mean([fixed, four, eight]))
    execute(NOTEBOOKS / "heads" / "claims.ipynb", {"out_dir": str(tmp_path)}, tmp_path / "out.ipynb")
    assert f"4 heads beats 4 fixed ones | {np.mean(gains):+.0%} (" in (
        table := (tmp_path / "heads-claims.md").read_text()
    )
    assert f"<!-- heads-claims.md -->\n\n{table}" in (KIT / "docs" / "claims.md").read_text(), "run `make notebooks`"


@pytest.mark.slow
def test_runs_without_the_blind_test_decide_no_claim(tmp_path):
    for agent, seed in itertools.product(["tda", "dtda"], range(3)):
        returns = [seed + 100.0 * (agent == "dtda")] * 2
        store(tmp_path / "runs", family=AttentionConfig, agent=agent, seed=seed, evaluation=returns)
    parameters = {"source": str(tmp_path / "runs"), "out_dir": str(tmp_path)}
    execute(NOTEBOOKS / "heads" / "claims.ipynb", parameters, tmp_path / "out.ipynb")
    rows = (tmp_path / "heads-claims.md").read_text().splitlines()[2:]
    assert {row.split("|")[-2].strip() for row in rows} == {"undecided"}


@pytest.mark.slow
def test_the_fidelity_bar_catches_the_published_runs_with_a_tenth_of_the_learning_rate(published_dir, tmp_path):
    executed = execute(NOTEBOOKS / "consistency" / "fidelity.ipynb", {"out_dir": str(tmp_path)}, tmp_path / "out.ipynb")
    (rate,) = [line for line in (tmp_path / "fidelity-power.md").read_text().splitlines() if "learning" in line]
    assert "1e-05" in rate.split("|")[2]  # caught in 4 or 5 trials
    failed, trials = map(int, re.search(r"fails the bar in (\d+) of (\d+)", str(executed)).groups())
    assert failed <= 0.05 * trials


def claims_of(table, folder):
    table.to_parquet(folder / "results.parquet")
    parameters = {"source": str(folder / "results.parquet"), "out_dir": str(folder)}
    executed = execute(NOTEBOOKS / "consistency" / "claims.ipynb", parameters, folder / "out.ipynb")
    return pd.read_csv(folder / "claims.csv").set_index("statement"), str(executed)


@pytest.mark.slow
def test_the_claims_have_the_numbers_that_the_published_runs_give_by_hand(published, tmp_path):
    table = published[published["iteration"] == published["regime"].map({"100k": 9, "40M": 39})]
    claims = claims_of(table, tmp_path)[0].query("section == 'D.3'")
    gopher = table.query("agent == 'der' and regime == '40M' and game == 'Gopher' and hyperparameter == 'discount'")
    means = gopher.groupby("value")["score"].mean()
    assert [number.split()[0] for number in claims["our number"]] == ["18.4", "4.7", "2.9", "3.7", "1.6"]
    assert f"{means['0.9'] / means['0.99']:.1f}" == "2.9"
    assert list(claims["in these runs"] == "2 of 2") == [False, True, False, True, True]


@pytest.mark.slow
def test_short_runs_check_no_claim_and_a_tie_is_not_the_highest(tmp_path):
    alike = table_of({"Pong": [0, 90], "Alien": [0, 90]})
    names = ["batch_size", "update_horizon", "discount"]
    table = pd.concat(alike.assign(agent=a, hyperparameter=h, regime="40M") for a in ("der", "drq_eps") for h in names)
    claims, shown = claims_of(table.assign(step=450), tmp_path)
    assert set(claims["verdict"]) == {"cannot be checked"}
    assert "end before their regime does" in shown
    claims = claims_of(table.assign(step=10_000_000), tmp_path)[0].filter(like="highest THC across agents", axis=0)
    assert claims[["our number", "in these runs", "verdict"]].to_numpy().tolist() == [
        ["0.000 and 0.000, against 0.000 for the next", "0 of 2", "undecided"]
    ]


def test_an_analysis_notebook_refuses_a_misspelt_parameter(tmp_path):
    with pytest.raises(NotebookError, match=r"gmaes.*Did you mean games"):
        execute(NOTEBOOKS / "consistency" / "curves.ipynb", {"gmaes": "Pong"}, tmp_path / "out.ipynb")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_training_notebook_has_the_baselines_code_and_shows_every_real_default(name):
    """New code adds a digest to `baseline_codes`, or needs a new revision if it changes what is learned."""
    family, (cells, tagged) = FAMILIES[name], read_cells((NOTEBOOKS / f"{name}.ipynb").read_bytes())
    assert Code.of(cells, tagged, family.parameters()).digest in family.baseline_codes
    exec(cells[tagged[0]], {}, listed := {})
    assert listed.keys() == family.parameters().keys()
    assert family.parse(listed) == family.parse({})
    cases = {"DER": {}, "Atari": {}, "DrQ(ε)": {"agent": "drq_eps"}, "elsewhere": {"game": "CartPole-v1"}}
    cases["v5 ids"] = {"game": "ALE/Pong-v5"}
    cases |= {regime: {"regime": regime} for regime in ("100k", "40M", "mini")}
    if family is AttentionConfig:
        cases = {"Atari": {}, "MinAtar": {"game": "MinAtar/Breakout-v1"}}
    comments = dict(re.findall(r"^(\w+) = .*  # (.+)$", cells[tagged[0]], re.MULTILINE))
    for parameter in listed.keys() - {"agent", "game", "regime", "keep_weights", "env_processes"}:
        values = {case: str(getattr(family.parse(given), parameter)) for case, given in cases.items()}
        stated = dict(
            re.findall(r"(DER|DrQ\(ε\)|MinAtar|v5 ids|Atari|elsewhere|100k|40M|mini): ([\w.]+)", comments[parameter])
        )
        assert stated.items() <= values.items(), parameter
        assert (listed[parameter] is None) == (len(set(values.values())) > 1), parameter
        assert listed[parameter] is not None or set(stated.values()) == set(values.values()), parameter


def papermill(name, folder, parameters):
    options = [word for key, value in parameters.items() for word in ("-p", key, str(value))]
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / f"{name}.ipynb", "out.ipynb", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("train_value_agent", TINY), ("train_attention_agent", TINY_ATTENTION | {"env_processes": 2})],
)
def test_training_under_plain_papermill(name, parameters, tmp_path):
    done = papermill(name, tmp_path, parameters | {"reward_clipping": "false", "learning_rate": "1e-3"})
    assert done.returncode == 0, done.stderr
    (folder,) = run_folders(tmp_path / "runs")
    run = folder.description()
    assert (folder.done, run.config["reward_clipping"], run.config["learning_rate"]) == (True, False, 0.001)
    assert (run.code, run.agent in ("der", "dtda"), folder.weights.exists()) == ("", True, True)
    assert len(folder.record().scores) == 2
    shown = text_of(nbformat.read(tmp_path / "out.ipynb", 4))
    assert f"after {folder.result().steps:,} steps" in shown
    assert "100%" in shown


def test_plain_papermill_stops_at_a_misspelt_parameter(tmp_path):
    failed = papermill("train_value_agent", tmp_path, {"batch_sise": 4})
    assert failed.returncode != 0
    assert "batch_sise: no such parameter. Did you mean batch_size?" in failed.stderr
    assert not (tmp_path / "runs").exists()
