import itertools
import re

import imageio.v2 as imageio
import numpy as np
import pandas as pd
import pytest
from helpers.studies import store, table_of

from retune.attention.config import AttentionConfig
from retune.attention.geometry import ATARI, MINATAR, centres
from retune.errors import DataError
from retune.figures.attention_maps import attention_figure, board_picture, export_film, overlay
from retune.figures.curves import aggregate_figure, learning_curves
from retune.figures.gains import gain_bars
from retune.figures.heads import head_counts_figure, scores_figure
from retune.figures.thc import thc_bars
from retune.files import BUNDLED
from retune.results import load
from retune.results.attention import attention_runs
from retune.results.recording import Recording
from retune.runs.folder import run_folders
from retune.stats import advise, thc


def texts(drawing):
    return drawing.caption + " ".join(
        artist.get_text().replace("\n", " ") for artist in drawing.figure.findobj(lambda a: hasattr(a, "get_text"))
    )


def test_figure_3_has_the_papers_layout_and_the_right_numbers(tmp_path):
    for agent, game, batch, seed in itertools.product(["der", "drq_eps"], ["Pong", "Alien"], [4, 16, 32], [0, 1]):
        if (game, batch) != ("Pong", 4):
            store(tmp_path, [batch + seed, 2.0 * batch + seed], agent=agent, game=game, batch_size=batch, seed=seed)
    drawing = learning_curves(load(tmp_path), games=["pong", "Alien"]).save(tmp_path, "figure")
    panels = {axes.get_title(): axes for axes in drawing.figure.axes}
    assert [panels[title].get_subplotspec().rowspan.start for title in ("Pong: DrQ(ε)", "Pong: DER")] == [0, 1]
    assert [text.get_text() for text in drawing.figure.legends[0].texts] == ["4", "16", "32 (default)"]
    lines = [
        {tuple(line.get_ydata()): line for line in panels[title].lines}[16.5, 32.5]
        for title in ("Pong: DER", "Alien: DER")
    ]
    assert lines[0].get_color() == lines[1].get_color()
    assert list(lines[0].get_xdata()) == [40_000, 80_000]  # frames
    assert all(words in texts(drawing) for words in ("your runs", "2 seeds", "100k", "Frames", "Training return"))
    numbers = pd.read_csv(tmp_path / "figure.csv").query("value == 16 and iteration == 1")
    assert numbers[["estimate", "low", "high"]].drop_duplicates().to_numpy().tolist() == [[32.5, 32, 33]]
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert imageio.imread(tmp_path / "figure.png").std() > 10


def test_names_are_drawn_as_text(tmp_path):
    names = [r"$\frac{", "a$b$c_"]
    table = table_of(dict.fromkeys(names, (0, 5))).replace({"value": {"1": "_first $^$"}})
    for drawing in (
        learning_curves(table),
        aggregate_figure(table),
        thc_bars([thc(table.assign(hyperparameter="_first $^$"))]),
    ):
        assert "_first $^$" in texts(drawing.save(tmp_path, "figure"))


def test_what_is_not_comparable_has_no_bar_and_no_number():
    table = table_of({"a": [0, 9], "b": [9, 0]})
    drawing = thc_bars([thc(pd.concat([table, table.query("value == '1'").assign(hyperparameter="lone")]))])
    (axes,) = drawing.figure.axes
    assert [bar.get_width() for bar in axes.patches] == [1]
    assert "not comparable" in drawing.caption
    assert drawing.numbers["thc"].tolist() == pytest.approx([1, np.nan], nan_ok=True)


def test_a_colour_is_one_series_in_all_of_figure_1():
    tables = [
        table_of({"a": [0, 9], "b": [9, 0]}).assign(agent=agent, regime=regime)
        for agent, regime in itertools.product(["der", "drq_eps"], ["100k", "40M"])
    ]
    drawing = thc_bars([thc(pd.concat(tables), across, shuffles=0) for across in ("agent", "regime", "game")])
    colours = [patch.get_facecolor() for axes in drawing.figure.axes for patch in axes.get_legend().get_patches()]
    assert len(set(colours)) == len(colours) == 8


def test_the_settings_of_a_grid_are_in_numeric_order_in_every_figure():
    rng, grid = np.random.default_rng(0), itertools.product("ab", [256, 64, 8], [1, 2], range(3))
    runs = pd.DataFrame(grid, columns=["game", "width", "rate", "seed"]).assign(score=rng.normal(size=36))
    table = load(runs, parameters=["width", "rate"]).query("hyperparameter == 'rate'")
    wanted = ["width = 8", "width = 64", "width = 256"]
    legend = thc_bars([thc(table, shuffles=0)]).figure.axes[0].get_legend()
    legend.figure.draw_without_rendering()
    ranked = sorted(legend.texts, key=lambda text: (-round(text.get_window_extent().y0), text.get_window_extent().x0))
    assert [text.get_text() for text in ranked if "width" in text.get_text()] == wanted
    for drawing in (gain_bars(advise(table)), aggregate_figure(table), learning_curves(table, games=["a"])):
        titles = " ".join(axes.get_title() for axes in drawing.figure.axes)
        assert re.findall(r"width = \d+", titles) == wanted


def test_figure_4_has_one_agent_above_the_other_and_one_colour_for_the_default(tmp_path):
    changes = {"batch_size": 4, "discount": 0.999, "weight_decay": 1, "conv_width": 0.5, "update_horizon": 1}
    for agent, change in itertools.product(["der", "drq_eps"], [{}, *({name: v} for name, v in changes.items())]):
        store(tmp_path, agent=agent, **change)
    drawing = learning_curves(load(tmp_path))
    rows = {(axes.get_subplotspec().rowspan.start, axes.get_title().split()[-1]) for axes in drawing.figure.axes}
    assert rows == {(0, "DrQ(ε)"), (1, "DrQ(ε)"), (2, "DER"), (3, "DER")}
    drawing.figure.draw_without_rendering()
    for axes in drawing.figure.axes:
        legend = axes.get_legend()
        assert [line.get_color() for line in legend.get_lines() if line.get_label().endswith("*")] == ["#000000"]
        assert not any(legend.get_window_extent().overlaps(other.bbox) for other in drawing.figure.axes)
    assert all(words in texts(drawing) for words in ("Batch size", "100k steps are 400k frames"))


def test_another_agent_beside_der_puts_both_in_agent_steps(tmp_path):
    store(tmp_path), store(tmp_path, agent_name="mine")
    figure = learning_curves(load(tmp_path)).figure
    assert [(axes.get_xlabel(), *axes.lines[0].get_xdata()) for axes in figure.axes] == [("Agent steps", 1e4, 2e4)] * 2


def test_one_seed_claims_no_interval_and_no_placeholder_shows():
    table = load(pd.DataFrame({"env": "Ant-v4", "step": [1, 2], "return": [3.0, 4.0]}))
    for drawing in (learning_curves(table), aggregate_figure(table)):
        assert not re.search(r"95%|\b(none|all|default)\b", texts(drawing))
    one_seed = [run.path for run in run_folders(BUNDLED) if run.weights.exists()]
    assert not re.search(r"95%|p =|significant", texts(scores_figure(attention_runs(one_seed))))


def test_head_counts_are_shares_of_steps(tmp_path):
    snapshots = [{"iteration": 0, "counts": [[4, 0]] * 10}, {"iteration": 1, "counts": [[4, 0]] * 5 + [[1, 3]] * 5}]
    store(tmp_path, family=AttentionConfig, heads=2, snapshot_period=1, extras={"snapshots": snapshots})
    training, game = (
        head_counts_figure(attention_runs(tmp_path), over).numbers.query("heads == 2") for over in ("training", "game")
    )
    assert (training["share"].tolist(), game["share"].tolist()) == ([0, 15 / 40], [0] * 5 + [0.75] * 5)
    store(tmp_path, family=AttentionConfig, learning_rate=1)
    with pytest.raises(DataError, match="differ in snapshot_period, learning_rate"):
        attention_runs(tmp_path)


@pytest.fixture
def recording():
    maps = np.zeros((6, 4, 40))
    maps[:, :, 33] = 1
    screens = np.random.default_rng(0).integers(256, size=(6, 1, 1, 3), dtype=np.uint8) * np.ones(
        (210, 160, 1), np.uint8
    )
    return Recording(
        "DTDA (4H)", "Pong", 1000, "made up", screens, maps, maps * 0, np.array([1, 1, 1, 1, 3, 1]), *np.zeros((2, 6))
    )


def test_a_marked_cell_is_drawn_where_it_looks():
    picture = overlay(np.full((210, 160, 3), 200, np.uint8), np.eye(40)[6 * 5 + 3], ATARI)[..., 0].astype(float)
    glow = picture - picture.min()
    middle = [np.average(np.arange(size), weights=glow.sum(1 - axis)) for axis, size in enumerate(glow.shape)]
    assert middle == pytest.approx([centres(ATARI)[0][6], centres(ATARI)[1][3]], abs=0.1)


def test_in_minatar_a_map_lies_over_the_object_that_it_weighs():
    board = np.zeros((10, 10, 4), bool)
    board[9, 2, 0] = board[3, 7, 1] = True
    screen = board_picture(board)
    on_ball, on_paddle = (overlay(screen, np.eye(100)[cell], MINATAR) for cell in (37, 92))
    assert np.argwhere(screen[::16, ::16].any(-1)).tolist() == [[3, 7], [9, 2]]
    brighter = np.argwhere((on_ball > on_paddle).any(-1))
    assert (brighter.min(0).tolist(), brighter.max(0).tolist()) == ([2 * 16, 6 * 16], [5 * 16 - 1, 9 * 16 - 1])


def test_there_is_a_panel_for_each_active_head(recording):
    drawing = attention_figure([recording])
    assert [axes.get_title().split("\n")[0] for axes in drawing.figure.axes if axes.images] == [
        "Pong",
        "Head 1",
        "Pong",
        "Head 1",
        "Head 2",
        "Head 3",
    ]
    assert "trained for 1,000 steps" in texts(drawing)


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_a_film_has_every_step(recording, tmp_path, suffix):
    with imageio.get_reader(export_film(recording, tmp_path / f"film.{suffix}")) as film:
        assert [frame.shape[:2] for frame in film] == [(232, 5 * 164 - 4)] * 6
