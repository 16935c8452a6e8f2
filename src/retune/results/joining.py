"""The results tables of several sources as one."""

import pandas as pd

from retune.results.table import DIRECTION, ORIGIN, arrange, further_columns

_RUN = ["agent", "regime", "hyperparameter", "value", "game", "seed", "score_kind"]


def join(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """tables: by a word for each source.

    An agent keeps its name unless that would mix it up with other people's runs, or with other runs that have the same
    seeds. It then becomes, for example, `der (published)`.
    """
    if len(tables) == 1:
        return next(iter(tables.values()))
    further = list(dict.fromkeys(name for table in tables.values() for name in further_columns(table)))
    absent = {name: ORIGIN.get(name, "") for name in further} | (
        {DIRECTION: False} if any(DIRECTION in t for t in tables.values()) else {}
    )
    parts, notes = list[pd.DataFrame](), [note for table in tables.values() for note in table.attrs["notes"]]
    for word, table in tables.items():
        table = table.assign(**{name: entry for name, entry in absent.items() if name not in table})
        table.attrs = {}
        if parts:
            earlier, key = pd.concat(parts), [*_RUN, *further]
            if word in ("published", "bundled"):
                clashing = set(earlier["agent"].unique()) & set(table["agent"].unique())
            else:
                repeats = (
                    table.merge(earlier[[*key, "iteration", "score"]].drop_duplicates(), how="left", indicator=True)[
                        "_merge"
                    ]
                    == "both"
                )
                if (
                    copied := repeats.set_axis(table.index).groupby([table[name] for name in key]).transform("all")
                ).any():
                    notes.append(f"{word.strip()} repeats runs of another source, which count once.")
                    table = table[~copied]
                clashing = set(table[key].drop_duplicates().merge(earlier[key].drop_duplicates())["agent"])
            table = table.assign(
                agent=table["agent"].replace({agent: f"{agent} ({word.strip()})" for agent in clashing})
            )
        parts.append(table)
    return arrange(
        pd.concat(parts),
        " and ".join(table.attrs["source"] for table in tables.values()),
        notes,
        reading=[
            f"{word.strip()}: {line}" for word, table in tables.items() for line in table.attrs.get("reading", [])
        ],
        fragile={agent: said for table in tables.values() for agent, said in table.attrs.get("fragile", {}).items()},
    )
