"""What changing a default once gains, beside what retuning gains."""

import pandas as pd
from matplotlib.patches import Patch

from retune.errors import DataError
from retune.figures.drawing import Drawing, finish
from retune.figures.style import looks, page, setting_names, shared_legend, styled
from retune.results.model import About
from retune.spelling import readable
from retune.tables.labels import span, telling_columns

_GAINS = ["gain_once", "gain_retune"]


@styled()
def gain_bars(advice: pd.DataFrame, title: str | None = "What tuning gains") -> Drawing:
    """From the result of `advise`: a panel for each agent and regime, with two bars for each hyper-parameter."""
    rows = advice.dropna(subset=_GAINS, how="all")
    if rows.empty:
        raise DataError("These runs give no gains to draw. That takes two values and two seeds.")
    noun, scale = (About.of(advice).asked[name] for name in ("noun", "scale"))
    panels, look = rows.groupby(setting_names(rows[telling_columns(rows)]), observed=True), looks(_GAINS)
    names = list(rows[_GAINS].sum(axis=1).groupby(rows["hyperparameter"]).mean().sort_values().index)
    figure = page(0.7 + 0.19 * max(len(names), 3), column=panels.ngroups == 1)
    grid = figure.subplots(1, panels.ngroups, sharex=True, sharey=True, squeeze=False)[0]
    for axes, (setting, own) in zip(grid, panels, strict=True):
        for gain, offset in zip(_GAINS, (0.2, -0.2), strict=True):
            y = own["hyperparameter"].map(names.index) + offset
            axes.barh(y, own[gain], 0.4, color=look[gain]["color"], linewidth=0)
            axes.hlines(y, own[f"{gain}_low"], own[f"{gain}_high"], color="black", linewidth=0.7)
        axes.set_yticks(range(len(names)), map(readable, names))
        axes.grid(axis="y", visible=False)
        axes.set(title=setting, xlabel=f"Gain in {scale}", ylim=(-0.6, len(names) - 0.4))
    once = "Change the default once" if (rows["default"] != "").all() else "The best value for all"
    labels = once, f"Then retune in each {noun}"
    shared_legend(
        figure, [Patch(color=look[gain]["color"], label=text) for gain, text in zip(_GAINS, labels, strict=True)]
    )
    facts = (
        f"Means over {span(rows['settings'], noun)}, with {span(rows['seeds'], 'seed')} and 95% "
        "intervals. Values are chosen on some seeds and scored on another"
    )
    baseline = "" if (rows["default"] != "").all() else "With no default, the first gain is over the second-best value"
    if (rows["range"] != "").all():
        facts = f"Means over {span(rows['settings'], noun)} with 95% intervals, from a Gaussian process of a search"
        baseline = baseline.replace("the second-best value", "a value drawn from the range")
    return finish(figure, rows, title, About.of(advice), facts, baseline)
