import itertools
import json
import shutil

import pandas as pd
import pytest
from helpers.studies import store

from retune.attention.config import AttentionConfig
from retune.errors import DataError
from retune.notes import Kind
from retune.results import load
from retune.results.table import COLUMNS, further_columns
from retune.runs import checksums
from retune.stats import advise, thc
from retune.sweeps.plan import plan
from retune.tables.formats import write_table
from retune.value.config import ValueConfig


def listed(table, *more):
    return sorted(table[["hyperparameter", "value", *more]].drop_duplicates().itertuples(index=False, name=None))


def test_a_single_default_run_is_in_the_table(tmp_path):
    store(tmp_path, [5.0] * 10)
    table = load(tmp_path)
    assert table[COLUMNS].iloc[-1].tolist() == ["der", "100k", "none", "default", "Pong", 0, 9, 100_000, 5.0]
    assert further_columns(table) == []


def test_the_default_appears_in_every_sweep(tmp_path):
    for agent, change in itertools.product(["der", "drq_eps"], [{}, {"batch_size": 4}, {"target_update_period": 500}]):
        store(tmp_path, agent=agent, **change)
    table = load(tmp_path)
    assert listed(table.query("agent == 'der'"), "is_default") == [
        ("batch_size", "32", True), ("batch_size", "4", False),
        ("target_update_period", "2000", True), ("target_update_period", "500", False),
    ]  # fmt: skip
    assert further_columns(table) == []  # the agents' own defaults differ, and that sets nothing apart


def test_a_grid_makes_the_other_parameter_a_column(tmp_path):
    for batch, rate in itertools.product([4, 32], [1e-4, 1e-3]):
        store(tmp_path, batch_size=batch, learning_rate=rate)
    rows = load(tmp_path).query("hyperparameter == 'batch_size'")
    assert listed(rows, "learning_rate") == sorted(itertools.product(["batch_size"], ["4", "32"], ["0.0001", "0.001"]))


def test_runs_that_differ_twice_are_not_compared(tmp_path):
    store(tmp_path, batch_size=4, max_episode_steps=100)
    store(tmp_path, batch_size=8)
    assert thc(load(tmp_path))["note"].str.contains("only one value").tolist() == [True, True]


def test_revisions_are_never_pooled(tmp_path, monkeypatch):
    for revision, batch in itertools.product([1, 2], [4, 32]):
        monkeypatch.setattr(ValueConfig, "revision", revision)
        store(tmp_path, batch_size=batch)
    assert thc(load(tmp_path))["revision"].tolist() == ["1", "2"]


def test_a_sweep_over_heads_feeds_thc_beside_value_runs(tmp_path):
    store(tmp_path)
    for game, heads, seed in itertools.product(["Breakout", "Seaquest"], [2, 4], [0, 1]):
        score = (heads if game == "Breakout" else -heads) * 10.0 + seed
        store(tmp_path, [None, score], family=AttentionConfig, agent="tda", game=game, heads=heads, seed=seed)
    assert thc(load(tmp_path)).iloc[0][["agent", "regime", "hyperparameter", "thc"]].tolist() == [
        "tda",
        "480k",
        "heads",
        1,
    ]


def test_evaluation_scores_have_their_own_name_and_diverged_runs_stay(tmp_path):
    store(tmp_path, [1.0, -20.7], evaluation=[3, 5], diverged=1)
    training, evaluation = load(tmp_path), load(tmp_path, scores="evaluation")
    assert training[["score", "score_kind", "diverged"]].to_numpy().tolist() == [
        [1, "training", False],
        [-20.7, "training", True],
    ]
    assert evaluation[["score", "score_kind", "step"]].to_numpy().tolist() == [[4, "evaluation", 20_000]]
    assert training.attrs["notes"][0].kind is Kind.DIVERGED


def test_an_unfinished_study_says_which_runs_are_missing(tmp_path):
    (file := tmp_path / "sweep.yaml").write_text(
        "notebook: train_value_agent\nfixed: {iterations: 2}\ngrid: {seed: [0, 1]}"
    )
    study = plan(file, tmp_path)
    study.save()
    with pytest.raises(DataError, match="no finished run, and 2 unfinished"):
        load(tmp_path)
    store(tmp_path)
    for source in (tmp_path, file):
        assert study.configs[1].name in thc(load(source, runs_dir=tmp_path)).attrs["notes"][0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_exported_table_reads_back_as_it_was(tmp_path, suffix):
    for norm, clipping, seed in itertools.product(["none", "layer"], [True, False], [0, 1]):
        store(tmp_path, [0.1 + 0.2, 1 / 3], dense_normalization=norm, reward_clipping=clipping, seed=seed)
    table = load(tmp_path)
    write_table(table, tmp_path / f"table.{suffix}")
    pd.testing.assert_frame_equal(load(tmp_path / f"table.{suffix}"), table, check_exact=True)


def test_a_copied_folder_is_not_another_seed(tmp_path):
    folder = store(tmp_path / "runs")
    shutil.copytree(folder.path, folder.path.with_name(f"{folder.path.name} (copy)"))
    shutil.copytree(folder.path, tmp_path / "backup" / "renamed")
    table = load(tmp_path / "runs", tmp_path / "backup")
    assert table["score"].tolist() == [1, 2]
    assert [(note.kind, len(note.names)) for note in table.attrs["notes"]] == [(Kind.COPIES, 2)]


def test_a_folder_describes_itself_whatever_its_family_and_revision(tmp_path):
    folder = store(tmp_path, batch_size=4)
    stored = json.loads((folder.path / "run.json").read_text())
    (folder.path / "run.json").write_text(
        json.dumps(stored | {"notebook": "unheard_of", "revision": 7, "agent": "mine"})
    )
    checksums.write(folder.path)
    assert load(tmp_path).iloc[0][["agent", "hyperparameter", "value", "revision"]].tolist() == [
        "mine",
        "batch_size",
        "4",
        "7",
    ]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("result.json", None),
        ("result.json", "{}"),
        ("result.json", '{"scores": [1'),
        ("run.json", None),
        ("run.json", "[]"),
        ("episodes.csv.gz", None),
    ],
)
def test_a_half_copied_run_is_named_and_blocks_nothing(tmp_path, file, content):
    whole, broken = store(tmp_path), store(tmp_path, seed=1)
    (broken.path / file).unlink() if content is None else (broken.path / file).write_text(content)
    (tmp_path / "sweeps").mkdir()
    (tmp_path / "sweeps" / "notes.json").write_text('{"mine": 1}')
    table = load(tmp_path)
    assert set(table["seed"]) == {0}
    assert all(name in " ".join(table.attrs["notes"]) for name in (f"{broken.path.name}/{file}", "notes.json"))
    assert (whole.state(), broken.state(), broken.done) == ("done", "damaged", False)


def test_runs_that_fail_through_their_value_count_against_it(tmp_path):
    """Its survivors score twice what the default does, in the three seeds of eight that finish."""
    for game, batch, seed in itertools.product(["Pong", "Alien"], [4, 32], range(8)):
        folder = store(tmp_path, [0, 100.0 + 100 * (batch == 4) + seed], game=game, batch_size=batch, seed=seed)
        if batch == 4 and seed > 2:
            (folder.path / "done").rename(folder.failure)
    advice = advise(load(tmp_path), normalise="none")
    assert (advice["best"].item(), advice["seeds"].item()) == ("32", 8)
    assert advice.attrs["notes"][-1].names == ["batch_size=4"]


def test_the_number_of_test_episodes_sets_no_runs_apart(tmp_path):
    store(tmp_path, [1.0, 5.0], seed=0, eval_episodes=100, evaluation=[7])
    for seed in range(3):
        store(tmp_path, [1.0, 5.0 + seed], seed=seed, eval_episodes=0)
    table = load(tmp_path)
    assert (listed(table), further_columns(table)) == ([("none", "default")], [])
    assert sorted(table.query("iteration == 1")["score"]) == [5, 6, 7]
    assert [note.kind for note in table.attrs["notes"]] == [Kind.COPIES]
