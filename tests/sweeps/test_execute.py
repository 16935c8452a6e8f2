"""What the executed copy of a notebook holds."""

from contextlib import nullcontext

import nbformat
import pytest

from retune.sweeps.execute import NotebookError, execute


@pytest.mark.parametrize("fails", [False, True])
def test_an_executed_copy_holds_none_of_the_outputs_that_the_notebook_was_saved_with(fails, tmp_path):
    old = nbformat.v4.new_output("stream", text="an earlier result")
    cells = [nbformat.v4.new_code_cell(code, outputs=[old]) for code in ("print(6 * 7)", f"assert not {fails}", "pass")]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook, executed = tmp_path / "{mine}.ipynb", tmp_path / "{out}.ipynb"  # papermill would fill in the braces
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), notebook)

    with pytest.raises(NotebookError, match="AssertionError") if fails else nullcontext():
        execute(notebook, {}, executed)

    assert '"42\\n"' in executed.read_text()
    assert "an earlier result" not in executed.read_text()
