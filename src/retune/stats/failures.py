"""Runs that failed through one of their values. They count against it, so that its survivors do not flatter it."""

import pandas as pd

from retune.notes import Kind, note_on
from retune.results.listing import listed_together
from retune.results.table import TOGETHER, parameters_in
from retune.stats.study import Study

_BY_CHANCE = 0.05  # Fisher's exact test


def count_failures(study: Study) -> None:
    """Add those runs to the study's rows, with the worst score of their environment."""
    if not study.about.failures:
        return
    failures = pd.DataFrame(study.about.failures).fillna("").astype(str)
    if (study.rows["hyperparameter"] == TOGETHER).all():
        failed = _in_a_search(failures, study)
        _count(failed, study)
        study.notes += note_on(Kind.FAILURES_COUNT, [f"{len(failed):,} runs of the search"] if len(failed) else [])
        return
    failed = _as_listed(failures, study)
    culprits, guilty = [], set[int]()
    for (agent, regime, name, value), own in failed.groupby(["agent", "regime", "hyperparameter", "value"]):
        sweep = {"agent": agent, "regime": regime, "hyperparameter": name}
        finished, unfinished = (
            rows[(rows[list(sweep)] == pd.Series(sweep)).all(axis=1)] for rows in (study.rows, failed)
        )
        if _to_blame(value, finished, unfinished):
            culprits.append(f"{name}={value}")
            guilty.update(own["failure"])
    _count(failed[failed["failure"].isin(guilty)].drop(columns="failure"), study)
    study.notes += note_on(Kind.FAILURES_COUNT, culprits)


def _count(failed: pd.DataFrame, study: Study) -> None:
    if failed.empty:
        return
    scores = study.rows.groupby("game")["score"]
    worst = pd.concat([scores.min(), scores.max() - scores.max().abs()], axis=1).min(axis=1)
    study.rows = pd.concat([study.rows, failed.assign(score=failed["game"].map(worst))], ignore_index=True)


def _in_a_search(failures: pd.DataFrame, study: Study) -> pd.DataFrame:
    """A search tries a configuration too seldom to lay blame. So every failure counts, unless it finished there too."""
    names = list(parameters_in(TOGETHER, study.rows["value"].iloc[0]))
    if not set(names) <= set(failures):
        return study.rows.iloc[:0]
    failed = listed_together(failures[["agent", "regime", "game"]], failures[names])
    failed["seed"] = pd.to_numeric(failures["seed"], errors="coerce").fillna(0).astype("int64")
    cell = ["agent", "regime", "game", "value"]
    failed = failed[~pd.MultiIndex.from_frame(failed[cell]).isin(pd.MultiIndex.from_frame(study.rows[cell]))]
    usual = study.rows.drop_duplicates(cell[:3]).drop(columns=["hyperparameter", "value", "seed", "raw"])
    return failed.merge(usual.assign(is_default=False), on=cell[:3])


def _as_listed(failures: pd.DataFrame, study: Study) -> pd.DataFrame:
    """A row of the table for each comparison that a failed run would be in. One that was run again has none."""
    cell = [*study.columns[1:], "hyperparameter", "value"]
    known = study.about.held | failures.iloc[0].to_dict()
    listed = [study.rows.iloc[:0].assign(failure=0)]
    for _, row in study.rows.drop_duplicates(cell).iterrows():
        described = {name: row[name] for name in study.columns[1:] if row[name] != ""}
        wanted = study.about.held | described | parameters_in(row["hyperparameter"], row["value"])
        matching = failures["game"].isin(study.rows["game"].unique())
        for name in wanted.keys() & known.keys() & set(failures):
            matching &= failures[name] == wanted[name]
        own = failures.loc[matching, ["game", "seed"]].rename_axis("failure").reset_index()
        if len(own):
            listed.append(own.assign(**row.drop(["game", "seed", "raw"], errors="ignore")))
    failed = pd.concat(listed[1:] or listed, ignore_index=True)
    unnumbered = study.rows["seed"].max() + 1 + failed.groupby([*cell, "game"]).cumcount()
    failed["seed"] = pd.to_numeric(failed["seed"], errors="coerce").fillna(unnumbered).astype("int64")
    run = [*cell, "game", "seed"]
    return failed[~pd.concat([study.rows[run], failed[run]]).duplicated().to_numpy()[len(study.rows) :]]


def _to_blame(value: str, finished: pd.DataFrame, failed: pd.DataFrame) -> bool:
    """Whether a value fails more often than the others by more than chance, or in all its seeds of an environment."""
    own_failed, own_finished = failed[failed["value"] == value], finished[finished["value"] == value]
    tries = len(own_failed) + len(own_finished)
    from scipy.stats import hypergeom  # takes most of a second to load

    if hypergeom.sf(len(own_failed) - 1, len(failed) + len(finished), len(failed), tries) < _BY_CHANCE:
        return True
    by_game = own_failed["game"].value_counts()
    return bool(((by_game > 1) & ~by_game.index.isin(own_finished["game"])).any())
