import io
import itertools
import shutil
from importlib.metadata import version

import imageio.v2 as imageio
import pandas as pd
import pytest
from helpers.processes import retune
from helpers.studies import finish, table_of, tiny, tiny_attention
from typer.testing import CliRunner

from retune import catalogue
from retune.cli import app
from retune.errors import ConfigError
from retune.results.published import UnavailableError


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_thc_prints_only_csv_or_a_readable_table(tmp_path):
    table_of({"[red]a": [0, 9], "b": [9, 0]}).assign(hyperparameter="[bold]rate").to_csv(
        file := tmp_path / "mine.csv", index=False
    )
    printed = pd.read_csv(io.StringIO(retune("thc", file, "--across", "game", "--format", "csv").stdout))
    assert printed.iloc[:, :4].to_dict("records") == [
        {"agent": "all", "regime": "all", "hyperparameter": "[bold]rate", "thc": 1}
    ]
    assert all(words in call("thc", file).stdout for words in ("[bold]rate", "1.000*", "cost", "[red]a"))


def test_an_error_is_one_line_and_loses_nothing(tmp_path):
    failed = retune("thc", tmp_path / "absent.csv")
    assert (failed.returncode, failed.stdout, failed.stderr.count("\n")) == (2, "", 1)
    (file := tmp_path / "mine.csv").write_text("env,return\na,1\n")
    with pytest.raises(ConfigError, match="is the source"):
        call("export", file, "-o", file)
    assert file.read_text() == "env,return\na,1\n"


def test_init_keeps_what_the_user_has_changed(tmp_path):
    call("init", tmp_path)
    (tour := tmp_path / "notebooks" / "tour.ipynb").write_text("mine")
    assert "Copied 0 files" in call("init", tmp_path).stdout
    assert tour.read_text() == "mine"
    assert (
        "16 runs"
        in call("sweep", tmp_path / "params/consistency/figure-3-quick.yaml", "--dry-run", "--runs", tmp_path).stdout
    )


@pytest.mark.parametrize(("scale", "lack"), [("published", "no published runs"), ("100k", "no 100k regime")])
def test_the_heads_paper_lacks_two_scales(scale, lack):
    with pytest.raises(ConfigError, match=lack):
        call("reproduce", "figure-3", "--paper", "heads", "--scale", scale)


@pytest.mark.parametrize(("scale", "runs"), [("100k", 2 * 4 * 5 * 5), ("paper", 2 * 4 * 4 * 5)])
def test_the_full_scales_state_their_cost(scale, runs):
    assert f"{runs} runs" in call("reproduce", "figure-3", "--scale", scale, "--dry-run").stdout


def test_figure_3_from_the_published_runs(published_dir, tmp_path):
    printed = call("reproduce", "figure-3", "--scale", "published", "--out", tmp_path).stdout
    numbers = pd.read_csv(tmp_path / "consistency-figure-3-published.csv")
    assert len(numbers) == 2 * 4 * 4 * 40
    best = (
        numbers.query("agent == 'drq_eps' and iteration == 39").set_index("value").groupby("game")["estimate"].idxmax()
    )
    assert best.to_dict() == {"Asterix": 4, "Gopher": 4, "Kangaroo": 32, "Seaquest": 4}
    assert "make reproduce-figure-3 PAPER=heads" in printed.splitlines()[-1]


@pytest.mark.slow
def test_without_the_authors_data_quick_still_trains_and_draws_and_then_reuses_its_runs(tmp_path, monkeypatch):
    """The real quick sweep, cut further."""
    shutil.copytree(catalogue.PARAMS, tmp_path / "params")
    with (tmp_path / "params/consistency/figure-3-quick.yaml").open("a") as file:
        file.write("  agent: drq_eps\n  batch_size: 4\n  seed: 0\n")
    monkeypatch.setattr(catalogue, "PARAMS", tmp_path / "params")
    monkeypatch.setenv("RETUNE_PUBLISHED_DIR", str(tmp_path / "nowhere"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UnavailableError):
        call("reproduce", "figure-3", "--scale", "published")
    first = call("reproduce", "figure-3")
    assert first.exit_code == 0, first.stdout
    assert all(
        words in first.stdout for words in ("RETUNE_PUBLISHED_DIR", "2 to train", "consistency-figure-3-quick.pdf")
    )
    numbers = pd.read_csv("figures/consistency-figure-3-quick.csv")
    assert list(zip(numbers["game"], numbers["step"], strict=True)) == list(
        itertools.product(["Asterix", "Seaquest"], [150, 300, 450])
    )
    assert "0 to train" in call("reproduce", "figure-3").stdout


def test_parameters_come_from_the_config():
    assert ["target_update_period", "1"] in [line.split()[:2] for line in call("parameters", "DrQ").stdout.splitlines()]


@pytest.mark.parametrize(
    ("command", "columns"),
    [
        ("advise", "agent regime hyperparameter verdict default best gain_once gain_retune"),
        ("sensitivity", "agent regime per_setting shared sensitivity dimensionality"),
        ("compare", "regime agent metric estimate low high"),
    ],
)
def test_every_analysis_has_the_shared_options_and_formats(tmp_path, command, columns):
    tables = [table_of({"a": [0, 9], "b": [9, 0], "c": [1, 1]}).assign(agent=name) for name in ("50%_|x", "[y]", "z")]
    pd.concat(tables).to_csv(file := tmp_path / "mine.csv", index=False)
    words = command, file, "--agent", "50%_|x,[y]", "--game", "a", "--game", "b", "--normalise", "none", "--format"
    as_csv, as_markdown, as_latex, as_table = (call(*words, form) for form in ("csv", "markdown", "latex", "table"))
    assert list(pd.read_csv(io.StringIO(as_csv.stdout)))[: len(columns.split())] == columns.split()
    assert all(text.startswith("From mine.csv:") for text in (as_csv.stderr, as_table.stdout))
    assert "environments a, b\n" in as_table.stdout
    assert r"| 50%\_\|x" in as_markdown.stdout
    assert all(text in as_latex.stdout for text in (r"\toprule", r"50\%\_\textbar{}x", "{}[y]"))


def test_advise_also_weighs_few_games_and_a_budget(tmp_path):
    table_of({"a": [0, 9], "b": [0, 9], "c": [0, 9]}).to_csv(file := tmp_path / "mine.csv", index=False)
    assert "4 seeds" in call("advise", file, "--few-games").stdout
    assert "tuning on a, c?" in call("advise", file, "--tune-on", "A,c").stdout
    assert "spend 50 runs" in call("advise", file, "--budget", 50).stdout


def test_export_never_replaces_a_file_that_it_reads(tmp_path):
    (tmp_path / "all").mkdir()
    (file := tmp_path / "all" / "mine.csv").write_text("env,return\na,1\n")
    (link := tmp_path / "link.csv").symlink_to(file)
    for sources in ([file.parent], ["bundled", link]):
        with pytest.raises(ConfigError, match="is the source"):
            call("export", *sources, "-o", file)


def test_any_run_with_weights_can_be_watched(tmp_path):
    for config in (tiny(runs_dir=tmp_path), tiny_attention(runs_dir=tmp_path)):
        assert (
            "Wrote 4 steps"
            in call("watch", finish(config).folder.path, "-o", tmp_path / "game.mp4", "--max-steps", 4).stdout
        )
        assert len(imageio.mimread(tmp_path / "game.mp4")) == 4


def test_version():
    assert call("--version").stdout == f"retune {version('retune')}\n"


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, 8))
def test_every_heads_figure_is_drawn_from_the_bundled_runs_with_no_training(number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert call("reproduce", f"figure-{number}", "--paper", "heads").exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["figures"]
    assert len(list(tmp_path.glob(f"figures/heads-figure-{number}-*-print.pdf"))) == 1
    if agent := {1: "TDA (4H)", 6: "DTDA (4H)", 7: "DTDA (8H)"}.get(number):  # as in the paper
        assert (
            f'"{agent} in MinAtar/Seaquest-v1'
            in (tmp_path / f"figures/heads-figure-{number}-bundled.ipynb").read_text()
        )
