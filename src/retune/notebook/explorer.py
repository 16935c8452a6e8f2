"""Widgets over a results table."""

import html
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import ipywidgets as widgets
import pandas as pd

from retune.errors import RetuneError
from retune.figures.curves import aggregate_figure, learning_curves
from retune.figures.drawing import Drawing
from retune.figures.fidelity import over_published
from retune.games import ATARI_100K
from retune.results import final_scores, load, summary
from retune.results.normalise import scale_for
from retune.results.table import LONE, ordered
from retune.stats import advise, thc
from retune.stats.bootstrap import METRICS
from retune.stats.text import advice_reading, thc_reading

_CHOICES = ("agent", "regime", "hyperparameter", "game")


@cache
def _published() -> pd.DataFrame:
    return load("published")


class Explorer:
    """Show `box`. Each menu offers only what the menus before it leave."""

    def __init__(self, source: str = "published") -> None:
        wide = {"style": {"description_width": "10em"}}
        sources = ["published", "bundled", *["runs"] * Path("runs").is_dir()]
        self.source = widgets.Combobox(source, options=sources, description="source", continuous_update=False, **wide)
        self.menus = {name: widgets.Dropdown(description=name, **wide) for name in _CHOICES}
        self.metric = widgets.Dropdown(options=list(METRICS), description="metric", **wide)
        self.view, self.reload = widgets.VBox(), widgets.Button(description="Read again", tooltip="Look for new runs")
        self.reload.on_click(lambda _: self._refresh(reload=True))
        controls = [self.source, *self.menus.values(), self.metric]
        self.box = widgets.VBox([widgets.HBox([*controls, self.reload], layout={"flex_flow": "row wrap"}), self.view])
        self.table, self._busy = pd.DataFrame(), False
        for control in controls:
            control.observe(lambda change: self._refresh(reload=change["owner"] is self.source), "value")
        self._refresh(reload=True)

    def _refresh(self, *, reload: bool) -> None:
        if self._busy:  # narrowing the menus changes them too
            return
        self._busy, shown = True, []
        try:
            if reload or self.table.empty:
                self.table = pd.DataFrame()
                self.table = _published() if self.source.value == "published" else load(self.source.value)
                self._reference = scale_for(final_scores(self.table)).ends if self._foreign() else None
                self._summary = summary(self.table)
            shown.append(_text(self._summary))
            for part in self._parts(*self._narrow()):
                shown.append(
                    _text(part) if isinstance(part, str) else widgets.Image(value=part._repr_png_(), layout=_FIT)
                )
        except RetuneError as error:
            shown.append(_text(str(error)))
            for menu in self.menus.values() if self.table.empty else ():
                menu.options = []
        finally:
            self._busy = False
        for old in self.view.children:
            old.close()
        self.view.children = shown

    def _foreign(self) -> bool:
        """Whether the scale may depend on the whole table, and must not shift with the selection."""
        return not set(self.table["game"].unique()) <= set(ATARI_100K)

    def _narrow(self) -> tuple[pd.DataFrame, str]:
        """The chosen sweep in all of its games, and the chosen game."""
        rows = self.table
        for name, menu in self.menus.items():
            chosen, options = menu.value, ordered(rows[name].unique())
            menu.options = options
            menu.value = chosen if chosen in options else options[0]
            rows = rows if name == "game" else rows[rows[name] == menu.value]
        return rows, self.menus["game"].value

    def _parts(self, sweep: pd.DataFrame, game: str) -> Iterator[Drawing | str]:
        yield learning_curves(sweep, games=[game], title="In one game")
        yield aggregate_figure(sweep, metric=self.metric.value, reference=self._reference, title="Over all games")
        if sweep["hyperparameter"].iloc[0] != LONE[0]:
            yield str(advice_reading(advise(sweep, reference=self._reference)))
            yield str(thc_reading(thc(sweep, reference=self._reference)))
        comparable = sweep["agent"].iloc[0] in ("der", "drq_eps") and sweep["regime"].iloc[0] in ("100k", "40M")
        if self.source.value != "published" and comparable and game in ATARI_100K and sweep["step"].notna().all():
            yield over_published(sweep[sweep["game"] == game], _published())


_FIT = {"max_width": "100%", "align_self": "flex-start"}


def _text(text: str) -> widgets.HTML:
    return widgets.HTML(
        f'<pre class="tex2jax_ignore mathjax_ignore" style="line-height: 1.3">{html.escape(text)}</pre>'
    )
