"""The sweep file that `retune advise --next` writes."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from retune.cli.sources import Source
from retune.errors import ConfigError
from retune.files import write_text
from retune.results.model import About
from retune.results.swept import Swept
from retune.stats.follow_up import FollowUp, follow_up
from retune.tables.advice import Advice


def _line(key: str, value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, width=float("inf"), sort_keys=False, allow_unicode=True)
    return f"{key}: {text.strip()[1:-1]}"


def _comment(text: str) -> str:
    return "# " + " ".join(text.split())


def write_next(advice: Advice, source: Source, table: pd.DataFrame, file: Path, budget: int) -> str:
    """Returns what to tell the user."""
    plan = follow_up(advice, Swept.of(source.paths, source.runs, table), budget)
    if plan.steps:
        write_text(file, _sweep_text(plan, file, About.of(table).rounds + 1))
        return f"Wrote {file}, with {len(plan.runs):,} new runs."
    if plan.left_out:
        why, count = min(plan.left_out, key=lambda step: step[1])
        raise ConfigError(f"No step fits in {budget:,} runs. The least takes --budget {count}: {why}")
    return f"No further runs are within reach of settling anything, so {file} was not written."


def _sweep_text(plan: FollowUp, file: Path, round_number: int) -> str:
    swept, folder = plan.swept, file.resolve().parent
    trainer, root = dict(swept.trainer), Path(swept.trainer["root"])
    del trainer["root"]
    if "notebook" in trainer:
        trainer["notebook"] = os.path.relpath(trainer["notebook"], folder)
    elif folder != root:
        raise ConfigError(f"--next: the command's paths start at {root}, so write the file there.")
    lines = [_comment(f"{len(plan.runs):,} new runs. Train them into the same runs folder, and advise again.")]
    lines += [_line(key, value) for key, value in trainer.items()]
    lines.append(_line("round", round_number))
    if swept.fixed:
        lines.append(_line("fixed", swept.fixed))
    if "game" in swept.roles:
        lines.append(_line("grid", {swept.roles["game"]: swept.games}))
    lines.append("parts:")
    for step in plan.steps:
        lines.append("  " + _comment(step.why))
        for values in step.configurations:
            lines.append("  - " + _line("fixed", swept.typed(values)))
            lines.append("    " + _line("grid", {swept.roles["seed"]: step.seeds}))
    if test := plan.confirm:
        lines += [_comment("`retune advise` judges this pair on these seeds alone."), "confirm:"]
        lines += ["  " + _line(side, swept.typed(getattr(test, side))) for side in ("advised", "against")]
        lines.append("  " + _line("seeds", test.seeds))
    lines += [_comment(f"Left out, as it takes {count:,} more runs: {why}") for why, count in plan.left_out]
    return "\n".join(lines) + "\n"
