"""A few lines on how a source was read, which every command and notebook shows first."""

import textwrap

import pandas as pd

from retune.errors import some
from retune.results.normalise import ATARI_SCALE, Reference, scale_for
from retune.results.table import LONE, UNNAMED, final_scores, further_columns, lower_is_better, ordered


def summary(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> str:
    finals = final_scores(table)
    scale, kinds = scale_for(finals, reference, normalise).note, " and ".join(sorted(finals["score_kind"].unique()))
    if ATARI_SCALE in scale and any("score from" in line for line in table.attrs.get("reading", [])):
        scale += " If these games only share Atari's names, as MinAtar's do, set the option `normalise` to range."
    entries = {name: ordered(finals[name].unique()) for name in ("agent", "regime", "game")}
    settings = [
        f"{name}{'s' * (len(names) > 1)} {some(names, 6)}" for name, names in entries.items() if names != [UNNAMED]
    ]
    values = finals[finals["hyperparameter"] != LONE[0]].groupby("hyperparameter")["value"].nunique()
    others = [name for name in further_columns(finals) if name not in values]
    seeds = finals.groupby(["agent", "regime", "game", "hyperparameter", "value", *further_columns(finals)]).size()
    steps = finals["step"].dropna()
    kept, of = table.attrs.get("runs", [len(finals), None])
    lines = {
        "Score": f"{kinds} returns, {'lower' if lower_is_better(finals) else 'higher'} is better".replace(
            "unstated returns, ", ""
        ),
        "Read as": "; ".join(table.attrs.get("reading", [])),
        "Settings": "; ".join(settings) or "one",
        "Parameters": "; ".join(
            [
                some((f"{name} ({count})" for name, count in values.items()), 8) or "none",
                *[f"also {some(others)}"] * bool(others),
            ]
        ),
        "Scale": scale,
        "Runs": f"{kept:,}{f' of {of:,} kept' if of else ''}, {_span(seeds)} for each value and setting"
        + (f", ending at step {_span(steps)}" if len(steps) else ""),
    }
    shown = [(name, text) for name, text in lines.items() if text] + [
        ("Note", note) for note in dict.fromkeys(finals.attrs.get("notes", []))
    ]
    wrapped = (
        textwrap.fill(
            text,
            110,
            initial_indent=f"  {name:12}",
            subsequent_indent=" " * 14,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for name, text in shown
    )
    return "\n".join([f"From {table.attrs.get('source', 'your results')}:", *wrapped])


def _span(numbers: pd.Series) -> str:
    return f"{numbers.min():,}" + f" to {numbers.max():,}" * bool(numbers.min() != numbers.max())
