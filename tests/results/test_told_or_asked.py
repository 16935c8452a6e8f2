"""Layouts and columns that could be misread: each is declared by its format, told by an option, or asked about."""

import itertools
import json
import shlex
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from retune.cli import app
from retune.errors import DataError
from retune.notes import Kind
from retune.results import About, final_scores, load
from retune.results.schema import AmbiguousError, LayoutError, Options
from retune.results.table import further_columns
from retune.stats import compare


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def finals(table, *columns):
    return final_scores(table).groupby(list(columns) if len(columns) > 1 else columns[0])["score"].agg(sorted).to_dict()


def kinds(table):
    return [note.kind for note in About.of(table).notes]


def pasted(source, tmp_path):
    """The table that each option of the question gives, when it is pasted as it is printed."""
    with pytest.raises(AmbiguousError) as raised:
        load(source)
    tables = {}
    for words in raised.value.for_command_line().split("\n  ")[1:]:
        command = ["export", str(source), "-o", str(tmp_path / "out.parquet"), *shlex.split(words)]
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
        tables[words] = load(tmp_path / "out.parquet")
    return tables


def events(folder, final, tag="return", steps=range(100, 1001, 100), **options):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder, **options) as writer:
        for step in steps:
            writer.add_scalar(tag, final * step / 1000, step)


# Columns


def test_a_parameter_may_be_named_as_a_cost_where_no_two_runs_share_a_seed():
    runs = pd.DataFrame(itertools.product([0.1, 0.001], range(3)), columns=["entropy_cost", "seed"])
    table = load(runs.assign(seed=range(50, 56), score=[1, 2, 3, 7, 8, 9]))
    assert finals(table, "hyperparameter", "value") == {
        ("entropy_cost", "0.1"): [1, 2, 3],
        ("entropy_cost", "0.001"): [7, 8, 9],
    }


def test_a_column_that_plans_the_length_is_known_by_what_the_runs_did():
    rows = [
        (length, seed, step)
        for length in (1000, 1100, 5000)
        for seed in range(3)
        for step in range(100, length + 1, 100)
    ]
    runs = pd.DataFrame(rows, columns=["horizon", "seed", "step"])
    table = load(runs.assign(score=runs["step"]))
    assert finals(table, "value") == {"1000": [1000] * 3, "1100": [1100] * 3, "5000": [5000] * 3}
    assert kinds(table) == []


def test_a_kind_of_model_is_not_dropped_for_the_parameters_that_only_it_has():
    runs = pd.DataFrame({"model": ["line", "boost", "forest"], "depth": [None, None, 6], "lr": [None, 0.2, None]})
    table = load(pd.concat([runs.assign(score=[1, 2, 3])] * 2, ignore_index=True))
    assert {value.rpartition("=")[2]: scores for value, scores in finals(table, "value").items()} == {
        "line": [1, 1],
        "boost": [2, 2],
        "forest": [3, 3],
    }


def test_a_score_that_is_normalised_already_stays_so_through_an_export(tmp_path):
    write(file := tmp_path / "mine.csv", "game,seed,HNS\nPong,0,0.5\nPong,1,1.5\n")
    (table,) = pasted(file, tmp_path).values()
    table.to_csv(tmp_path / "table.csv", index=False)
    assert compare(load(tmp_path / "table.csv")).query("metric == 'Mean'")["estimate"].item() == 1


def test_columns_of_rewards_are_offered_before_losses():
    runs = pd.DataFrame({"Reward/reach": [1, 2]} | {f"Loss/part{n}": [n, 9] for n in range(20)})
    with pytest.raises(AmbiguousError) as raised:
        load(runs)
    assert raised.value.fixes[0] == {"columns": {"score": "Reward/reach"}}


def test_two_versions_of_a_game_are_not_copies_of_one_run():
    table = load(pd.DataFrame({"env": ["ALE/Pong-v5", "PongNoFrameskip-v4"], "seed": 0, "return": [1, 2]}))
    assert finals(table, "game", "value") == {("Pong", "0.25"): [1], ("Pong", "0"): [2]}


def test_pythons_dicts_in_cells_as_the_export_of_weights_and_biases_has_them():
    configs = [{"lr": lr, "seed": seed, "note": None} for lr in (1, 2) for seed in (0, 1)]
    runs = pd.DataFrame({"summary": [{"return": n, "_step": 9, "x": np.nan} for n in range(4)], "config": configs})
    assert finals(load(runs.astype(str)), "value") == {"1": [0, 1], "2": [2, 3]}


# Paths


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        (
            "{agent}/{game}/seed{seed}/log.txt",
            "my_sac/A-v0/seed3/log.txt",
            {"agent": "my_sac", "game": "A-v0", "seed": "3"},
        ),
        ("{agent}/{agent}_s{seed}", "a_s1/a_s1_s2", {"agent": "a_s1", "seed": "2"}),
        ("*/lr{lr}.csv", "x/lr0.1.csv", {"lr": "0.1"}),
        ("*/lr{lr}.csv", "x/y/lr0.1.csv", None),
        ("(a)+[{x}", "(a)+[1", {"x": "1"}),
    ],
)
def test_a_pattern(pattern, path, fields):
    assert Options(path=pattern).in_path(path) == fields


def test_a_file_for_each_task_is_asked_about_and_every_option_gives_its_reading(tmp_path):
    for name, score in (("small", 1), ("large", 5)):
        write(tmp_path / "runs" / f"{name}.csv", f"seed,return\n0,{score}\n1,{score + 1}\n")
    tables, expected = pasted(tmp_path / "runs", tmp_path), {"small": [1, 2], "large": [5, 6]}
    assert finals(tables.pop("--path '{game}.csv'"), "game") == expected
    assert finals(tables.pop("--path '{agent}.csv'"), "agent") == expected
    assert finals(tables.pop("--path '{variant}.csv'"), "value") == expected
    assert finals(tables.pop("--path '*.csv' --ignore seed"), "game") == {"all": [1, 2, 5, 6]}
    assert not tables


def test_a_layout_that_no_reader_knows_is_read_by_its_pattern(tmp_path):
    for number, (agent, game, seed) in enumerate(itertools.product(["mine", "theirs"], ["x", "y"], range(2))):
        folder = tmp_path / agent / game / f"seed{seed}"
        write(folder / "progress.txt", f"Epoch\tAverageEpRet\tLossV\n0\t0\t0.{number}\n1\t{number}\t0.5\n")
        write(folder / "config.json", '{"gamma": 0.9}')
    write(tmp_path / "notes" / "old.csv", "return\n1\n")
    table = load(tmp_path, path="{agent}/{game}/seed{seed}/progress.txt")
    assert finals(table, "agent", "game") == {
        ("mine", "x"): [0, 1],
        ("mine", "y"): [2, 3],
        ("theirs", "x"): [4, 5],
        ("theirs", "y"): [6, 7],
    }
    assert (kinds(table), table.attrs["notes"][0].names) == ([Kind.UNMATCHED], ["notes/old.csv"])
    with pytest.raises(DataError, match="fits the pattern"):
        load(tmp_path, path="{agent}/progress.txt")


def test_an_unknown_word_in_a_path_does_not_become_a_parameter(tmp_path):
    for number, (env, lr) in enumerate(itertools.product(["hopper", "walker"], [1, 2])):
        events(tmp_path / "runs" / env / f"lr={lr}" / "seed=0", number)
    table = pasted(tmp_path / "runs", tmp_path)["--path '{game}/lr={lr}/seed={seed}'"]
    assert finals(table, "game", "value") == {
        ("hopper", "1"): [0],
        ("hopper", "2"): [1],
        ("walker", "1"): [2],
        ("walker", "2"): [3],
    }


def test_a_restart_does_not_split_a_variant(tmp_path):
    for (name, level), seed in itertools.product((("plain", 10), ("noisy", 20)), range(2)):
        events(
            tmp_path / "runs" / name / f"seed_{seed}" / "PPO_1",
            level + seed,
            steps=[100, 200] if level + seed == 10 else range(100, 1001, 100),
        )
    events(tmp_path / "runs" / "plain" / "seed_0" / "PPO_2", 10)
    table = pasted(tmp_path / "runs", tmp_path)["--path '{agent}/seed_{seed}/PPO_*'"]
    assert finals(table, "agent") == {"plain": [10, 11], "noisy": [20, 21]}


@pytest.mark.parametrize(("names", "asks"), [(["mine_1", "mine_2"], False), (["width_32", "width_64"], True)])
def test_a_folders_last_number_is_a_seed_only_if_it_counts_the_runs(tmp_path, names, asks):
    for name in names:
        write(tmp_path / "runs" / name / "monitor.csv", "#{}\nr,l,t\n1,5,0.1\n")
    table = pasted(tmp_path / "runs", tmp_path)["--path '{variant}'"] if asks else load(tmp_path / "runs")
    assert sorted(zip(table["value"], table["seed"], strict=True)) == (
        [(name, 0) for name in names] if asks else [("default", 1), ("default", 2)]
    )


def test_a_folder_that_is_only_a_number_could_be_a_seed_or_a_value(tmp_path):
    for number in (32, 64):
        events(tmp_path / "runs" / str(number), number)
    tables = pasted(tmp_path / "runs", tmp_path)
    assert finals(tables["--path '{seed}'"], "seed") == {32: [32], 64: [64]}
    assert finals(tables["--path '{variant}'"], "value") == {"32": [32], "64": [64]}


def test_logs_with_equal_parameters_in_different_folders_are_not_pooled_unasked(tmp_path):
    for seed, folder in enumerate(["before", "after"]):
        events(job := tmp_path / "runs" / folder / "0", seed)
        write(job / ".hydra" / "overrides.yaml", f"- lr=0.1\n- seed={seed}\n")
    assert finals(pasted(tmp_path / "runs", tmp_path)["--path '{agent}/0'"], "agent") == {"before": [0], "after": [1]}


def test_a_stray_or_half_written_file_costs_only_itself(tmp_path):
    write(tmp_path / "runs.csv", "lr,seed,return\n1,0,5\n2,0,6\n2,1")
    strays = {
        "README.txt": "Hello\n",
        "config.json": '{"lr": [1, 2], "epochs": 3}',
        "cut.json": '{"Pong": [1',
        "empty.csv": "",
        "loss.json": '{"steps": [1], "loss": [2]}',
    }
    for name, text in strays.items():
        write(tmp_path / name, text)
    table = load(tmp_path)
    assert finals(table, "value") == {"1": [5], "2": [6]}
    said = " ".join(note.in_full for note in table.attrs["notes"])
    assert all(name in said for name in [*strays, "half-written row was not read in runs.csv"])


@pytest.mark.parametrize(
    "content",
    [
        [{"task": "a", "seed": 0, "xs": [1], "ys": [2]}],
        {"reward": {"steps": [1], "values": [2], "at": [["x"]]}, "n": 3},
        [1, 2],
    ],
)
def test_another_layout_is_refused_with_lines_of_pandas_that_work(tmp_path, content):
    write(tmp_path / "mine.json", json.dumps(content))
    with pytest.raises(LayoutError, match=r"mine\.json") as raised:
        load(tmp_path / "mine.json")
    import retune.results

    lines = "\n".join(line.strip() for line in str(raised.value).splitlines()[1:]).replace(", ...", "")
    exec(lines, made := {"pandas": pd, "retune": retune})
    assert made["table"]["score"].tolist() == [1480.2]


# What formats declare


def test_hydras_overrides_and_not_its_job_numbers(tmp_path):
    for job, (lr, seed) in enumerate(itertools.product([0.1, 0.01], [7, 8])):
        folder = tmp_path / "2026-01-01" / "10-00-00" / str(job)
        write(folder / ".hydra" / "overrides.yaml", yaml.dump([f"+optim.lr={lr}", f"seed={seed}"]))
        write(folder / "scores.csv", f"step,return\n1,0\n2,{job}\n")
    table = load(tmp_path)
    assert (finals(table, "value"), set(table["seed"])) == ({"0.1": [0, 1], "0.01": [2, 3]}, {7, 8})


def trial(root, number, lr, iterations, final):
    folder = root / f"PPO_A-v0_ab12c_{number:05}_{number}_gamma=0.9000,lr={lr:.4f}_2026-01-01_10-00-00"
    write(folder / "params.json", json.dumps({"env": "A-v0", "lr": lr, "gamma": 0.9, "seed": number}))
    results = [
        {"training_iteration": n, "done": n == iterations, "config": {"lr": lr}} for n in range(1, iterations + 1)
    ]
    pd.DataFrame(results).to_csv(folder / "progress.csv", index=False)  # it has the first result's columns only
    for result in results[1:]:
        result["env_runners"] = {"episode_return_mean": final}
    write(folder / "result.json", "".join(json.dumps(result) + "\n" for result in results))
    return folder


def test_ray_by_its_own_files_without_the_trials_that_a_scheduler_stopped(tmp_path):
    for number, (lr, iterations) in enumerate([(1e-5, 20), (1e-5, 16), (0.1, 20), *[(0.1, 2)] * 9]):
        trial(tmp_path, number, lr, iterations, final=number)
    with next(tmp_path.glob("*00000*/result.json")).open("a") as file:
        file.write('{"training_iteration": 21, "env_r')
    table = load(tmp_path)
    assert (finals(table, "value"), further_columns(table)) == ({"1e-05": [0], "0.1": [2]}, [])
    assert (table.attrs["runs"], kinds(table)) == ([2, 12], [Kind.HALF_WRITTEN, Kind.LEFT_OUT])


def test_the_zoos_arguments_are_parameters_and_a_continuation_is_no_run(tmp_path):
    cases = [({"env_kwargs": {"g": g}, "seed": 7}, g) for g in (1, 10)]
    cases.append(({"env_kwargs": {"g": 1}, "seed": 8, "trained_agent": "a.zip"}, 99))
    for number, (arguments, score) in enumerate(cases, 1):
        folder = tmp_path / "ppo" / f"A-v0_{number}"
        common = {"algo": "ppo", "env": "A-v0", "n_timesteps": -1, "eval_episodes": number, "trained_agent": ""}
        write(folder / "A-v0" / "args.yml", yaml.dump(OrderedDict(common | arguments)))
        write(folder / "A-v0" / "config.yml", yaml.dump(OrderedDict(n_timesteps=100)))
        np.savez(folder / "evaluations.npz", timesteps=[50, 100], results=np.full((2, 3, 1), score))
    table = load(tmp_path)
    assert finals(table, "hyperparameter", "value") == {("env_kwargs.g", "1"): [1], ("env_kwargs.g", "10"): [10]}
    assert "Continues another run: ppo/A-v0_3" in table.attrs["notes"][0]


def test_a_resumed_monitor_keeps_the_order_of_its_episodes(tmp_path):
    from stable_baselines3.common.monitor import ResultsWriter

    for first, fresh in ((0, True), (3, False)):
        writer = ResultsWriter(str(tmp_path), {"t_start": 5.0, "env_id": None}, override_existing=fresh)
        for episode in range(3):
            writer.write_row({"r": first + episode, "l": 1, "t": 0.1 + episode / (1 + first)})
        writer.close()
    assert load(tmp_path)["score"].tolist() == list(range(6))


def test_tensorboards_sub_folders_belong_to_their_run_and_an_empty_writer_hides_none(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    SummaryWriter(tmp_path).close()
    for lr in (1, 2):
        with SummaryWriter(tmp_path / f"run{lr}") as writer:
            for step in (1, 2):
                writer.add_scalars("return", {"train": lr * step, "eval": 10 * lr * step}, step)
            writer.add_hparams({"lr": lr}, {"hparam/return": 0})
    assert finals(load(tmp_path), "value") == {"1": [2], "2": [4]}
    assert finals(load(tmp_path, scores="evaluation"), "value") == {"1": [20], "2": [40]}


def test_tensorboards_purge_step_and_scalars_with_no_step(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    events(tmp_path / "purged", 1000, steps=[100, 200, 300], filename_suffix=".a")
    events(tmp_path / "purged", 2000, steps=[400], filename_suffix=".b", purge_step=200)
    assert load(tmp_path / "purged")["score"].tolist() == [100, 800]
    with SummaryWriter(tmp_path / "stepless") as writer:
        for score in (1, 2, 9):
            writer.add_scalar("return", score)
    table = load(tmp_path / "stepless")
    assert (table["score"].tolist(), kinds(table)) == ([1, 2, 9], [Kind.NO_STEPS])


def test_cleanrls_evaluation_is_the_mean_of_its_episodes(tmp_path):
    events(tmp_path / "A-v0__ppo__1__1700000000", 1000, "eval/episodic_return", steps=range(5))
    assert load(tmp_path, scores="evaluation")["score"].tolist() == [2]


def test_running_out_of_memory_or_past_the_tables_limit_is_said(tmp_path, monkeypatch):
    runs = pd.DataFrame(itertools.product([1, 2], [1, 2], range(2)), columns=["lr", "gamma", "seed"]).assign(score=1)
    monkeypatch.setattr("retune.results.table.MOST_ROWS", 15)
    with pytest.raises(DataError, match="16 rows, and the limit is 15"):
        load(runs)
    write(tmp_path / "mine.csv", "score\n1\n")
    monkeypatch.setattr("pyarrow.csv.read_csv", lambda *_: np.empty(1 << 58))
    with pytest.raises(DataError, match="not enough memory"):
        load(tmp_path / "mine.csv")


def test_a_nul_in_a_value_is_passed_over(tmp_path):
    (tmp_path / "runs.csv").write_text("env,opt,seed,return\na,ad\0am,0,1\na,adam,1,2\na,sgd,0,3\n")
    assert list(load(tmp_path / "runs.csv").sort_values("score")["value"]) == ["adam", "adam", "sgd"]
