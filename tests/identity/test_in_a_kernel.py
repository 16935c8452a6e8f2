"""A real kernel, driven as JupyterLab drives it."""

import re
import signal
import sys

import pytest
from helpers.notebooks import BRIEF, edit, notebook, sweep
from helpers.processes import retune
from jupyter_client.manager import start_new_kernel

from retune.agents import load_agent
from retune.files import NOTEBOOKS
from retune.notebook_code import read_cells
from retune.runs.folder import run_folders
from retune.sweeps.plan import plan

_, IMPORTS, BUILD, TRAIN, RUN = read_cells((NOTEBOOKS / "train_value_agent.ipynb").read_bytes())[0]
FIXED = BRIEF | {"agent": "drq_eps", "game": "CartPole-v1", "seed": 3}
PARAMETERS = "\n".join(
    ["# Parameters of the run", "import time", *(f"{name} = {value!r}" for name, value in FIXED.items())]
)
PARAMETERS += "\nstarted = time.time()\nweight = 1\ndoubled = weight * 2"
CELLS = [
    PARAMETERS,
    "import helper  # before retune is",
    "%%time\n" + IMPORTS,
    "# Parameters of my penalty\npenalty = 0.1",
    "def build(config):\n    env = ResumableEnv(lambda: helper.wrap(make_env(config), doubled), config.env_seed)\n"
    "    return env, ValueAgent(config, env)",
    TRAIN,
    "%%time\n" + RUN,
]
HELPER = "import gymnasium\ndef wrap(env, scale):\n    return gymnasium.wrappers.TimeLimit(env, 2 * scale)"


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Start a kernel, and return a function that runs cells in it and gives the last one's error."""
    monkeypatch.chdir(tmp_path)
    started = []

    def start():
        manager, client = start_new_kernel(startup_timeout=120)
        started.append((manager, client))

        def run(*cells):
            for cell in cells:
                content = {"code": cell, "silent": False, "store_history": True, "allow_stdin": True}
                content["stop_on_error"] = False  # or the kernel would skip a cell that follows an error too soon
                request = client.session.msg("execute_request", content, metadata={"cellId": f"id of {cell}"})
                client.shell_channel.send(request)
                while (reply := client.get_shell_msg(timeout=300))["parent_header"]["msg_id"] != request["msg_id"]:
                    pass
                if error := reply["content"].get("evalue"):
                    return error
            return None

        return run

    yield start
    for manager, client in started:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.slow
def test_one_notebook_is_one_agent_and_an_edited_module_is_never_passed_off(kernel, tmp_path):
    (tmp_path / "helper.py").write_text(HELPER)
    (tmp_path / "notes.txt").write_text("mine")
    run = kernel()
    assert run(*CELLS) is None
    for scratch in ("import numpy as np", "np.mean(run.history.scores)", "Run?", "!cat notes.txt", "seed = 4"):
        assert run(scratch) is None
    assert "not defined" in run("trian(1)")
    assert run(CELLS[-1]) is None
    assert run("weight = 2", CELLS[-1]) is None
    folders = {(d.seed, d.config["weight"]): f for f in run_folders(tmp_path / "runs") if (d := f.description())}
    assert {key: folder.result().scores[-1] for key, folder in folders.items()} == {(3, 1): 4, (4, 1): 4, (4, 2): 8}
    assert len({(f.description().agent, *f.description().files) for f in folders.values()}) == 1
    assert load_agent(folders[4, 2].path, trust=True).evaluate() == [8]

    notebook(tmp_path / "mine.ipynb", *CELLS)
    file = sweep(tmp_path / "s.yaml", "mine.ipynb", fixed={"seed": 4}, grid={"weight": [1, 2]})
    assert plan(file, tmp_path / "runs").folders() == [folders[4, 1], folders[4, 2]]

    edit(tmp_path / "helper.py", "2 * scale", "scale")
    assert re.match(r".*helper\.py has changed since.*Restart the kernel", run(*CELLS))
    assert kernel()(*CELLS) is None
    file = sweep(tmp_path / "s.yaml", "mine.ipynb", grid={"weight": [1, 2]})
    assert "1 finished, 1 to train" in retune("sweep", file).stdout
    assert [folder.result().scores[-1] for folder in plan(file, tmp_path / "runs").folders()] == [2, 4]
    assert folders[3, 1].result().scores[-1] == 4

    checked = retune("verify", folders[4, 2].path, "--rerun", 1)
    assert (checked.returncode, "pass --trust" in checked.stdout) == (1, True)
    checked = retune("verify", folders[4, 2].path, "--rerun", 1, "--trust")
    assert (checked.returncode, "It is identical" in checked.stdout) == (0, True), checked.stdout


def test_a_stop_during_the_late_import_of_matplotlib_waits_for_its_end(monkeypatch):
    from retune.notebook.monitor import Monitor

    finished = []

    class SlowImport:
        @property
        def curves(self):
            for _ in range(2):
                signal.raise_signal(signal.SIGINT)
            finished.append(True)

    monkeypatch.setitem(sys.modules, "retune.notebook.live_curves", SlowImport())
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
    try:
        with pytest.raises(KeyboardInterrupt):
            Monitor._show_curves(None)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert finished
