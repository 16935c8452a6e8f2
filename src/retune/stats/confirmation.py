"""Whether advice held in the test that `advise --next` set for it."""

from typing import Any

import pandas as pd

from retune.results.configurations import parameters_of
from retune.spelling import label
from retune.stats.study import Study
from retune.stats.verdicts import contrast


def confirmations(study: Study, min_gain: float) -> list[dict[str, Any]]:
    """Each test that these runs hold. A seed counts once, with its mean over the environments."""
    if not study.about.confirmations:
        return []
    rows, found = study.rows.reset_index(drop=True), []
    parameters = parameters_of(rows, study.columns[3:], study.about.held)
    for test in study.about.confirmations:
        own = rows["seed"].isin(test["seeds"]) & (rows["agent"] == test["agent"]) & (rows["regime"] == test["regime"])
        if not own.any():
            continue
        sides = [rows[own & _having(parameters, test[side])] for side in ("advised", "against")]
        advised, against = (side.groupby(["game", "seed"])["score"].mean() for side in sides)
        differences = (advised - against).unstack("game").dropna().mean(axis=1) if len(advised) else pd.Series()
        gain = contrast([differences] if len(differences) else [], [1])
        if len(differences) < len(test["seeds"]):
            outcome = "unfinished"
        elif gain.low > 0:
            outcome = "confirmed"
        elif gain.high < min_gain:
            outcome = "refuted"
        else:
            outcome = "undecided"
        found.append(test | {"outcome": outcome, "gain": gain.mean, "low": gain.low, "high": gain.high})
    return found


def _having(parameters: pd.DataFrame, values: dict[str, Any]) -> pd.Series:
    wanted = pd.Series({name: label(value) for name, value in values.items() if name in parameters})
    return (parameters[wanted.index] == wanted).all(axis=1)
