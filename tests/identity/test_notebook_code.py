"""Which edits make another run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retune.config import read_own
from retune.files import PACKAGE
from retune.identity.digests import content_digest
from retune.identity.parameters import ParametersCell
from retune.notebook_code import Code

CELLS = [
    "import math",
    "rate = 1",
    "def train(agent):\n    agent.learn(rate)",
    "env = make()",
    "with Run(env):\n    train(env)",
]


def digest(cells, parameter_cells=()):
    return Code.of(cells, parameter_cells).digest


def edited(index, cell):
    return [*CELLS[:index], cell, *CELLS[index + 1 :]]


@pytest.mark.parametrize(
    "cells",
    [
        edited(2, 'def train( agent ):\n    """Learn."""\n\n    agent.learn(rate)  # once'),
        edited(2, "def train(agent):\n    print(agent.step)\n    agent.learn(rate)"),
        [*CELLS[:4], "env.spec", "def broken(:", CELLS[4]],
        ["\n".join(CELLS)],
        edited(4, "%%time\n" + CELLS[4]),
        ["import numpy as np\n%matplotlib inline\n!nvidia-smi", *CELLS],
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
        ["losses.huber = print", *CELLS],
        [*CELLS[:2], "train(env)", "rate = 1", *CELLS[2:]],
        [*CELLS, CELLS[4]],  # a cell that is there twice
        [CELLS[2], *CELLS[:2], *CELLS[3:]],  # an import may override a definition
        ["np.random.seed(0)", *CELLS],
        ["np.mean(a, out=b)", *CELLS],
        ["!echo 2 > rate.txt", *CELLS],
        ["%run helper.py", *CELLS],
        [*CELLS[:4], "env = Wrap(env)", CELLS[4]],
    ],
)
def test_what_can_change_it_does_not(cells):
    assert digest(cells) != digest(CELLS)


@given(st.lists(st.sampled_from("AB"), max_size=4), st.lists(st.sampled_from("AB"), max_size=4))
def test_wrappers_count_in_number_and_order(first, second):
    ours, theirs = ([*CELLS[:4], *(f"env = {name}(env)" for name in names), CELLS[4]] for names in (first, second))
    assert (digest(ours) == digest(theirs)) == (first == second)


def test_a_value_that_is_replaced_later_still_counts_and_a_parameter_does_not():
    first, second = ([f"lr = {rate}; train(); lr = 0.01; train()"] for rate in (1, 2))
    assert digest(first) != digest(second)
    assert digest(edited(1, "rate = 2"), [1]) == digest(CELLS, [1])


def test_a_modules_comments_do_not_count_and_those_of_another_file_do():
    texts = b"RATE = 1", b"RATE = 1  # as before", b"RATE = 2"
    assert [len({content_digest(name, text) for text in texts}) for name in ("mine.py", "mine.yaml")] == [2, 3]


SYNTAX = """
f"{x:>{w}} {y!r:{a}.{b}f}" "and" f"{z=}"
def f(a, /, *b, c: int = 1, **d):
    try:
        return [e async for e in b], lambda: None, "é\\U0001fae8"
    except* ValueError:
        pass
class C(B, k=1): ...
"""


def test_every_python_here_gives_the_same_digest():
    """Stored runs have ids from 3.11 on. The releases before 3.12.2 put empty pieces into an f-string's format."""
    script = f"import ast, runpy; digest = runpy.run_path({str(PACKAGE / 'identity' / 'syntax.py')!r})['digest']\n"
    script += f"print(digest(ast.parse({SYNTAX!r})))"
    pythons = [sys.executable, *filter(None, map(shutil.which, ("python3.12", "python3.13", "python3.15")))]
    pythons += Path.home().glob(".pyenv/versions/3.1[123].*/bin/python")
    answers = [subprocess.run([python, "-c", script], capture_output=True, text=True) for python in pythons]
    assert {answer.stdout for answer in answers if answer.returncode != 127} == {"e88dfe5d49ce\n"}


def test_a_sweep_sets_parameters_as_the_cell_would_have():
    cell = ParametersCell("lr = 1\ncritic_lr = lr * 10\nschedule = {100: 0.1}\nsizes = (8, 8)\nnames = {'1': 2}")
    stored = cell.stored(cell.evaluate({}, {}), as_values=())
    assert (stored["critic_lr"], stored["schedule"]) == ("lr * 10", {"100": 0.1})
    exec(cell.injected(stored | {"lr": 3, "sizes": [4]}), {}, seen := {})
    assert seen == {"lr": 3, "critic_lr": 30, "schedule": {100: 0.1}, "sizes": (4,), "names": {"1": 2}}
    exec(cell.injected(stored | {"critic_lr": 5, "schedule": {"7": 0.5}}), {}, seen)
    assert (seen["critic_lr"], seen["schedule"]) == (5, {7: 0.5})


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
