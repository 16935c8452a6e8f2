"""Which edits make another run, in a file and in a kernel's history."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retune.config import read_own
from retune.notebook_code import Code

CELLS = [
    "import math",
    "rate = 1",
    "def train(agent):\n    agent.learn(rate)",
    "env = make()",
    "with Run(env):\n    train(env)",
]


def digest(cells, parameter_cells=(), folder=None):
    return Code.of(cells, parameter_cells, folder).digest


def edited(index, cell):
    return [*CELLS[:index], cell, *CELLS[index + 1 :]]


@pytest.mark.parametrize(
    "cells",
    [
        edited(2, 'def train( agent ):\n    """Learn."""\n\n    agent.learn(rate)  # once'),
        edited(2, "def train(agent):\n    print(agent.step)\n    agent.learn(rate)"),
        [*CELLS[:4], "env.spec", "def broken(:", CELLS[4]],
        ["\n".join(CELLS)],
        CELLS + CELLS,  # Run All, twice
        [*CELLS, CELLS[4]],  # interrupted, and run again
        [*CELLS, "def train(agent):\n    pass", CELLS[4], CELLS[2], CELLS[4]],  # edited, and put back
    ],
)
def test_what_cannot_change_a_run_keeps_the_digest(cells):
    assert digest(cells) == digest(CELLS)


@pytest.mark.parametrize(
    "cells",
    [
        edited(0, "import cmath as math"),
        edited(1, "rate = 1.0"),
        edited(2, "def train(agent):\n    agent.learn(rate)\n    agent.learn(rate)"),
        edited(2, "def train(agent):\n    print(agent.reset())\n    agent.learn(rate)"),
        ["losses.huber = print", *CELLS],  # a cell that was deleted has still run
        [*CELLS[:4], "env = Wrap(env)", CELLS[4]],
    ],
)
def test_what_can_change_it_does_not(cells):
    assert digest(cells) != digest(CELLS)


@given(st.lists(st.sampled_from("AB"), max_size=4), st.lists(st.sampled_from("AB"), max_size=4))
def test_wrappers_count_in_number_and_order(first, second):
    ours, theirs = ([*CELLS[:4], *(f"env = {name}(env)" for name in names), CELLS[4]] for names in (first, second))
    assert (digest(ours) == digest(theirs)) == (first == second)


def test_parameters_are_not_code_but_a_users_modules_are(tmp_path):
    assert digest(edited(1, "rate = 2"), [1]) == digest(CELLS, [1])
    (tmp_path / "mine.py").write_text("import deeper")
    found = []
    for text in ("RATE = 1", "RATE = 1  # as before", "RATE = 2"):
        (tmp_path / "deeper.py").write_text(text)
        found.append(digest(["from mine import *"], folder=tmp_path))
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize(
    ("default", "typed", "meant"),
    [
        (0.1, "1e-4", 1e-4),
        (0.1, "1", 1.0),
        (5, "1e3", 1000),
        (0, "0.01", 0.01),
        (True, "off", False),
        ("a", "007", "007"),
        (None, "3", 3),
        (2, "None", None),
        ([1], ["64", "64"], [64, 64]),
    ],
)
def test_a_users_parameter_takes_the_type_of_its_default(default, typed, meant):
    assert repr(read_own("x", default, typed)) == repr(meant)


def test_a_folder_that_only_has_a_librarys_name_is_not_code(tmp_path):
    before = digest(["import yaml"], folder=tmp_path)
    (tmp_path / "yaml").mkdir()
    (tmp_path / "yaml" / "saved_by_a_run.py").write_text("x = 1")
    assert digest(["import yaml"], folder=tmp_path) == before
