"""Several sources as one."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.games import atari_name, stated_stickiness
from retune.notes import Kind, Note
from retune.results.cells import labels
from retune.results.infer.names import declared, parameter_name
from retune.results.model import ORIGIN, UNNAMED, About, Results, bare
from retune.results.table import OPTIONAL_MARKS, arranged, further_columns, last_rows, with_plain_text
from retune.spelling import agent_name, label

MARK = " (default)"
_RUN = ["agent", "regime", "hyperparameter", "value", "game", "seed", "score_kind"]


def pooled(parts: list[Results]) -> Results:
    """A user's files as one set of runs, since each may hold a single value of what is compared."""
    if len(parts) == 1:
        return parts[0]
    spellings: dict[str, str] = {}  # `params.lr` in one file is `lr` in another
    for name in sorted((name for part in parts for name in part.parameters), key=declared, reverse=True):
        spellings.setdefault(parameter_name(name), name)
    parameters = [part.parameters.rename(columns=lambda name: spellings[parameter_name(name)]) for part in parts]
    offsets = np.cumsum([0] + [len(part.runs) for part in parts[:-1]])
    scores = [part.scores.assign(run=part.scores["run"] + offset) for part, offset in zip(parts, offsets, strict=True)]
    about = About(
        some(dict.fromkeys(part.about.source for part in parts), 3),
        list(dict.fromkeys(line for part in parts for line in part.about.reading)),
        [note for part in parts for note in part.about.notes],
    )
    runs = pd.concat([part.runs for part in parts], ignore_index=True)
    return Results(
        runs, pd.concat(parameters, ignore_index=True).fillna(""), pd.concat(scores, ignore_index=True), about
    )


def respelt(results: Results) -> Results:
    """With one spelling for each name and value, in all the files."""
    runs, parameters = results.runs.copy(), results.parameters.copy()
    stickiness = labels(runs["game"], lambda game: label(stated_stickiness(game))).astype(object)
    if {"0", "0.25"} <= set(stickiness):  # ALE/Pong-v5 beside PongNoFrameskip-v4
        parameters["config/sticky_actions"] = stickiness
    spellings = {"agent": agent_name, "regime": _regime, "game": lambda game: atari_name(game) or game, "seed": label}
    for name, spell in spellings.items():
        runs[name] = labels(runs[name], spell).astype(object)
    unnamed = runs["agent"] == UNNAMED
    if unnamed.any() and not unnamed.all():  # beside named agents, a source's runs are called after it
        runs.loc[unnamed, "agent"] = labels(runs.loc[unnamed, "path"], lambda path: re.split("[./]", path)[0]).astype(
            object
        )
    if "value" in runs:
        runs["value"] = labels(runs["value"], _value).astype(object)
    for name in parameters:
        parameters[name] = labels(parameters[name], label if "value" in runs else _value).astype(object)
    return replace(results, runs=runs, parameters=parameters)


def _regime(text: str) -> str:
    return {"100k": "100k", "40m": "40M"}.get(text.casefold(), text)


def _value(text: str) -> str:
    """Keeps the mark of a default. pandas and trackers write None as an empty cell."""
    if text.casefold().endswith("(default)"):
        return _value(text[: -len("(default)")]) + MARK
    return label(text) or "none"


def joined(tables: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """tables: each with a word for its source.

    An agent keeps its name unless that would mix it up with other people's runs, or with other runs that have the same
    seeds. It then becomes, for example, `der (published)`.
    """
    if not tables:
        raise DataError("Name a source.")
    if len(tables) == 1:
        return tables[0][1]
    further = list(dict.fromkeys(name for _, table in tables for name in further_columns(table)))
    absent: dict[str, object] = {name: ORIGIN.get(name, "") for name in further}
    absent |= {name: False for _, table in tables for name in OPTIONAL_MARKS if name in table}
    key, parts, notes = _RUN + further, list[pd.DataFrame](), []
    for word, source in tables:
        table = with_plain_text(bare(source)).assign(
            **{name: entry for name, entry in absent.items() if name not in source}
        )
        if parts:
            earlier = last_rows(pd.concat(parts, ignore_index=True))
            copies = last_rows(table).merge(earlier[[*key, "iteration", "score"]])[key]
            if word in ("published", "bundled"):
                clashing = set(earlier["agent"]) & set(table["agent"].unique())
            else:
                if len(copies):
                    notes.append(Note(Kind.REPEATED_SOURCE, [word]))
                    table = table[~pd.MultiIndex.from_frame(table[key]).isin(pd.MultiIndex.from_frame(copies))]
                clashing = set(table[key].drop_duplicates().merge(earlier[key])["agent"])
            table = table.assign(agent=table["agent"].replace({agent: f"{agent} ({word})" for agent in clashing}))
        parts.append(table)
    abouts = [(word, About.of(table)) for word, table in tables]
    about = About(
        " and ".join(one.source for _, one in abouts),
        [f"{word}: {line}" for word, one in abouts for line in one.reading],
        [note for _, one in abouts for note in one.notes] + notes,
        from_users_files=any(one.from_users_files for _, one in abouts),
        failed=pd.DataFrame([run for _, one in abouts for run in one.failures]).to_json(orient="records"),
    )
    return arranged(pd.concat(parts), about)
