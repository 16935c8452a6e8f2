"""What goes into a paper: a figure's print form and its caption, and a table's LaTeX."""

import re
import shutil
import subprocess

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from helpers.studies import table_of
from matplotlib.text import Text

from retune.attention.config import AttentionConfig
from retune.attention.shapes import trace_shapes
from retune.figures.architecture import architecture_figure
from retune.figures.attention_maps import attention_figure
from retune.figures.curves import aggregate_figure, learning_curves
from retune.figures.fidelity import percentile_figure
from retune.figures.gains import gain_bars
from retune.figures.heads import head_counts_figure, scores_figure
from retune.figures.sensitivity import sensitivity_plane
from retune.figures.thc import thc_bars
from retune.results import About
from retune.results.attention import attention_runs
from retune.results.recording import Recording
from retune.stats import advise, aggregates, compare, recommend, sensitivity, thc
from retune.tables import advice, analyses
from retune.tables.report import Report

TITLE = "A title of mine"


def study():
    return table_of({"a": [0, 9], "b": [9, 0], "c": [1, 2]})


def eight_heads():
    maps, screens = np.full((2, 8, 40), 1 / 40), np.zeros((2, 210, 160, 3), np.uint8)
    return Recording("DTDA (8H)", "Seaquest", 1, "made up", screens, maps, maps, np.array([8, 8]), *np.zeros((2, 2)))


FIGURES = {
    "curves": lambda: learning_curves(study(), title=TITLE),
    "one curve": lambda: learning_curves(study(), games=["a"], title=TITLE),
    "aggregate": lambda: aggregate_figure(study(), title=TITLE),
    "thc": lambda: thc_bars([thc(study())], title=TITLE),
    "gains": lambda: gain_bars(advise(study()), TITLE),
    "sensitivity": lambda: sensitivity_plane(sensitivity(study()), TITLE),
    "percentiles": lambda: percentile_figure(
        pd.DataFrame({"agent": "der", "game": ["Alien", "Pong"], "percentile": [3, 60], "runs": 100}), About(), TITLE
    ),
    "scores": lambda: scores_figure(attention_runs("bundled"), TITLE),
    "head counts": lambda: head_counts_figure(attention_runs("bundled"), title=TITLE),
    "maps": lambda: attention_figure([eight_heads()], title=TITLE),
    "architecture": lambda: architecture_figure(trace_shapes(AttentionConfig.parse({})), TITLE),
}


@pytest.mark.parametrize("name", FIGURES)
def test_the_print_form(name, tmp_path):
    drawing = FIGURES[name]().save(tmp_path, "figure")
    pdf = (tmp_path / "figure-print.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) / 72 in (3.25, 6.75)
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
    shown = [artist for artist in drawing.figure.findobj(Text) if artist.get_text()]
    assert min(artist.get_fontsize() for artist in shown) >= 7
    assert not any(artist.get_text() == TITLE or artist.get_text()[:20] == drawing.caption[:20] for artist in shown)
    assert (tmp_path / "figure-caption.txt").read_text() == f"{TITLE}. {drawing.caption}\n"
    drawing.figure.draw_without_rendering()
    inside = drawing.figure.bbox_inches.padded(0.02)
    assert all(inside.contains(*corner) for corner in drawing.figure.get_tightbbox().corners())


def test_a_users_style_wins_and_is_left_as_it_was(tmp_path):
    theirs = {"font.family": ["serif"], "font.size": 9, "axes.prop_cycle": mpl.cycler(color=["red", "green"])}
    with mpl.rc_context(theirs | {"figure.figsize": (5.5, 2), "axes.spines.top": True}):
        before = dict(mpl.rcParams)
        drawing = learning_curves(study(), title=None).save(tmp_path, "figure")
        assert dict(mpl.rcParams) == before
    label = drawing.figure.axes[0].yaxis.label
    assert (label.get_family(), label.get_fontsize(), drawing.figure.get_figwidth()) == (["serif"], 9, 5.5)
    assert [line.get_color() for line in drawing.figure.legends[0].get_lines()] == ["#ff0000", "#008000"]
    assert (tmp_path / "figure-caption.txt").read_text().startswith("From")


def test_every_kind_of_table_compiles_with_any_names(need, tmp_path):
    need(shutil.which("pdflatex"), "pdflatex on the PATH, with booktabs")
    names = [r"50%_a&b #1 {x} ~^\input{x}", '[$y$] <|> "q"', "*DrQ(ε) γ ± × – Araújo 学 ą þ «»"]
    table = pd.concat(study().assign(agent=name, hyperparameter=name) for name in names)
    reports = [
        analyses.thc_report(thc(table)),
        advice.verdict_report(advise(table)),
        advice.paper_table(advise(table)),
        advice.configuration_report(recommend(table).configurations),
        analyses.sensitivity_report(sensitivity(table)),
        analyses.comparison_report(compare(table)),
        analyses.aggregates_report(aggregates(table.query("seed == 0"))),
        Report("", pd.DataFrame(dict.fromkeys(names, names))),
    ]
    for number, report in enumerate(reports):
        report.save(tmp_path, f"table-{number}")
    body = "".join(rf"\input{{table-{number}}}\par " for number in range(len(reports)))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\usepackage[T1]{{fontenc}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-draftmode", "paper"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-600:]
