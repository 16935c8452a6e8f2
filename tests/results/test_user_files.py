import itertools

import numpy as np
import pandas as pd
import pytest

from retune.errors import DataError
from retune.results import final_scores, load, summary
from retune.results.normalise import scale_for
from retune.results.table import further_columns
from retune.tables.formats import write_table

ROWS = [
    f"{env},{rate},{seed},{1000 * rate + seed + 0.5}"
    for env, rate, seed in itertools.product(["Hopper", "Walker"], [0.0001, 0.001], [0, 1])
]
CLEAN = "\n".join(["env,lr,seed,return", *ROWS]) + "\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "results.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "results.csv", **options)

    return from_text


def test_one_row_for_each_run(read):
    table = read(CLEAN)
    assert table.loc[3, ["hyperparameter", "value", "game", "seed", "iteration", "score"]].tolist() == [
        "lr",
        "0.001",
        "Hopper",
        1,
        0,
        2.5,
    ]
    assert (len(table), further_columns(table)) == (8, [])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My results, by score\n\n" + CLEAN,
        CLEAN.replace("\nWalker", "\n\n,,,\n  \nWalker") + "\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN + "Total,,,12\n",
        CLEAN + "Hopper,1,0,\nWalker,1,0,inf\n",
        CLEAN.encode("utf-16"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Résultats €\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("Walker", "Ｗalker", 1),
        CLEAN.replace("env,lr,seed,return", "Task,LR,SEED,Score"),
        CLEAN.replace("env,lr,seed,return", "params.env,params.lr,params.seed,metrics.return"),
        CLEAN.replace("0.0001", "1e-4", 1).replace(",1,", ",1.0,", 1).replace("Walker", "walker", 1),
    ],
)
def test_files_as_people_save_them(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("env,lr,return\n", "no rows"),
        ("env,lr,loss\na,1,2\n", "(?s)named as a score.*'score': 'loss'"),
        ("env,task,return\na,b,2\na,c,2\nd,c,2", "game could be any of"),
        ("env,lr,lr,return\na,1,1,2\n", "lr twice"),
        (CLEAN + ROWS[2], "row 10 repeats row 4"),
        (CLEAN + "Hopper,1e-3,0,9", "row 10 repeats row 4"),
        ("Title\n" + CLEAN + "\n \nHopper,1,0,crashed", "results.csv, row 13: the score is 'crashed'"),
        (CLEAN + ",1,0,3", "results.csv, row 10: the game is empty"),
        (CLEAN + "Hopper,1,0,3,4", "row 10 has 5 cells"),
        ('env,lr,return\na,1,"1,234"\na,2,5', "results.csv, row 2.*decimals or thousands"),
        ("env;step;return\na;10.000;1,5", "results.csv, row 2.*could mean thousands"),
        (",lr=1,lr=2\nmaze,9 ± 1,3 ± 1\n", "mean ± a spread.*a row for each run"),
    ],
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_a_file_past_the_limit_is_refused(read, monkeypatch, tmp_path):
    read(CLEAN).to_parquet(tmp_path / "results.parquet")
    monkeypatch.setattr("retune.results.readers.files.MOST_ROWS", 7)
    for attempt in (lambda: read(CLEAN), lambda: load(tmp_path / "results.parquet")):
        with pytest.raises(DataError, match="limit of 7"):
            attempt()


def test_none_is_a_value_and_numbers_have_one_spelling(read):
    table = read(
        "game,hyperparameter,value,score\n"
        + "".join(f"pong,x,{v},1\n" for v in ["None", "", "32", "32.0", "NA", "64_64"])
    )
    assert table["value"].tolist() == ["none", "none", "32", "32", "NA", "64_64"]
    assert (set(table["game"]), table["seed"].tolist()) == ({"Pong"}, [0, 1, 0, 1, 0, 0])
    frame = pd.DataFrame({"env": "a", "clip": [None, 0.5, np.nan], "return": [1, 2, 3]})
    assert load(frame)["value"].tolist() == ["none", "0.5", "none"]


def test_a_trackers_bookkeeping_is_passed_over_and_named(read):
    lines = [f"run-{n},finished,{n}.5,{row},0.{n}" for n, row in enumerate(ROWS)]
    text = "\n".join(["Name,State,Runtime,world,lr,seed,best,kl", *lines])
    table = read(text, columns={"game": "world", "score": "best"}, ignore=["kl"])
    pd.testing.assert_frame_equal(table, read(CLEAN))
    assert all(words in " ".join(summary(table).split()) for words in ("score from best", "not parameters: Runtime"))


def test_one_at_a_time_and_grid(read):
    once = read("env,a,b,return\nx,1,1,0\nx,2,1,0\nx,1,2,0\n")
    assert (once[["hyperparameter", "value"]].agg("".join, axis=1).tolist(), further_columns(once)) == (
        ["a1", "b1", "a2", "b2"],
        [],
    )
    grid = read("env,a,b,return\nx,1,1,0\nx,2,1,0\nx,1,2,0\nx,2,2,0\n")
    assert (len(grid), further_columns(grid)) == (8, ["a", "b"])


def test_curves_by_step_and_a_run_that_stops_early(read):
    table = read("env,lr,seed,step,return\na,1,0,100,1\na,1,0,200,2\na,2,0,200,4\na,2,0,100,3\na,2,1,100,9\n")
    finals = final_scores(table)
    assert (table["iteration"].tolist(), finals["score"].tolist()) == ([0, 1, 0, 1], [2, 4])
    assert "1 of 3 runs are left out. Stopped early: seed=1 lr=2" in finals.attrs["notes"][0]


def test_runs_logged_at_their_own_steps_are_averaged_in_windows(read):
    rows = [f"a,{lr},0,{step},{step}" for lr, steps in ((1, (2, 18, 30, 40)), (2, (9, 11, 37, 39))) for step in steps]
    table = read("\n".join(["env,lr,seed,step,return", *rows]))
    assert table[["step", "score"]].to_numpy().tolist() == [[20, 10], [40, 35], [19, 10], [39, 38]]


def test_the_normalisation_is_the_users_or_is_stated(read, tmp_path):
    table = read(CLEAN)
    by_range = scale_for(table, normalise="range")
    assert "worst and best final score in these results in Hopper, Walker" in by_range.note
    assert by_range(table)["score"].agg(["min", "max"]).tolist() == [0, 1]
    (tmp_path / "reference.csv").write_text("Env;Low;High\nhopper;0;10\n\nWalker;-1,5;20\n")
    assert scale_for(table, tmp_path / "reference.csv").ends == {"Hopper": (0, 10), "Walker": (-1.5, 20)}
    with pytest.raises(DataError, match="no Walker"):
        scale_for(table, {"Hopper": (0, 1)})


def test_text_stays_text_in_a_spreadsheet_and_comes_back_whole(read, tmp_path):
    table = read("env,lr,return\n=1+1,-1,-2\n=1+1,@x,3\n")
    write_table(table, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert (written["game"].tolist(), written["value"].tolist()) == (["'=1+1"] * 2, ["-1", "'@x"])
    pd.testing.assert_frame_equal(load(tmp_path / "out.csv"), table)


def test_grouped_thousands(read):
    assert read('env,size,return\na,"2,048","1,234.5"\na,"64,128",2\n')[["value", "score"]].to_numpy().tolist() == [
        ["2048", 1234.5],
        ["64,128", 2],
    ]
    assert read("env;return\na;1\u00a0234,5\nb;1.000,25\n")["score"].tolist() == [1234.5, 1000.25]
