"""A finished figure: its picture, its caption and its numbers, on a screen and in files."""

import io
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from retune.figures.style import styled
from retune.files import FIGURE_ENDINGS, atomic, write_text
from retune.results.model import About
from retune.tables.formats import write_table

_MARGIN = 0.1  # inches, on a screen


@dataclass(repr=False)
class Drawing:
    """`figure` is the print form, without the title and the caption. A screen shows both around it."""

    figure: Figure
    numbers: pd.DataFrame
    title: str = ""
    caption: str = ""

    @styled()
    def save(self, folder: str | Path, name: str) -> "Drawing":
        """NAME.png and NAME.pdf to look at, NAME.csv, and for a paper NAME-print.pdf and NAME-caption.txt."""
        png, pdf, numbers, printed, caption = (Path(folder, name + ending) for ending in FIGURE_ENDINGS)
        with atomic(printed) as scratch:
            self.figure.savefig(scratch, dpi=300, bbox_inches=self.figure.bbox_inches.frozen())
        for path in (png, pdf):
            with atomic(path) as scratch:
                self._framed(scratch, dpi=200)
        write_table(self.numbers, numbers)
        write_text(caption, " ".join(filter(None, [_sentence(self.title), self.caption])) + "\n")
        return self

    @styled()
    def _repr_png_(self) -> bytes:
        self._framed(picture := io.BytesIO(), dpi=120, format="png")
        return picture.getvalue()

    def _framed(self, target: Path | IO[bytes], **options: Any) -> None:
        figure, size = self.figure, mpl.rcParams["font.size"]
        letters = int(figure.get_figwidth() * 72 / (0.56 * size))
        heading, below = textwrap.fill(self.title, int(letters / 1.45)), textwrap.fill(self.caption, letters)
        figure.draw_without_rendering()  # settles the layout, which the wider frame must not move
        layout, gap = figure.get_layout_engine(), 0.06 / figure.get_figheight()
        figure.set_layout_engine("none")
        for legend in figure.legends:
            legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        texts = [
            figure.text(0.5, 1 + gap, heading, ha="center", va="bottom", size=1.25 * size, weight="bold"),
            figure.text(0.005, -gap, below, va="top", alpha=0.75),
        ]
        extents = [text.get_window_extent().transformed(figure.dpi_scale_trans.inverted()) for text in texts]
        try:
            figure.savefig(target, bbox_inches=Bbox.union([figure.bbox_inches, *extents]).padded(_MARGIN), **options)
        finally:
            for text in texts:
                text.remove()
            for legend in figure.legends:
                legend.set_bbox_to_anchor(None)
            figure.set_layout_engine(layout)

    def __repr__(self) -> str:
        return f"<{self.title or 'A figure'}>"


def _sentence(text: str) -> str:
    return text if not text or text.endswith((".", "?")) else f"{text}."


def finish(figure: Figure, numbers: pd.DataFrame, title: str | None, about: About | None, *facts: str) -> Drawing:
    """The caption says whose runs they are, then the figure's own facts, then the notes that came with the results."""
    sentences = [f"From {about.source}.", *facts, *dict.fromkeys(about.notes)] if about else facts
    return Drawing(figure, numbers, title or "", " ".join(map(_sentence, filter(None, sentences))))
