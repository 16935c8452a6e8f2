"""Each tracker's files, from its real writer where that installs. All hold one study: lr 1 is best in a, and 2 in b."""

import gzip
import itertools
import json
import pickle
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import yaml

from retune.errors import DataError
from retune.results import final_scores, load
from retune.results.schema import AmbiguousError
from retune.results.table import further_columns

RUNS = [
    (env, lr, seed, 10.0 + 80 * ((env == "A-v0") == (lr == 1)) + seed)
    for env, lr, seed in itertools.product(["A-v0", "B-v0"], [1, 2], range(2))
]
FRAME = pd.DataFrame(RUNS, columns=["env", "lr", "seed", "return"])


def assert_is_the_study(table, name="lr", left_out=0):
    finals = final_scores(table)
    assert (
        sorted(zip(finals["game"], finals["value"].astype(int), finals["seed"], finals["score"], strict=True)) == RUNS
    )
    assert (set(table["hyperparameter"]), further_columns(table), table.attrs["runs"]) == (
        {name},
        [],
        [8, 8 + left_out],
    )


@pytest.mark.parametrize("style", ["CleanRL", "hparams", "folders"])
def test_tensorboard(tmp_path, style):
    from torch.utils.tensorboard import SummaryWriter

    for number, (env, lr, seed, score) in enumerate([*RUNS, ("A-v0", 1, 9, 0)]):
        folders = {
            "CleanRL": f"{env}__ppo__{seed}__17000000{number:02}",
            "hparams": f"Jan01_10-00-{number:02}_node",
            "folders": f"{env}/lr={lr}/seed{seed}",
        }
        with SummaryWriter(tmp_path / folders[style]) as writer:
            if style == "CleanRL":
                arguments = {"exp_name": "ppo", "seed": seed, "env_id": env, "lr": lr, "cuda": True}
                writer.add_text(
                    "hyperparameters", "|param|value|\n|-|-|\n" + "\n".join(f"|{k}|{v}|" for k, v in arguments.items())
                )
            if style == "hparams":
                writer.add_hparams({"env": env, "lr": lr, "seed": seed}, {"hparam/done": 1})
            for step in range(1, 11 if seed != 9 else 3):
                writer.add_scalar("charts/episodic_return", score * step / 10, 100 * step, new_style=style == "hparams")
                writer.add_scalar("losses/value_loss", lr / step, 100 * step)
    with next(tmp_path.rglob("*tfevents*")).open("ab") as file:
        file.write(b"\x30\0\0\0\0\0\0\0half of a record")
    assert_is_the_study(table := load(tmp_path), left_out=1)
    assert set(table["score_kind"]) == {"training"}
    losses = load(tmp_path, columns={"score": "losses/value_loss"}, lower_is_better=True)
    assert sorted(set(final_scores(losses)["score"].round(6))) == [0.1, 0.2]


def test_a_resumed_tensorboard_run_replaces_the_steps_that_it_logs_again(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    for suffix, steps in ((".a", [1, 2, 3]), (".b", [2, 3, 4])):
        with SummaryWriter(tmp_path, filename_suffix=suffix) as writer:
            for step in steps:
                writer.add_scalar("return", step * steps[0], step)
    assert load(tmp_path)["score"].tolist() == [1, 4, 6, 8]


def test_stable_baselines3_and_its_zoo(tmp_path):
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import configure
    from stable_baselines3.common.monitor import load_results

    (folder := tmp_path / "a2c" / "CartPole-v1_1").mkdir(parents=True)
    model = A2C("MlpPolicy", make_vec_env("CartPole-v1", 2, seed=0, monitor_dir=folder), seed=0, device="cpu")
    model.set_logger(configure(str(folder), ["csv"]))
    model.learn(
        300,
        EvalCallback(make_vec_env("CartPole-v1", seed=1), eval_freq=50, log_path=folder, verbose=0),
        log_interval=10,
    )
    (folder / "CartPole-v1").mkdir()
    arguments = OrderedDict(algo="a2c", env="CartPole-v1", seed=77, uuid=False)
    (folder / "CartPole-v1" / "args.yml").write_text(yaml.dump(arguments))
    (folder / "CartPole-v1" / "config.yml").write_text(f"!!python/object/apply:os.mkdir\n- [[x, '{tmp_path}/ran']]")

    episodes, table = load_results(folder), load(tmp_path)
    assert table[["step", "score"]].to_numpy().tolist() == np.c_[episodes["l"].cumsum(), episodes["r"]].tolist()
    assert table.iloc[0][["agent", "game", "seed"]].tolist() == ["a2c", "CartPole-v1", 77]
    expected = np.load(folder / "evaluations.npz")["results"].mean(1).tolist()
    for source in (tmp_path, folder / "progress.csv", folder / "evaluations.npz"):
        assert load(source, scores="evaluation")["score"].tolist() == pytest.approx(expected)
    assert (
        load(folder / "progress.csv")["score"].tolist()
        == pd.read_csv(folder / "progress.csv", float_precision="round_trip")["rollout/ep_rew_mean"].dropna().tolist()
    )
    assert not (tmp_path / "ran").exists()


def test_optuna(tmp_path):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def objective(trial):
        env, lr, seed = (
            trial.suggest_categorical("env", ["A-v0", "B-v0"]),
            trial.suggest_int("lr", 1, 2),
            trial.suggest_int("seed", 0, 3),
        )
        trial.report(1000.0, 0)
        if seed > 1:
            raise optuna.TrialPruned if seed == 2 else ValueError
        return next(run[3] for run in RUNS if run[:3] == (env, lr, seed))

    study = optuna.create_study(
        sampler=optuna.samplers.GridSampler({"env": ["A-v0", "B-v0"], "lr": [1, 2], "seed": [0, 1, 2, 3]}, seed=0)
    )
    study.optimize(objective, catch=ValueError)
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    for source in (tmp_path / "trials.csv", study.trials_dataframe()):
        with pytest.raises(AmbiguousError, match="Is lower better"):
            load(source)
        assert_is_the_study(load(source, lower_is_better=False), left_out=8)


def test_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    mlflow.set_tracking_uri((tmp_path / "mlruns").as_uri())
    for env, lr, seed, score in [*RUNS, ("A-v0", 1, 0, -5)]:
        mlflow.start_run()
        mlflow.log_params({"env": env, "lr": lr, "seed": seed, "run_dir": f"logs/{env}{lr}{seed}{score}"})
        mlflow.log_metrics({"return": score, "entropy": lr / 3})
        mlflow.end_run("FINISHED" if score > 0 else "FAILED")
    runs = mlflow.search_runs()
    runs.to_csv(tmp_path / "runs.csv", index=False)
    assert_is_the_study(load(tmp_path / "runs.csv"), left_out=1)
    page = runs.filter(regex="run_id|status|start_time|params|return").rename(
        columns=lambda name: name.rpartition(".")[2]
    )
    assert_is_the_study(
        load(page.rename(columns={"run_id": "Run ID", "status": "Status", "start_time": "Start Time"})), left_out=1
    )


def test_ray_tune(tmp_path):
    for number, (env, lr, seed, score) in enumerate([*RUNS, ("A-v0", 1, 9, 0)]):
        (trial := tmp_path / f"PPO_{env}_ab12c_{number:05}_{number}_lr={lr},seed={seed}_2024-01-01_10-00-00").mkdir()
        (trial / "params.json").write_text(
            json.dumps({"env": env, "seed": seed, "training": {"lr": lr, "layers": [8, 8]}})
        )
        progress = {
            "env_runners/episode_return_mean": [np.nan, 1, score],
            "done": [False, False, seed != 9],
            "training_iteration": [1, 2, 3],
        }
        pd.DataFrame(progress | {"num_env_steps_sampled_lifetime": [10, 20, 30]}).to_csv(
            trial / "progress.csv", index=False
        )
    (trial / "error.txt").write_text("Traceback")
    assert_is_the_study(load(tmp_path), "training.lr", left_out=1)


def test_weights_and_biases(tmp_path):
    rng, names = np.random.default_rng(0), [f"run-{n}" for n in range(8)]
    runs = FRAME.rename(
        columns={"seed": "train_cfg.seed", "env": "env_cfg.env_id", "return": "Train/mean_reward"}
    ).assign(Name=names, State="finished")
    noise = pd.DataFrame(rng.random((8, 200)), columns=[f"Episode/term_{n}" for n in range(200)])
    runs = runs.assign(
        optimiser=[json.dumps({"lr": lr, "betas": [0.9, 1]}) for lr in runs.pop("lr")],
        _wandb='{"runtime": 3}',
        **{"charts/decayed": FRAME["lr"] / 9},
    )
    runs.join(noise).to_csv(tmp_path / "runs.csv", index=False)
    assert_is_the_study(load(tmp_path / "runs.csv"), "optimiser.lr")

    history = pd.concat(
        [
            FRAME.assign(
                name=names,
                _step=step,
                loss=rng.random(8),
                **{"return": FRAME["return"] * step / 4 if step % 2 == 0 else np.nan},
            )
            for step in range(1, 6)
        ]
    )
    assert_is_the_study(load(history.rename(columns={"return": "eval/return"})))

    lines = {
        f"env: {env}, lr: {lr}, seed: {seed} - return{band}": [1, score + bool(band)]
        for env, lr, seed, score in RUNS
        for band in ("", "__MIN", "__MAX")
    }
    pd.DataFrame({"Step": [5, 10]} | lines).to_csv(tmp_path / "chart.csv", index=False, quoting=1)
    assert_is_the_study(load(tmp_path / "chart.csv"))


def test_scores_as_rliables_and_dopamines_users_keep_them(tmp_path):
    scores = {"Pong": [[0, 1], [0, 2]], "ms_pacman": [[0, 3], [0, 4]]}
    (tmp_path / "mine.json").write_text(json.dumps(scores))
    np.savez(tmp_path / "theirs.npz", **{game: np.array(runs)[:, -1] for game, runs in scores.items()})
    (tmp_path / "baselines").mkdir()
    for game, runs in scores.items():
        records = [{"Iteration": at, "Value": value, "Agent": "DQN"} for run in runs for at, value in enumerate(run)]
        (tmp_path / "baselines" / f"{game}.json").write_text(json.dumps(records))
    finals = final_scores(load(tmp_path / "mine.json", tmp_path / "theirs.npz", tmp_path / "baselines"))
    expected = {
        (agent, game): runs
        for agent in ("mine", "theirs", "DQN")
        for game, runs in (("Pong", [1, 2]), ("MsPacman", [3, 4]))
    }
    assert finals.groupby(["agent", "game"])["score"].agg(list).to_dict() == expected


def test_workbooks_and_gzip(tmp_path):
    with pd.ExcelWriter(tmp_path / "mine.xlsx") as workbook:
        pd.DataFrame({"Read me": ["The runs are on the next sheet"]}).to_excel(
            workbook, sheet_name="Notes", index=False
        )
        FRAME.to_excel(workbook, sheet_name="Runs", index=False, startrow=2, startcol=1)
        workbook.sheets["Runs"]["A1"] = "My results"
    FRAME.to_csv(tmp_path / "mine.csv.gz", index=False)
    FRAME.to_json(tmp_path / "mine.jsonl.gz", orient="records", lines=True)
    for name in ("mine.xlsx", "mine.csv.gz", "mine.jsonl.gz"):
        assert_is_the_study(load(tmp_path / name))


def test_the_size_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr("retune.results.readers.files.MOST_BYTES", 50_000)
    monkeypatch.setattr("retune.results.readers.files.MOST_NESTED_BYTES", 50_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"score\n" + b"1\n" * 50_000))
    np.savez_compressed(tmp_path / "a.npz", Pong=np.zeros(50_000))
    pd.DataFrame({"score": np.zeros(3000)}).to_excel(tmp_path / "a.xlsx")
    for file in tmp_path.iterdir():
        assert file.stat().st_size < 50_000
        with pytest.raises(DataError, match="unpacks to, more than the limit"):
            load(file)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "objects.npz", Pong=np.array([{"a": 1}], object))
    (tmp_path / "scores.pkl").write_bytes(pickle.dumps({"Pong": [1]}))
    for file in tmp_path.iterdir():
        with pytest.raises(DataError, match="pickle"):
            load(file)
