"""Sweeps of a user's script."""

import json
import signal
import sys
import venv

import psutil
import pytest
import yaml
from helpers.notebooks import notebook
from helpers.processes import retune, start, until, working_in

from retune.cli.batches import train
from retune.errors import ConfigError
from retune.results import final_scores, load
from retune.runs.folder import run_folders
from retune.sweeps.plan import plan

LOGS = """
import pathlib, sys
def log(score, folder="."):
    rows = "".join(f"{step},{score}\\n" for step in (10, 20))
    pathlib.Path(folder, "progress.csv").write_text("global_step,episodic_return\\n" + rows)
"""


@pytest.fixture
def sweep(tmp_path):
    """Writes a script and a sweep file for it, and returns their plan."""

    def write(script, words="{seed}", python=sys.executable, **sections):
        if script is not None:
            (tmp_path / "train.py").write_text(LOGS + script)
        content = {"command": f"{python} train.py {words}", "grid": {"seed": [0]}} | sections
        (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(content))
        return plan(tmp_path / "sweep.yaml", tmp_path / "runs")

    return write


def scores(study):
    return [folder.result().scores[-1] for folder in study.folders()]


def test_a_value_stays_one_argument(sweep, tmp_path):
    odd = ["a b", "it's", '"q"', "; touch made", "$(touch made)", "{seed}", "007", "True"]
    script = "import json; pathlib.Path('seen').write_text(json.dumps(sys.argv[1:])); log(1)"
    study = sweep(script, "--name={name} {lr} {seed}", grid={"seed": 0, "name": odd, "lr": ["1e-4", "0.0001"]})
    assert train(study) == 0
    seen = [json.loads((folder.path / "work" / "seen").read_text()) for folder in study.folders()]
    assert seen == [[f"--name={name}", "0.0001", "0"] for name in odd]
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize(
    ("words", "sections", "cause"),
    [
        ("{seed} {lr}", {}, r"\{lr\} has no value"),
        ("{seed}", {"fixed": {"lr": 1}}, r"the command has no \{lr\}"),
        ("{seed} > out.txt", {}, "no shell runs it"),
        ("{seed} 'open", {}, "No closing quotation"),
        ("{seed}", {"notebook": "train_value_agent"}, "not both"),
        ("{seed}", {"grid": {"seed": "9..0"}}, "must rise"),
        ("{seed}", {"grid": {"seed": "0..9999999999"}}, "at most 100,000"),
    ],
)
def test_a_command_that_cannot_be_right_is_refused(sweep, words, sections, cause):
    with pytest.raises(ConfigError, match=cause):
        sweep("log(1)", words, **sections)


def test_a_missing_script_or_program_is_refused_before_any_run(sweep, tmp_path):
    with pytest.raises(ConfigError, match=r"there is no .*train\.py"):
        train(sweep(None))
    with pytest.raises(ConfigError, match="no program no-such-python"):
        train(sweep("log(1)", python="no-such-python"))
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("words", ["{seed}", "{seed} {run_dir}"])
def test_a_run_follows_its_script_modules_and_settings_and_no_other_file(sweep, tmp_path, words):
    (tmp_path / "helper.py").write_text("GAIN = 1")
    (settings := tmp_path / "settings" / "ppo.json").parent.mkdir()
    settings.write_text('{"score": 10}')
    script = "import helper, json; log(helper.GAIN + json.load(open('settings/ppo.json'))['score'], *sys.argv[2:])"
    study = sweep(script, words)
    assert (train(study), scores(study)) == (0, [11])
    (tmp_path / "plot.py").write_text("print()")
    assert not sweep(script, words).unfinished()

    (tmp_path / "helper.py").write_text("GAIN = 20")
    assert (train(study := sweep(script, words)), scores(study)) == (0, [30])
    settings.write_text('{"score": 100}')
    assert (train(study := sweep(script, words)), scores(study)) == (0, [120])
    assert sweep(script + "; log(5, *sys.argv[2:])", words).unfinished()
    assert len(run_folders(tmp_path / "runs")) == 3
    assert not (tmp_path / "progress.csv").exists()


def test_a_run_that_writes_a_file_that_it_read_changes_neither_yours_nor_the_next_runs(sweep, tmp_path):
    (tmp_path / "state").write_text("1")
    study = sweep("log(n := int(open('state').read())); open('state', 'w').write(str(n + 1))", grid={"seed": [0, 1]})
    assert (train(study, workers=1), scores(study)) == (0, [1, 1])
    assert (tmp_path / "state").read_text() == "1"


@pytest.mark.parametrize("words", ["--log progress.csv {seed}", "--log=./progress.csv {seed}"])
def test_a_command_that_names_its_output_leaves_the_file_of_an_earlier_try_by_hand_alone(sweep, tmp_path, words):
    (tmp_path / "progress.csv").write_text("mine")
    script = "log(int(sys.argv[-1]) + 5, pathlib.Path(sys.argv[-2].rpartition('=')[2]).parent)"
    study = sweep(script, words, grid={"seed": [0, 1]})
    assert train(study) == 0
    assert (scores(study), (tmp_path / "progress.csv").read_text()) == ([5, 6], "mine")


def test_under_an_isolated_python_a_run_follows_the_modules_beside_its_script(sweep, tmp_path, capsys):
    venv.create(tmp_path / "other")
    (tmp_path / "helper.py").write_text("GAIN = 1")
    script = "sys.path.append(str(pathlib.Path(__file__).parent)); import helper; log(helper.GAIN)"
    study = sweep(script, python="other/bin/python -I")
    assert (train(study), scores(study)) == (0, [1])
    assert "not retune's own Python" in capsys.readouterr().out
    assert not sweep(script, python="other/bin/python -I").unfinished()
    (tmp_path / "helper.py").write_text("GAIN = 22")
    assert sweep(script, python="other/bin/python -I").unfinished()


def test_a_failure_shows_its_last_lines_and_its_logs_do_not_count_for_the_next_try(sweep, tmp_path):
    script = f"""
import os
if not os.path.exists({str(tmp_path / "mended")!r}):
    os.mkdir("first"); log(1, "first"); print("step 1"); sys.exit("out of luck")
os.mkdir("second"); log(2, "second")
"""
    study = sweep(script)
    assert train(study) == 1
    (folder,) = study.folders()
    assert folder.failure.read_text() == "step 1\nout of luck\nThe command ended with exit status 1."
    assert "out of luck" in retune("status", "--runs", tmp_path / "runs").stdout
    (tmp_path / "mended").touch()
    assert (train(study), scores(study)) == (0, [2])
    assert len(list(folder.path.glob("earlier-try-*/first/progress.csv"))) == 1


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("pass", "has no logs with a score"),
        ("log('nan')", "has no logs with a score"),
        ("open('a.csv', 'w').write('step,return\\n1,5\\n50,nan\\n')", "no number after step 1"),
        ("open('a.csv', 'w').write('seed,step,return\\n0,1,5\\n1,1,6\\n')", "it logged 2 runs"),
    ],
)
def test_logs_that_give_no_one_curve_fail_the_run(sweep, script, cause):
    assert train(study := sweep(script)) == 1
    assert cause in study.folders()[0].failure.read_text()


def test_an_unclear_score_is_asked_for_with_the_line_to_add(sweep):
    script = "open('a.csv', 'w').write('step,height,speed\\n1,5,7\\n2,6,8\\n')"
    assert train(study := sweep(script)) == 1
    assert "`score: speed`" in study.folders()[0].failure.read_text()
    assert (train(study := sweep(script, score="speed")), scores(study)) == (0, [8])


def test_a_script_may_report_and_its_runs_are_analysed_and_verified(sweep, tmp_path):
    script = "import retune; retune.report(step=5, score=float(sys.argv[1]) * 10 + int(sys.argv[2]))"
    assert train(sweep(script, "{lr} {seed} {env}", grid={"lr": [1, 2], "seed": "0..1", "env": "Maze"})) == 0
    finals = final_scores(load(tmp_path / "runs")).sort_values("score")
    assert finals[["agent", "game", "value", "seed", "score"]].to_numpy().tolist() == [
        ["train", "Maze", str(lr), seed, 10 * lr + seed] for lr in (1, 2) for seed in (0, 1)
    ]
    assert "It is identical" in retune("verify", "runs", "--rerun", 1, cwd=tmp_path).stdout
    (tmp_path / "train.py").unlink()
    assert "pass --trust" in retune("verify", "runs", "--rerun", 1, cwd=tmp_path).stdout
    assert "It is identical" in retune("verify", "runs", "--rerun", 1, "--trust", cwd=tmp_path).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_its_sweep_and_a_stopped_run_is_not_done(sweep, tmp_path, number):
    script = """
import signal, subprocess, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
subprocess.Popen(["sleep", "600"]); log(1); time.sleep(600)
"""
    (folder,) = sweep(script).folders()
    process = start("sweep", tmp_path / "sweep.yaml", "--runs", tmp_path / "runs")
    until((folder.path / "work" / "progress.csv").exists)
    psutil.Process(process.pid).send_signal(number)
    process.communicate()
    until(lambda: not working_in(tmp_path / "runs"))
    assert folder.state() == "waiting"


CLEANRL = """
from torch.utils.tensorboard import SummaryWriter
writer = SummaryWriter("runs/CartPole-v1__ppo__1__1700000000")
writer.add_text("hyperparameters", "|param|value|\\n|-|-|\\n|seed|1|\\n|env_id|CartPole-v1|")
for step in (100, 200):
    writer.add_scalar("charts/episodic_return", step / 4, step)
    writer.add_scalar("losses/value_loss", 3, step)
writer.close()
"""
BASELINES3 = """
import gymnasium, stable_baselines3 as sb3
from stable_baselines3.common import logger, monitor
agent = sb3.A2C("MlpPolicy", monitor.Monitor(gymnasium.make("MountainCar-v0"), "logs/0"), seed=0)
agent.set_logger(logger.configure("logs", ["csv", "tensorboard"]))
agent.learn(600, log_interval=40)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("script", "score"), [(CLEANRL, 50), (BASELINES3, -200)], ids=["CleanRL", "SB3"])
def test_the_logs_of_real_writers_are_read(sweep, script, score):
    assert (train(study := sweep(script)), scores(study)) == (0, [score])


@pytest.mark.slow
def test_a_notebook_may_only_write_logs(tmp_path):
    notebook(tmp_path / "mine.ipynb", "seed = 0", LOGS, "log(seed + 7)")
    (tmp_path / "sweep.yaml").write_text("notebook: mine.ipynb\ngrid: {seed: 1}")
    study = plan(tmp_path / "sweep.yaml", tmp_path / "runs")
    assert (train(study), scores(study)) == (0, [8])
