"""A THC report as a table to read."""

import textwrap

import pandas as pd

from retune.stats.report import above_noise, telling_columns

_GUIDE = (
    "THC: 0 when every {across} ranks the values alike, 1 when each value is best in one and worst in another. Values "
    "are ranked by the {interval}. noise: the median and 95th percentile of what seed noise alone gives; * marks a THC "
    "above that. pairs: the mean THC over pairs of {across}s. W: Kendall's agreement, 1 when complete. cost: the "
    "normalised score lost by keeping another {across}'s best value, with its 95% interval."
)


def readable(report: pd.DataFrame) -> pd.DataFrame:
    """The report's numbers as text, a column for each idea."""

    def show(form: str, *columns: str) -> list[str]:
        return ["-" if row.isna().any() else form.format(*row) for _, row in report[list(columns)].iterrows()]

    stars = above_noise(report).map({True: "*", False: " "})
    return report[[*telling_columns(report), "hyperparameter"]].assign(
        **{
            "cost": show("{:z.3f}", "cost"),
            "95% interval": show("{:z.3f} to {:z.3f}", "cost_low", "cost_high"),
            "THC": show("{:.3f}", "thc") + stars,
            "noise": show("{:.2f} / {:.2f}", "noise_median", "noise_95"),
            "pairs": show("{:.2f}", "pairwise_thc"),
            "W": show("{:.2f}", "kendall_w"),
            "seeds": show("{}", "seeds"),
            "note": report["note"],
        }
    )


def guide(report: pd.DataFrame) -> str:
    return _GUIDE.format(across=report.attrs["across"], interval=report.attrs["interval"])


def report_text(report: pd.DataFrame) -> str:
    table = readable(report)
    notes = {note: f"[{number}]" for number, note in enumerate(filter(None, table["note"].unique()), 1)}
    table["note"] = table["note"].map(notes).fillna("")
    first_number = list(table).index("cost")
    columns = []
    for index, (name, cells) in enumerate(table.items()):
        width = max(map(len, [name, *cells]))
        columns.append(
            [f"{cell:{'<' if index < first_number else '>'}{width}}" for cell in (name, "-" * width, *cells)]
        )
    source = report.attrs.get("source", "your results")
    heading = f"What must be tuned again in another {report.attrs['across']}? From {source}."
    below = [*(f"{mark} {note}" for note, mark in notes.items()), "", guide(report), *report.attrs["notes"]]
    rows = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join([heading, "", *rows, *[""] * bool(notes), *(textwrap.fill(text, 110) for text in below)])
