"""`make notebooks`: run the tour and the analysis notebooks, and keep their outputs and what the manual shows.

Name some notebooks, such as `consistency/thc`, to refresh only those.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat

from retune.files import KIT, NOTEBOOKS
from retune.sweeps.execute import execute

WITH_OUTPUTS = sorted(
    {"tour", "your_results", "compare"}
    | {
        f"{path.parent.name}/{path.stem}"
        for paper in ("consistency", "heads")
        for path in NOTEBOOKS.glob(f"{paper}/*.ipynb")
    }
    - {"heads/watch"}  # a widget, which needs a kernel
)
PICTURES = {
    "thc": "figure-1",
    "curves": "figure-3",
    "fidelity": "fidelity",
    "fidelity-longer": "fidelity-longer",
    "scores": "heads-figure-3",
    "head-counts": "heads-figure-4",
}


def refresh(path: Path) -> None:
    """Only the outputs change: papermill's parameters, times and paths stay out."""
    notebook = nbformat.read(path, 4)
    executed = {cell.id: cell for cell in execute(path, {}, Path("executed.ipynb")).cells}
    for number, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        cell.execution_count, cell.outputs = number, []
        for output in executed[cell.id].outputs:
            if "name" in output and cell.outputs and cell.outputs[-1].get("name") == output.name:
                cell.outputs[-1].text += output.text
            else:
                cell.outputs.append(output)
            if "execution_count" in output:
                output.execution_count = number
    nbformat.write(notebook, path)


def fill_in(page: Path) -> None:
    """Replace the table after each `<!-- NAME.md -->` by the one that a notebook has just saved."""

    def table(found: re.Match[str]) -> str:
        saved = Path("figures", found[2])
        return found[1] + saved.read_text("utf-8") if saved.exists() else found[0]

    page.write_text(re.sub(r"(<!-- (\S+\.md) -->\n\n)(?:\|.*\n)*", table, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    if published := os.environ.get("RETUNE_PUBLISHED_DIR"):
        os.environ["RETUNE_PUBLISHED_DIR"] = str(Path(published).expanduser().resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that no run of the developer's own gets into a picture
        for name in sys.argv[1:] or WITH_OUTPUTS:
            print(name, flush=True)
            refresh(NOTEBOOKS / f"{name}.ipynb")
        for made, kept in PICTURES.items():
            if (picture := Path("figures", f"{made}.png")).exists():
                shutil.copyfile(picture, KIT / "docs" / "images" / f"{kept}.png")
        for page in (KIT / "docs").glob("*.md"):
            fill_in(page)
