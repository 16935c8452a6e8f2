"""Every figure, in one style. Each function returns a `Drawing`: the picture, its caption and its numbers."""

from retune.fronts import front

__getattr__, __dir__ = front(
    {
        "figures.architecture": "architecture_figure",
        "figures.attention_maps": "attention_figure board_picture export_film overlay pictures",
        "figures.comparison": "colours finish_comparison in_our_style",
        "figures.curves": "aggregate_figure learning_curves",
        "figures.drawing": "Drawing",
        "figures.effects": "effect_curves",
        "figures.fidelity": "over_published percentile_figure",
        "figures.gains": "gain_bars",
        "figures.heads": "head_counts_figure scores_figure",
        "figures.sensitivity": "sensitivity_plane",
        "figures.style": "page styled",
        "figures.thc": "thc_bars",
    }
)
