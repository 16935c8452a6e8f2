"""`retune verify`, as a colleague runs it on a copy."""

import gzip
import json
import shutil
import subprocess
from importlib.metadata import version

import pytest
from helpers.notebooks import BRIEF, notebook, sweep
from helpers.processes import retune
from helpers.studies import finish, store
from typer.testing import CliRunner

from retune.agents import load_agent
from retune.cli import app
from retune.errors import StorageError
from retune.results import load
from retune.runs import checksums
from retune.runs.folder import run_folders
from retune.value.config import ValueConfig


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verify(*arguments):
    result = CliRunner().invoke(app, ["verify", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, " ".join(result.stdout.split())


def rewrite(folder, name, **changes):
    (folder.path / name).write_text(json.dumps(json.loads((folder.path / name).read_text()) | changes))


TAMPERING = {
    "a score": lambda folder: rewrite(folder, "result.json", scores=[1, 9999]),
    "a parameter": lambda folder: rewrite(folder, "run.json", seed=7),
    "an episode": lambda folder: (folder.path / "episodes.csv.gz").write_bytes(gzip.compress(b"iteration\n")),
    "a file more": lambda folder: (folder.path / "extras.json").write_text("{}"),
    "no checksums": lambda folder: (folder.path / checksums.FILE).unlink(),
}


@pytest.mark.parametrize("what", TAMPERING)
def test_a_changed_result_is_damage_everywhere(tmp_path, what):
    _, second = (store(tmp_path / "runs", seed=seed) for seed in (0, 1))
    assert verify("runs")[0] == 0
    TAMPERING[what](second)
    status, said = verify("runs")
    assert (status, second.path.name in said, second.state()) == (1, True, "damaged")
    table = load("runs")
    assert (set(table["seed"]), second.path.name in " ".join(table.attrs["notes"])) == ({0}, True)


def test_the_checksums_are_those_of_sha256sum_and_cover_the_weights(tmp_path, need):
    need(shutil.which("sha256sum"), "sha256sum")
    folder = finish(ValueConfig.parse(BRIEF | {"game": "CartPole-v1"})).folder
    assert subprocess.run(["sha256sum", "--check", checksums.FILE], cwd=folder.path).returncode == 0
    folder.weights.write_bytes(folder.weights.read_bytes()[:-1] + b"!")
    assert verify("runs")[0] == 1
    with pytest.raises(StorageError, match=r"weights\.safetensors has changed"):
        load_agent(folder.path)


def test_older_runs_have_no_checksum_and_are_whole():
    status, said = verify("bundled")
    assert (status, "have no checksum" in said) == (0, True)


def test_packages_that_differ_are_listed_and_pinned(tmp_path):
    folder = store(tmp_path / "runs")
    packages = {"numpy": "1.0.0", "pytest": version("pytest"), "absent": "2+cpu", "retune": "9", "-r /etc/x": "1"}
    rewrite(folder, "run.json", packages=packages)
    checksums.write(folder.path)
    status, said = verify("runs")
    assert (status, f"numpy: 1.0.0 in the runs, {version('numpy')} here" in said, "pytest:" in said) == (0, True, False)
    pins = [line.split()[0] for line in (tmp_path / "run-requirements.txt").read_text().splitlines() if line[0] != "#"]
    assert pins == ["absent==2", "numpy==1.0.0", f"pytest=={version('pytest')}"]
    (tmp_path / "mine.txt").write_text("numpy")
    with pytest.raises(StorageError, match="left alone"):
        verify("runs", "--requirements", "mine.txt")


@pytest.mark.slow
def test_a_study_is_trained_again_and_a_forged_or_missing_run_is_found(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "shape.py").write_text("def height(seed):\n    return 10 + seed")
    code = "from retune import report\nfrom shape import height\nreport(step=1, score=height(seed))"
    notebook(project / "mine.ipynb", "seed = 0", code)
    retune("sweep", sweep(project / "s.yaml", "mine.ipynb", grid={"seed": [0, 1, 2]}), cwd=project)
    status, said = verify(project / "runs", "--rerun", 1)
    assert (status, "1 sweeps are complete" in said, "It is identical" in said) == (0, True, True)

    first, _, last = run_folders(shutil.copytree(project / "runs", tmp_path / "copy"))
    shutil.rmtree(project)
    status, said = verify("copy", "--rerun", 1)
    assert (status, "pass --trust" in said) == (1, True)
    rewrite(first, "result.json", scores=[9])
    checksums.write(first.path)  # as a forger would
    status, said = verify("copy", "--rerun", 1, "--trust")
    assert (status, "Its final score is 10.0, and the stored one is 9.0" in said) == (1, True)
    rewrite(first, "run.json", environment=first.description().environment | {"processor": "another"})
    checksums.write(first.path)
    status, said = verify("copy", "--rerun", 1, "--trust")
    assert (status, "another processor. Its final score, 10, is above 1 of the 3 stored seeds" in said) == (0, True)
    shutil.rmtree(last.path)
    status, said = verify("copy")
    assert (status, f"lacks 1 of its 3 runs: {last.path.name}" in said) == (1, True)
