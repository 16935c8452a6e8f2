"""JupyterLab's comings and goings, as a kernel's history. Nothing here is executed."""

import pytest

from retune.errors import ConfigError
from retune.files import NOTEBOOKS
from retune.identity.history import History
from retune.identity.kernel import Execution
from retune.notebook_code import Code, read_cells
from retune.value.config import ValueConfig

KITS = ValueConfig.parameters()
PARAMETERS, IMPORTS, BUILD, TRAIN, RUN = NOTEBOOK = read_cells((NOTEBOOKS / "train_value_agent.ipynb").read_bytes())[0]
EDITED = TRAIN.replace("agent.learn()", "agent.learn(); agent.learn()")


class Lab:
    """A cell is known by its name if there is one, and otherwise by its text."""

    def __init__(self, with_ids):
        self.executions, self.with_ids, self.deleted = [], with_ids, ()

    def run(self, *cells, name=None, **outcome):
        """The digest that the last cell's run gets."""
        digest = None
        for cell in cells:
            cell_id = (name or cell) if self.with_ids else None
            self.executions.append(Execution(len(self.executions), cell, cell_id, self.deleted, **outcome))
            self.deleted = ()
            if "with Run" in cell:
                self.history = History(self.executions, KITS)
                self.history.settle()
                self.history.refuse_idle_cells(ValueConfig.baseline_codes)
                self.executions[-1].opened_run, digest = True, self.history.code().digest
        return digest


@pytest.fixture(params=[True, False], ids=["with cell ids", "without"])
def lab(request):
    return Lab(request.param)


def in_a_file(*cells):
    return Code.of(cells, [0], KITS).digest


BASELINE = in_a_file(*NOTEBOOK)
LOOKS = [
    "np.mean(run.history.scores)",
    "Run?",
    "!ls",
    "import matplotlib.pyplot as plt",
    "plt.plot(run.history.scores)",
]


@pytest.mark.parametrize("scratch", [*LOOKS, "seed = 1", "%time len(In)"])
def test_a_cell_that_only_looks_or_sets_a_parameter_changes_nothing_wherever_it_runs(lab, scratch):
    assert lab.run(PARAMETERS, IMPORTS, scratch, BUILD, TRAIN, RUN) == BASELINE
    assert lab.run(scratch + "  ", RUN) == BASELINE
    assert in_a_file(PARAMETERS, IMPORTS, scratch, BUILD, TRAIN, RUN) == BASELINE


@pytest.mark.parametrize(
    "scratch",
    [
        "scores = run.history.scores",
        "learner.evaluate(5)",
        "import json",
        "curve = smooth(np.cumsum(run.history.scores))",
        "from retune.results import load\ntable = load('runs')",
        "for episode in run.history.episodes:\n    print(episode)",
    ],
)
def test_work_on_a_finished_run_is_no_part_of_the_next_nor_stored_with_it(lab, scratch):
    lab.run(*NOTEBOOK)
    assert lab.run(scratch, RUN) == lab.run(*NOTEBOOK) == BASELINE
    assert "history" not in lab.history.code().source()


@pytest.mark.parametrize("settled", [False, True])
def test_a_typo_that_only_raised_changes_nothing(lab, settled):
    lab.run(*NOTEBOOK if settled else NOTEBOOK[:4])
    lab.run("trian(1)", failed=True, lines_run=0)
    assert lab.run(RUN) == BASELINE


def test_an_interrupted_run_keeps_its_id(lab):
    assert lab.run(*NOTEBOOK[:4]) is None
    assert lab.run(RUN, failed=True) == lab.run(RUN) == BASELINE


def test_an_edited_cell_keeps_its_place_and_an_edit_that_is_undone_gives_the_baseline(lab):
    lab.run(*NOTEBOOK)
    lab.run(EDITED, name=TRAIN)
    assert lab.run(BUILD, RUN) == in_a_file(PARAMETERS, IMPORTS, BUILD, EDITED, RUN) != BASELINE
    assert lab.run(TRAIN, RUN) == BASELINE
    lab.run(PARAMETERS.replace("seed = 0", "seed = 5"), name=PARAMETERS)
    assert lab.run(RUN) == BASELINE


def test_run_all_gives_a_new_cell_its_place(lab):
    cells = [PARAMETERS, IMPORTS, "ValueAgent.act = print", BUILD, TRAIN, RUN]
    lab.run(*NOTEBOOK)
    assert lab.run(*cells) == lab.run(RUN) == in_a_file(*cells) != BASELINE


def test_a_cell_that_the_run_does_not_use_never_splits_the_baseline_and_may_be_deleted():
    lab = Lab(with_ids=True)
    with pytest.raises(ConfigError, match=r"does not use this.*\n    import json\n    x = 5\nDelete the cell"):
        lab.run(PARAMETERS, IMPORTS, "import json", "Run?", BUILD, "x = 5", TRAIN, RUN)
    lab.deleted = ("import json", "x = 5")
    assert lab.run(RUN) == BASELINE


@pytest.mark.parametrize(
    "scratch",
    ["ValueAgent.act = lambda self: 0", "torch.set_default_dtype(float)", "import my_patches", "handle = hook_all()"],
)
def test_where_the_kit_cannot_tell_it_stops_and_shows_the_cell(lab, scratch):
    lab.run(*NOTEBOOK)
    with pytest.raises(ConfigError, match="Restart the kernel") as raised:
        lab.run(scratch, RUN)
    assert scratch in str(raised.value)


def test_a_stray_definition_a_deleted_patch_and_a_second_wrapping_stop_it():
    stray, deleted, twice = Lab(True), Lab(True), Lab(True)
    stray.run(*NOTEBOOK)
    with pytest.raises(ConfigError, match=r"(?s)no part of the notebook.*agent\.learn\(\); agent"):
        stray.run(EDITED, RUN)
    deleted.run(PARAMETERS, IMPORTS, "ValueAgent.act = print", BUILD, TRAIN, RUN)
    deleted.deleted = ("ValueAgent.act = print",)
    with pytest.raises(ConfigError, match=r"ValueAgent\.act = print"):
        deleted.run(*NOTEBOOK)
    with pytest.raises(ConfigError, match=r"wrap\(make_env\)"):
        twice.run(PARAMETERS, IMPORTS, "make_env = wrap(make_env)", "make_env = wrap(make_env)", BUILD, TRAIN, RUN)


def test_what_was_made_from_an_old_value_or_used_by_an_earlier_run_must_be_made_again(lab):
    parameters, derived = PARAMETERS + "\nweight = 1", "doubled = 2 * weight"
    cells = [
        parameters,
        IMPORTS,
        derived,
        "seen = []",
        BUILD,
        TRAIN.replace("run.record", "seen.append(doubled); run.record"),
        RUN,
    ]
    first = lab.run(*cells)
    with pytest.raises(ConfigError, match="Run all cells"):
        lab.run(RUN)
    assert lab.run(*cells) == first
    with pytest.raises(ConfigError, match="doubled = 2"):
        lab.run("weight = 3", "seen = []", RUN)


def test_a_parameter_that_is_set_after_the_config_was_read_is_never_taken_for_it(lab):
    reading, _, opening = RUN.partition("\n")
    cells = [PARAMETERS + "\nweight = 1", IMPORTS, BUILD, TRAIN.replace("reward, o", "weight * reward, o"), reading]
    assert in_a_file(*cells, "weight = 2", opening) != in_a_file(*cells, opening) == lab.run(*cells, opening)
    with pytest.raises(ConfigError, match=r"(?s)read_config.*Run all cells"):
        lab.run("weight = 2", opening)


def test_parameters_may_be_set_again_and_again_beside_lists_and_timestamps(lab):
    parameters = PARAMETERS + "\nimport time\nstarted = time.time()\nsizes = [8]\nweight = 1\ndoubled = weight * 2"
    cells = [parameters, IMPORTS, BUILD.replace("env)", "env, sizes, doubled)"), TRAIN, "%%time\n" + RUN]
    first = lab.run(*cells)
    for scratch in ("seed = 4", "weight = 2", "weight = 3"):
        assert lab.run(scratch, cells[-1]) == first


def test_the_first_marked_cell_has_the_parameters(lab):
    penalised = TRAIN.replace("action, reward,", "action, reward - penalty,")
    lab.run(PARAMETERS, IMPORTS, "# Parameters of my penalty\npenalty = 0.1", BUILD, penalised, RUN)
    assert lab.history.parameters()[0].source == PARAMETERS
    assert "penalty = 0.1" in lab.history.code().source()


def test_under_papermill_all_that_ran_is_the_notebook():
    papermill, cells = Lab(False), [*NOTEBOOK, "ValueAgent.act = print", RUN]
    assert papermill.run(*cells, interactive=False) == in_a_file(*cells)


def test_a_shell_command_that_failed_stops_the_run(lab):
    lab.run(PARAMETERS, IMPORTS)
    lab.run("!python prepare.py", shell_status=1)
    with pytest.raises(ConfigError, match=r"status 1:\s+!python prepare\.py"):
        lab.run(BUILD, TRAIN, RUN)
