"""An analysis as something to read: in a terminal, in a notebook, and as Markdown or LaTeX."""

import html
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from retune.files import TABLE_ENDINGS, write_text
from retune.results.writing import as_latex, as_markdown, as_plain


@dataclass(repr=False)
class Reading:
    """A heading, a table of text, and the words that go with it."""

    heading: str
    table: pd.DataFrame
    below: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)  # sentences to act on

    def __repr__(self) -> str:
        table, notes = self.table, {}
        if "note" in table:  # long, and often the same, so they go below
            notes = {note: f"[{number}]" for number, note in enumerate(filter(None, table["note"].unique()), 1)}
            table = table.assign(note=table["note"].map(notes).fillna("")) if notes else table.drop(columns="note")
        answers = "\n".join(
            textwrap.fill(text, 110, subsequent_indent="    ", break_on_hyphens=False) for text in self.answers
        )
        marks = "\n".join(textwrap.fill(f"{mark} {note}", 110) for note, mark in notes.items())
        below = "\n".join(textwrap.fill(text, 110) for text in self.below)
        return "\n\n".join(filter(None, [self.heading, as_plain(table) if len(table) else "", marks, answers, below]))

    def _repr_html_(self) -> str:
        """MathJax is told to pass it by, so that a `$` in a user's name stays a dollar sign."""
        words = "".join(f"<p>{html.escape(text)}</p>" for text in (*self.answers, *self.below))
        table = self._for_print().to_html(index=False, border=0) if len(self.table) else ""
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(self.heading)}</b>{table}{words}</div>'

    def save(self, folder: str | Path, name: str) -> Self:
        """Write the table as NAME.md, and for the booktabs package as NAME.tex."""
        for ending, text in zip(TABLE_ENDINGS, (self.markdown(), self.latex()), strict=True):
            write_text(Path(folder, name + ending), text + "\n")
        return self

    def markdown(self) -> str:
        return as_markdown(self._for_print())

    def latex(self) -> str:
        return as_latex(self._for_print())

    def _for_print(self) -> pd.DataFrame:
        return self.table.loc[:, (self.table != "").any()] if len(self.table) else self.table


def show(frame: pd.DataFrame, form: str, *columns: str) -> list[str]:
    return [
        "-" if any(map(pd.isna, row)) else form.format(*row) for row in frame[list(columns)].itertuples(index=False)
    ]


def interval(frame: pd.DataFrame, *columns: str, form: str = "{:z.3f}") -> list[str]:
    """An estimate, with its interval where it has one."""
    estimates, ends = show(frame, form, columns[0]), show(frame, f" ({form} to {form})", *columns[1:])
    return [estimate + end * (end != "-") for estimate, end in zip(estimates, ends, strict=True)]


def say(*sentences: str) -> None:
    """Print a paragraph, in lines that fit a notebook."""
    print(textwrap.fill(" ".join(filter(None, sentences)), 110, break_on_hyphens=False))
