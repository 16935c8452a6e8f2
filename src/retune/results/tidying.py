"""From gathered runs, in either shape, to the results table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.results.alignment import align
from retune.results.comparisons import lengthen
from retune.results.completion import complete, fragile, left_out
from retune.results.gathered import THEIRS, Gathered, setting_columns
from retune.results.names import RUN_LENGTHS, parameter_name
from retune.results.options import AmbiguousError, Options
from retune.results.parameters import follows, groups, hyperparameters
from retune.results.table import COLUMNS, DIRECTION, MARKS, ORIGIN, UNNAMED, arrange

_MARK = " (default)"


def tidy(sources: Sequence[Gathered], options: Options) -> pd.DataFrame:
    """Sources of one shape, together: each may hold a single value of what is compared."""
    runs, points = _together(sources)
    notes, exported = [note for source in sources for note in source.notes], all(s.exported for s in sources)
    if options.scores:
        runs = runs[runs["score_kind"] == options.scores]
        if runs.empty:
            raise DataError(f"These results have no {options.scores} returns.")
        points = points[points["run"].isin(runs.index)]
    long, own = (
        "hyperparameter" in runs,
        runs.filter(regex=f"^{THEIRS}").rename(columns=lambda n: n.removeprefix(THEIRS)),
    )
    runs = runs.drop(columns=[THEIRS + name for name in own])
    own = own.fillna("" if long else "none")
    if len(sources) > 1:
        _name_agents_after_files(runs, own, sources)

    lengths = [name for name in own if parameter_name(name) in RUN_LENGTHS]
    swept_length = runs["value"].where(runs["hyperparameter"].isin(RUN_LENGTHS), "") if long else ""
    peers = groups(
        runs.assign(length=groups(own, lengths), swept=swept_length),
        ["agent", "regime", "game", "score_kind", "length", "swept"],
    )
    reasons, points = _kept(runs, points, peers, exported)
    kept = reasons == ""
    if not kept.any():
        raise DataError(left_out(_names(runs, own.iloc[:, :0]), reasons)[0])

    chosen = (
        list(own)
        if exported or options.parameters is not None
        else _find_parameters(runs[kept], own[kept], sources[0].seed_column)
    )
    measured = [name for name in own if name not in chosen and own.loc[kept, name].nunique() > 1]
    parameters, defaults = _without_marks(runs, _renamed(own[chosen]))
    notes += left_out(_names(runs, parameters), reasons)
    compared = runs.pivot(columns="hyperparameter", values="value") if long and not kept.all() else parameters
    warnings = fragile(
        compared.assign(agent=runs["agent"]), ~kept & ~reasons.isin(["running", "waiting", "scheduled", "pending"])
    )
    runs, parameters = runs[kept], parameters[kept]
    runs = runs.assign(seed=_seeds(runs, parameters, measured, sources[0].seed_column))

    if not exported:
        points = align(points, peers, notes, logged=any(source.points.attrs.get("logged") for source in sources))
    else:
        steps = points["step"] if "step" in points else pd.Series(np.nan, points.index)
        points = points.astype({"iteration": int}).assign(step=steps.astype("Int64" if steps.isna().any() else int))
    described = runs[[*setting_columns(runs), "seed", "is_default", *[DIRECTION] * bool(runs[DIRECTION].any())]]
    varying = [name for name in sorted(parameters) if exported or name in ORIGIN or parameters[name].nunique() > 1]
    listed = described.join(parameters[varying]) if long else lengthen(described, parameters[varying], defaults, notes)
    table = points.drop(columns="time", errors="ignore").join(listed, on="run", how="inner").drop(columns="run")
    passed_over = sorted({*measured, *(name for source in sources for name in source.passed_over)})
    reading = [f"{source.source}: {source.reading}" if len(sources) > 1 else source.reading for source in sources[:3]]
    reading += [f"not parameters: {some(passed_over, 8)}"] * bool(passed_over)
    source = some(dict.fromkeys(source.source for source in sources), 3)
    about = {"reading": reading, "fragile": warnings, "runs": [int(kept.sum()), len(kept)]}
    about |= {name: sources[0].about[name] for name in about if name in sources[0].about}
    return arrange(table, source, notes, **about)


def _together(sources: Sequence[Gathered]) -> tuple[pd.DataFrame, pd.DataFrame]:
    if len(sources) == 1:
        return sources[0].runs.copy(), sources[0].points
    offsets = np.cumsum([0, *(len(source.runs) for source in sources)])
    spellings: dict[str, str] = {}  # `params.lr` in one source is `lr` in another

    def respelt(name: str) -> str:
        return (
            spellings.setdefault(parameter_name(name.removeprefix(THEIRS)), name) if name.startswith(THEIRS) else name
        )

    runs = [
        s.runs.rename(columns=respelt).set_index(s.runs.index + at).assign(source=n)
        for n, (s, at) in enumerate(zip(sources, offsets, strict=False))
    ]
    points = [s.points.assign(run=s.points["run"] + at) for s, at in zip(sources, offsets, strict=False)]
    return pd.concat(runs), pd.concat(points, ignore_index=True)


def _name_agents_after_files(runs: pd.DataFrame, own: pd.DataFrame, sources: Sequence[Gathered]) -> None:
    """Files such as ppo.csv and sac.csv name no agent, and hold the same settings and seeds."""
    unnamed = runs["agent"] == UNNAMED
    steady = [
        name
        for name in own
        if own[name].groupby(runs["source"]).nunique().max() <= max(len(runs) // (2 * len(sources)), 1)
    ]
    twins = (
        runs["source"]
        .groupby(groups(runs.assign(own=groups(own, steady)), [*setting_columns(runs), "seed", "own"]))
        .transform("nunique")
        > 1
    )
    if (twins & unnamed).any() or not unnamed.all():
        runs.loc[unnamed, "agent"] = [sources[number].source.partition(".")[0] for number in runs["source"][unnamed]]


def _kept(runs: pd.DataFrame, points: pd.DataFrame, peers: pd.Series, exported: bool) -> tuple[pd.Series, pd.DataFrame]:
    times = [points[name] + (name == "iteration") for name in ("step", "iteration") if name in points]
    if times and not exported:
        points = points.assign(time=times[0] if len(times) == 1 else times[0].fillna(times[1]))
        points = points.assign(time=points["time"].fillna(0)) if points["time"].hasnans else points
        if (
            not points["run"].is_monotonic_increasing
            or ((points["run"].diff() == 0) & (points["time"].diff() < 0)).any()
        ):
            points = points.sort_values(["run", "time"], kind="stable")
    return complete(runs["state"], points, peers)


def _find_parameters(runs: pd.DataFrame, own: pd.DataFrame, seed_column: str) -> list[str]:
    known = {"#setting": groups(runs, setting_columns(runs)), "seed": runs["seed"]}
    found = hyperparameters(own.assign(**known), ["#setting"], list(own), seed_column)
    return [name for name in own if name in found or name in ORIGIN]


def _renamed(parameters: pd.DataFrame) -> pd.DataFrame:
    parameters = parameters.rename(columns=parameter_name)
    for name in parameters:
        if name in COLUMNS + MARKS or list(parameters).count(name) > 1:
            raise DataError(
                f"Two columns would both be called {name}. Rename one, or leave it out with the option `ignore`."
            )
    return parameters


def _without_marks(runs: pd.DataFrame, parameters: pd.DataFrame) -> tuple[pd.DataFrame, set[tuple[str, str, str]]]:
    """Take `(default)` off the values, and list the agent, hyper-parameter and value of each default."""
    bare = parameters.apply(lambda column: column.str.removesuffix(_MARK)) if parameters.size else parameters
    if "value" in runs:
        marked, runs["value"] = runs["value"].str.endswith(_MARK), runs["value"].str.removesuffix(_MARK)
        runs["is_default"] |= marked.groupby(groups(runs, ["agent", "regime", "hyperparameter", "value"])).transform(
            "any"
        )
    marks = {name: (bare[name] != parameters[name]) | runs["is_default"] for name in parameters}
    return bare, {
        (agent, name, value)
        for name in bare
        for agent, value in zip(runs["agent"][marks[name]], bare[name][marks[name]], strict=True)
    }


def _names(runs: pd.DataFrame, parameters: pd.DataFrame) -> pd.Series:
    """What to call a run that has no name of its own."""
    if (runs["name"] != "").all() and runs["name"].is_unique:
        return runs["name"]
    columns = pd.concat([runs[[*setting_columns(runs), "seed"]], parameters], axis=1)
    words = [
        column if name in ("agent", "regime", "game") else f"{name}=" + column
        for name, column in columns.items()
        if column.nunique() > 1
    ]
    return words[0].str.cat(words[1:], sep=" ") if words else "row " + runs["row"].astype(str)


def _seeds(runs: pd.DataFrame, parameters: pd.DataFrame, measured: list[str], seed_column: str) -> pd.Series:
    """The seeds as numbers. Where there are none, the runs of each setting are numbered from 0."""
    setting = groups(runs.assign(own=groups(parameters, list(parameters))), [*setting_columns(runs), "own"])
    if (runs["seed"] == "").any():
        return runs.groupby(setting).cumcount()
    if (repeated := (key := groups(runs.assign(setting=setting), ["setting", "seed"])).duplicated()).any():
        second, first = runs["row"][repeated.idxmax()], runs["row"][(key == key[repeated.idxmax()]).idxmax()]
        which = (
            f"{second} is a duplicate of {first}"
            if isinstance(first, str)
            else f"Row {second} is a duplicate of row {first}"
        )
        cause = f"{which}: both have the same setting, parameters and seed."
        if follows(runs.assign(key=key, position=runs.index), "position", ["key", "name"]):
            raise AmbiguousError(f"{cause} They can count as separate seeds.", [{"ignore": [seed_column]}])
        raise DataError(
            cause + f" If one of {some(measured)} tells them apart, name it among the `parameters`." * bool(measured)
        )
    seeds = runs["seed"]
    if all(seed.isdecimal() and len(seed) < 19 for seed in seeds.unique()):
        return seeds.astype("int64")
    return pd.Series(pd.factorize(seeds, sort=True)[0], seeds.index)
