import json
import os
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from helpers.processes import COMMAND, retune, until
from helpers.studies import finish, store, tiny_attention

from retune.files import BUNDLED, NOTEBOOKS
from retune.notebook.explorer import Explorer
from retune.runs.folder import run_folders
from retune.watch import best_agent


def test_the_explorer_narrows_its_menus_and_says_what_is_wrong(published_dir):
    explorer = Explorer("bundled")
    explorer.menus["agent"].value = "drq_eps"
    assert explorer.menus["hyperparameter"].options == ("iterations",)
    assert len(explorer.menus["game"].options) == 26
    assert [type(part).__name__ for part in explorer.view.children] == ["HTML", "Image", "HTML", "Image"]
    explorer.source.value = "<absent>"
    assert f"no file or folder {Path.cwd()}/&lt;absent&gt;" in explorer.view.children[0].value
    assert explorer.menus["game"].options == ()


def test_an_open_explorer_reads_new_runs(tmp_path):
    store(tmp_path, agent_name="mine")
    explorer = Explorer(str(tmp_path))
    store(tmp_path, agent_name="mine", game="Alien")
    explorer.reload.click()
    assert explorer.menus["game"].options == ("Alien", "Pong")


def test_the_agent_to_watch_is_the_users_own_however_briefly_it_trained(tmp_path):
    assert best_agent(tmp_path).path.parent == BUNDLED
    own = finish(tiny_attention(runs_dir=tmp_path)).folder
    assert best_agent(tmp_path) == own


@contextmanager
def in_jupyterlab(page, tmp_path, notebook):
    """Open a notebook in a real server, and yield the server's address."""
    homes = {name: str(tmp_path / name) for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")}
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [*COMMAND, "lab", "--no-browser", "--ip=127.0.0.1", *offline]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | homes) as lab:
        try:
            (found,) = until(
                lambda: [path for path in tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json") if path.stat().st_size]
            )
            server = json.loads(found.read_text())
            page.goto(f"{server['url']}lab/tree/notebooks/{notebook}?token={server['token']}")
            page.wait_for_selector("text=| Idle")
            yield server["url"]
        finally:
            lab.terminate()


def run_all(page):
    page.click(".lm-MenuBar-itemLabel:text-is('Run')")
    page.click(".lm-Menu-itemLabel:text-is('Run All Cells')")


@pytest.mark.browser
def test_training_in_jupyterlab_twice_with_a_scratch_cell_is_the_baseline_once(page, tmp_path):
    copy = nbformat.read(NOTEBOOKS / "train_value_agent.ipynb", 4)
    copy.cells[1].source += "\ngame, iterations, steps_per_iteration, eval_episodes = 'CartPole-v1', 1, 50, 1"
    copy.cells.append(
        nbformat.v4.new_code_cell("with open('passes', 'a') as file:\n    file.write(run.folder.path.name + ' ')")
    )
    (tmp_path / "notebooks").mkdir()
    for name in ("tour", "mine"):
        nbformat.write(copy, tmp_path / "notebooks" / f"{name}.ipynb")
    with in_jupyterlab(page, tmp_path, "mine.ipynb"):
        for passes in (1, 2):
            run_all(page)
            until(lambda: (tmp_path / "passes").exists() and (tmp_path / "passes").read_text().count(" ") == passes)  # noqa: B023
    (folder,) = run_folders(tmp_path / "runs")
    assert (folder.done, folder.description().code, folder.description().files) == (True, "", {})


@pytest.mark.browser
def test_the_explorer_in_jupyterlab(page, published_dir, tmp_path):
    retune("init", tmp_path)
    store(tmp_path / "runs")
    (tmp_path / "notebooks" / "uploaded.csv").write_text("env,return\na,1\n")
    with in_jupyterlab(page, tmp_path, "explore.ipynb") as url:
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.urlopen(f"{url}api/contents")
        run_all(page)
        before = page.wait_for_selector("img.widget-image").get_attribute("src")
        page.get_by_label("hyperparameter").select_option("batch_size")
        page.wait_for_selector(f"img.widget-image[src='{before}']", state="detached")
        assert "batch_size" in page.inner_text(".widget-html pre")
        page.wait_for_function("document.querySelectorAll('img.widget-image').length === 2")
        page.screenshot(path=tmp_path / "explorer.png")
        page.locator(".widget-text input").fill("runs")  # beside notebooks/, not in it
        page.locator(".widget-text input").press("Enter")
        page.wait_for_selector(".widget-html pre:has-text('From your runs')")
        page.wait_for_function("document.querySelectorAll('img.widget-image').length === 3")  # with the band
        page.locator(".widget-text input").fill("uploaded.csv")  # beside the notebook
        page.locator(".widget-text input").press("Enter")
        page.wait_for_selector(".widget-html pre:has-text('From uploaded.csv')")
