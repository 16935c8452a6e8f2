"""An analysis as something to read: in a terminal, in a notebook, and as Markdown or LaTeX."""

import html
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from retune.files import TABLE_ENDINGS, write_text
from retune.tables.formats import as_latex, as_markdown, as_plain


@dataclass(repr=False)
class Report:
    """A heading, a table of text, and the words that go with it."""

    heading: str
    table: pd.DataFrame
    below: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)  # sentences to act on
    leads: bool = False  # whether those come before the table
    in_print: dict[str, list[str]] = field(default_factory=dict)  # columns that stand for them in Markdown and LaTeX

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
        body = [as_plain(table) if len(table) else "", marks]
        parts = [answers, *body] if self.leads else [*body, answers]
        return "\n\n".join(filter(None, [self.heading, *parts, below]))

    def _repr_html_(self) -> str:
        """MathJax is told to pass it by, so that a `$` in a user's name stays a dollar sign."""
        answers, below = ("".join(f"<p>{html.escape(text)}</p>" for text in own) for own in (self.answers, self.below))
        table = _without_empty_columns(self.table).to_html(index=False, border=0) if len(self.table) else ""
        body = answers + table if self.leads else table + answers
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(self.heading)}</b>{body}{below}</div>'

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
        return _without_empty_columns(self.table.assign(**self.in_print))


def _without_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any()] if len(table) else table


def say(*sentences: str) -> None:
    """Print a paragraph, in lines that fit a notebook."""
    print(textwrap.fill(" ".join(filter(None, sentences)), 110, break_on_hyphens=False))
