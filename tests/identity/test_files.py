"""Sweep, edit, sweep again: a finished run is reused only while the files that it used are the same."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from helpers.notebooks import BRIEF, edit, notebook, papermill, sweep
from helpers.processes import retune

from retune.files import NOTEBOOKS, PACKAGE, read_json
from retune.identity import baseline, digests
from retune.identity.observer.sitecustomize import stamp
from retune.identity.usage import Usage
from retune.results import final_scores, load
from retune.runs.description import Description
from retune.runs.own_files import versions
from retune.sweeps.plan import plan

# From each of the user's files to its text, and the cell that reaches it. HERE stands for the project's folder.
ROUTES = {
    "lib/inserted.py": ("N = 1", "sys.path.insert(0, 'HERE/lib')\nfrom inserted import N"),
    "by_run.py": ("N = 1", "%run HERE/by_run.py"),
    "by_name.py": ("N = 1", "N = importlib.import_module('by_' + 'name').N"),
    "timed.py": ("N = 1", "%%time\nfrom timed import N"),
    "../installed/package/__init__.py": ("N = 1", "site.addsitedir('HERE/../site')\nfrom package import N"),
    "agents/beside.yaml": ("1", "from agents import N"),
    "settings.yaml": ("1", "N = yaml.safe_load(Path('HERE', 'settings.yaml').read_text())"),
    "shell.py": ("print(1)", "(N,) = !{sys.executable} HERE/shell.py"),
    "child/deeper.py": ("print(1)", "N = subprocess.check_output([sys.executable, 'main.py'], cwd='HERE/child')"),
    "script.sh": ("echo 1", "N = subprocess.check_output('cd /; sh HERE/script.sh', shell=True)"),
}
OTHERS = {
    "agents/__init__.py": "from pathlib import Path\nN = Path(__file__).with_name('beside.yaml').read_text()",
    "child/main.py": "import deeper",
    "../site/editable.pth": "HERE/../installed",
    ".cache/counter": "1",
    "credentials.json": "{}",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("HERE", str(folder)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    here = tmp_path_factory.mktemp("user") / "project"
    write(here, {name: text for name, (text, _) in ROUTES.items()} | OTHERS)
    safetensors.numpy.save_file({"n": np.ones(1)}, here / "native.safetensors")
    cells = ["import importlib, site, subprocess, sys, yaml, safetensors\nfrom pathlib import Path\ntotal = 0"]
    cells += [part for _, cell in ROUTES.values() for part in (cell, "total += int(N)")]
    cells += [
        "total += safetensors.safe_open('HERE/native.safetensors', 'numpy').get_tensor('n')[0]",
        "Path('HERE', '.cache', 'counter').read_text()\nPath('HERE', 'credentials.json').read_text()",
        "Path('HERE', 'log.txt').write_text('a')\nPath('HERE', 'log.txt').read_text()",
        "from retune import report\nreport(step=1, score=total)",
    ]
    notebook(here / "mine.ipynb", "seed = 0", *(cell.replace("HERE", str(here)) for cell in cells))
    swept = retune("sweep", sweep(here / "s.yaml", "mine.ipynb"), cwd=here)
    assert swept.returncode == 0, swept.stdout
    return here


def to_train(here):
    return len(plan(here / "s.yaml", here / "runs").unfinished())


def test_the_run_has_used_just_those_files_and_keeps_its_code_but_no_secret(study):
    (folder,) = plan(study / "s.yaml", study / "runs").folders()
    expected = [*ROUTES, *OTHERS.keys() - {".cache/counter"}, "native.safetensors"]
    assert set(folder.description().files) == {str((study / name).resolve()) for name in expected}
    assert folder.result().scores == [len(ROUTES) + 1]
    kept = {file.name for file in folder.code.parent.rglob("*")}
    assert ({"deeper.py", "beside.yaml", "script.sh"} <= kept, "credentials.json" in kept) == (True, False)
    assert {"PyYAML", "safetensors"} <= folder.description().packages.keys()
    assert "ale-py" not in folder.description().versions


@pytest.mark.parametrize("name", [*ROUTES, "native.safetensors"])
def test_an_edit_to_any_of_them_asks_for_a_new_run_and_undoing_it_does_not(study, name):
    before = (study / name).read_bytes()
    try:
        (study / name).write_bytes(before.replace(b"1", b"2"))
        assert to_train(study) == 1
    finally:
        (study / name).write_bytes(before)
    assert to_train(study) == 0


def test_a_comment_a_cache_and_an_output_do_not_count_and_the_project_may_move(study, tmp_path):
    write(study, {"timed.py": "N = 1  # as before", ".cache/counter": "2", "log.txt": "b"})
    assert to_train(study) == 0
    copy = shutil.copytree(study, tmp_path / "copy")
    assert to_train(copy) == 0
    edit(copy / "timed.py", "1", "2")  # the copy's own file, while the original is as it was
    assert to_train(copy) == 1


def test_the_old_run_is_kept_and_never_pooled_with_the_new(study, tmp_path):
    runs = shutil.copytree(study / "runs", tmp_path / "runs")
    edit(study / "settings.yaml", "1", "5")
    try:
        assert "0 finished, 1 to train" in retune("sweep", "s.yaml", "--runs", runs, cwd=study).stdout
        assert plan(study / "s.yaml", runs).folders()[0].result().scores == [15]
    finally:
        edit(study / "settings.yaml", "5", "1")
    assert plan(study / "s.yaml", runs).folders()[0].result().scores == [11]
    assert sorted(final_scores(load(runs)).groupby("code")["score"].agg(list)) == [[11], [15]]


def test_a_run_that_never_used_the_edited_file_counts_for_the_newest_version():
    def run(date, **files):
        known = {"notebook": "report", "revision": 1, "agent": "a", "regime": "", "game": "", "seed": 0, "code": "c"}
        return Description(**known, config={}, defaults={}, files=files, environment={"date": date})

    old, other, new = versions([run("1", maze="v1"), run("2", room="v1"), run("3", maze="v2")])
    assert old != other == new
    assert versions([run("1", maze="v1"), run("2", room="v1")]) == ["c", "c"]


def test_a_file_that_a_scratch_cell_wrote_counts_for_the_cell_that_reads_it(tmp_path):
    (settings := tmp_path / "settings.yaml").write_text("1")
    entries = [
        ["cell", 0, None],
        ["write", str(settings), None],
        ["cell", 1, None],
        ["read", str(settings), stamp(settings)],
    ]
    (tmp_path / "log").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    usage = Usage(tmp_path / "log", tmp_path)
    usage.read_log()
    assert (list(usage.files({1: "reader"})), list(usage.files({0: "writer", 1: "reader"}))) == ([settings], [])


def test_a_large_file_is_hashed_once_for_all_processes(tmp_path, monkeypatch):
    (file := tmp_path / "data.bin").write_bytes(bytes(2_000_000))
    hashed, real = [], digests.sha256
    monkeypatch.setattr(digests, "sha256", lambda path: hashed.append(path) or real(path))
    first = digests.file_digest(file)
    digests._digest.cache_clear()  # as in another process
    assert (digests.file_digest(file), len(hashed)) == (first, 1)
    file.write_bytes(b"1" * 2_000_000)
    assert digests.file_digest(file) != first


MAZE = """
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv
gymnasium.register("Mine-v0", CartPoleEnv, max_episode_steps=5)
"""


@pytest.mark.slow
def test_the_module_of_an_environment_counts_under_papermill_and_in_a_sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "myenv.py").write_text(MAZE)
    fixed = BRIEF | {"game": "myenv:Mine-v0"}
    papermill(NOTEBOOKS / "train_value_agent.ipynb", tmp_path, fixed)
    file = sweep(tmp_path / "s.yaml", "train_value_agent", fixed=fixed)
    assert "1 finished, 0 to train" in retune("sweep", file).stdout
    edit(tmp_path / "myenv.py", "=5", "=4")
    assert "0 finished, 1 to train" in retune("sweep", file).stdout
    finals = final_scores(load("runs"))
    assert (sorted(finals["score"]), finals["code"].nunique(), set(finals["agent"])) == ([4, 5], 2, {"der"})


def test_the_record_of_the_kits_training_source_is_current():
    assert read_json(baseline.RECORD) == baseline.training_source(), (
        "if this is to be the baseline, run `make baseline`"
    )


def test_an_edit_to_the_kits_source_in_a_clone_is_own_code_for_that_family(tmp_path):
    clone = shutil.copytree(PACKAGE, tmp_path / "retune", ignore=shutil.ignore_patterns("bundled", "__pycache__"))
    edit(clone / "value" / "agent.py", "EPSILON_DECAY_STEPS = 5000", "EPSILON_DECAY_STEPS = 50")
    script = "import sys, pathlib; from retune.sweeps.notebook import code_of\n"
    script += "print([bool(code_of(pathlib.Path(path))) for path in sys.argv[1:]])"
    notebooks = [NOTEBOOKS / f"train_{family}_agent.ipynb" for family in ("value", "attention")]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script, *notebooks], env=environment) == b"[True, False]\n"


def test_the_last_releases_notebook_is_the_baseline_and_follows_ales_ids(tmp_path):
    """Its code is today's, and its parameters cell states that no action sticks."""
    copy = shutil.copyfile(NOTEBOOKS / "train_value_agent.ipynb", tmp_path / "old.ipynb")
    edit(copy, "sticky_actions = None", "sticky_actions = 0.0")
    file = sweep(tmp_path / "s.yaml", "old.ipynb", grid={"game": ["Pong", "ALE/Pong-v5"]})
    assert [(c.code, c.game, c.sticky_actions) for c in plan(file, tmp_path).configs] == [
        ("", "Pong", 0),
        ("", "Pong", 0.25),
    ]
    assert len(plan(file, tmp_path, {"game": ["pong"]}).configs) == 2
