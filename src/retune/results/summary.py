"""A few lines on how a source was read, which every command and notebook shows first."""

import textwrap

import pandas as pd

from retune.errors import some
from retune.results.model import UNNAMED, About
from retune.results.normalise import Reference, scale_for
from retune.results.table import (
    LONE,
    TOGETHER,
    final_scores,
    first_and_last,
    further_columns,
    lower_is_better,
    noun_for,
    ordered,
    parameters_in,
)

_SHOWN_SCALES = 6


def summary(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> str:
    table = first_and_last(table)
    finals = final_scores(table)
    about = About.of(finals)
    lines = [
        ("Score", _score(finals)),
        ("Read as", "; ".join(about.reading)),
        ("Settings", _settings(finals)),
        ("Parameters", _parameters(finals)),
        ("Scale", _scale(table, reference, normalise)),
        ("Runs", _runs(finals, about)),
        *(("Note", note) for note in dict.fromkeys(about.notes)),
    ]
    whole_words = {"subsequent_indent": " " * 14, "break_on_hyphens": False, "break_long_words": False}
    wrapped = [textwrap.fill(text, 110, initial_indent=f"  {name:12}", **whole_words) for name, text in lines if text]  # type: ignore[arg-type]
    return "\n".join([f"From {about.source}:", *wrapped])


def _score(finals: pd.DataFrame) -> str:
    kinds = " and ".join(sorted(finals["score_kind"].unique()))
    direction = "lower is better" if lower_is_better(finals) else "higher is better"
    return direction if kinds == "unstated" else f"{kinds} returns, {direction}"


def _settings(finals: pd.DataFrame) -> str:
    settings = []
    for column in ("agent", "regime", "game"):
        if (names := ordered(finals[column].unique())) != [UNNAMED]:
            settings.append(f"{noun_for(finals, column)}{'s' if len(names) > 1 else ''} {some(names, 6)}")
    return "; ".join(settings) or "one"


def _parameters(finals: pd.DataFrame) -> str:
    values = finals[finals["hyperparameter"] != LONE[0]].groupby("hyperparameter")["value"].nunique()
    swept = some([f"{name} ({count})" for name, count in values.items()], 8) or "none"
    if TOGETHER in values:
        names = parameters_in(TOGETHER, finals.loc[finals["hyperparameter"] == TOGETHER, "value"].iloc[0])
        swept += f" of {some(names, 12)}"
    others = [name for name in further_columns(finals) if name not in values]
    return f"{swept}; also {some(others)}" if others else swept


def _scale(table: pd.DataFrame, reference: Reference, normalise: str) -> str:
    scale = scale_for(table, reference, normalise)
    said = [scale.note]
    if own := [game for game, way in scale.ways.items() if way == "best"]:
        pairs = [f"{scale.ends[game][0]:z,.4g} and {scale.ends[game][1]:z,.4g} in {game}" for game in own]
        said.append(f"So 0 and 1 are {some(pairs, _SHOWN_SCALES)}.")
    if "human" in scale.ways.values() and About.of(table).from_users_files:
        said.append("If these games only share Atari's names, as MinAtar's do, set the option `normalise` to best.")
    return " ".join(said)


def _runs(finals: pd.DataFrame, about: About) -> str:
    seeds = finals.groupby(["agent", "regime", "game", "hyperparameter", "value", *further_columns(finals)]).size()
    said = ["{:,} of {:,} kept".format(*about.runs) if about.runs else f"{len(finals):,}"]
    said.append(f"{_span(seeds)} for each value and setting")
    if len(steps := finals["step"].dropna()):
        said.append(f"ending at step {_span(steps)}")
    return ", ".join(said)


def _span(numbers: pd.Series) -> str:
    return f"{numbers.min():,}" if numbers.min() == numbers.max() else f"{numbers.min():,} to {numbers.max():,}"
