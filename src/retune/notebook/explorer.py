"""Widgets over a results table."""

import html
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import ipywidgets as widgets
import pandas as pd

from retune.errors import DataError, RetuneError
from retune.figures.curves import aggregate_figure, learning_curves
from retune.figures.drawing import Drawing
from retune.figures.fidelity import over_published
from retune.games import ATARI_100K
from retune.results import load, scale_for, summary
from retune.results.table import LONE, TOGETHER, noun_for, ordered
from retune.stats import recommend, thc
from retune.stats.bootstrap import METRICS
from retune.tables.advice import verdict_report
from retune.tables.analyses import thc_report

_CHOICES = ("agent", "regime", "hyperparameter", "game")


@cache
def _published() -> pd.DataFrame:
    return load("published")


class Explorer:
    """Show `box`. Each menu offers only what the menus before it leave."""

    def __init__(self, source: str = "published") -> None:
        wide = {"style": {"description_width": "10em"}}
        sources = ["published", "bundled"]
        if Path("runs").is_dir():
            sources.append("runs")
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
                self._scale = scale_for(self.table)  # of the whole table, so that it does not shift with the menus
                self._summary = summary(self.table, self._scale)
                self._verdicts = cache(self._advise)
            shown.append(_text(self._summary))
            for part in self._parts(*self._narrow()):
                shown.append(
                    _text(part) if isinstance(part, str) else widgets.Image(value=part._repr_png_(), layout=_FIT)
                )
        except RetuneError as error:
            shown.append(_text(str(error)))
            if self.table.empty:
                for menu in self.menus.values():
                    menu.options = []
        finally:
            self._busy = False
        for old in self.view.children:
            old.close()
        self.view.children = shown

    def _advise(self, agent: str, regime: str) -> pd.DataFrame:
        """On all of an agent's runs, since a verdict depends on the other hyper-parameters."""
        runs = self.table[(self.table["agent"] == agent) & (self.table["regime"] == regime)]
        return recommend(runs, reference=self._scale).verdicts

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
        yield learning_curves(sweep, games=[game], title=f"In one {noun_for(sweep)}")
        try:
            yield from self._over_games(sweep)
        except DataError as error:  # the one game may still have a published counterpart
            yield str(error)
        comparable = sweep["agent"].iloc[0] in ("der", "drq_eps") and sweep["regime"].iloc[0] in ("100k", "40M")
        if self.source.value != "published" and comparable and game in ATARI_100K and sweep["step"].notna().all():
            yield over_published(sweep[sweep["game"] == game], _published())

    def _over_games(self, sweep: pd.DataFrame) -> Iterator[Drawing | str]:
        title = f"Over all {noun_for(sweep)}s"
        yield aggregate_figure(sweep, metric=self.metric.value, reference=self._scale, title=title)
        agent, regime, name = sweep[["agent", "regime", "hyperparameter"]].iloc[0]
        if name == LONE[0]:
            return
        verdicts = self._verdicts(agent, regime)
        if len(own := verdicts if name == TOGETHER else verdicts[verdicts["hyperparameter"] == name]):
            yield str(verdict_report(own))
        yield str(thc_report(thc(sweep, reference=self._scale)))


_FIT = {"max_width": "100%", "align_self": "flex-start"}


def _text(text: str) -> widgets.HTML:
    return widgets.HTML(
        f'<pre class="tex2jax_ignore mathjax_ignore" style="line-height: 1.3">{html.escape(text)}</pre>'
    )
