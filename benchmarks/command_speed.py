"""The commands and the readers, each on a small and a large input, and a sweep's fixed cost for each run."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from turns import peak_bytes

from retune.files import NOTEBOOKS, PARAMS
from retune.identity.digests import sha256
from retune.runs import checksums
from retune.runs.description import Description, Result
from retune.runs.events import EventFile
from retune.sweeps.plan import plan

SMALL, LARGE, START_UP, COMMAND_START_UP = 5, 60, 2.5, 0.5  # the goals, in seconds
CURVES_SHOWN = 1
_LOCAL = "RETUNE_PUBLISHED_DIR" in os.environ  # only then can a command go without its cache, and download nothing


class Command(NamedTuple):
    name: str
    goal: float
    measure: Callable[[], tuple[float, int]]  # its seconds, and its peak memory in bytes


@cache
def _made(function: Callable[..., Path], *arguments: object) -> Path:
    """In another process, since a command would inherit the peak memory of this one."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def timed(*arguments: object) -> tuple[float, int]:
    """An argument that is a function makes an input, before the clock starts."""
    words = [
        str(_made(argument.func, *argument.args) if isinstance(argument, partial) else argument)
        for argument in arguments
    ]
    cold = {"RETUNE_CACHE_DIR": f"cache-{time.time_ns()}"} if words[0] in ("thc", "site") and _LOCAL else {}
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "retune", *words], stdout=subprocess.DEVNULL, env=os.environ | cold
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"retune {' '.join(words)} failed")
    return time.perf_counter() - started, peak_bytes(usage)


def start_up(notebook: str) -> tuple[float, int]:
    """The time from the end of one run of two updates to the end of the next. `mine.ipynb` is a changed copy."""
    changed = (NOTEBOOKS / "train_value_agent.ipynb").read_text("utf-8").replace("agent.act()", "int(agent.act())")
    Path("mine.ipynb").write_text(changed, "utf-8")
    brief = {"iterations": 1, "steps_per_iteration": 22, "max_episode_steps": 22, "min_replay_history": 20}
    sweep = {"notebook": notebook, "fixed": brief | {"eval_episodes": 0}, "grid": {"seed": "0..5"}}
    Path("brief.yaml").write_text(json.dumps(sweep))
    _, peak = timed("sweep", "brief.yaml", "--runs", runs := Path(f"runs-of-{notebook}"), "--workers", 1)
    return _time_between_runs(runs), peak


def link_to_a_game() -> tuple[float, int]:
    """From opening the link in a new Chromium to the first frame with curves, as the median of three."""
    from playwright.sync_api import sync_playwright

    if not Path("site", "data", "retune-game-25.js").exists():
        timed("site", "published")
    times = []
    with sync_playwright() as playwright:
        for _ in range(3):
            with playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser:
                page, started = browser.new_page(), time.perf_counter()
                page.goto(Path("site", "index.html").resolve().as_uri() + "#view=game&game=Seaquest")
                page.wait_for_selector(".plot polyline")
                page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
                times.append(time.perf_counter() - started)
    return float(np.median(times)), 0


def command_start_up() -> tuple[float, int]:
    """The same for a script that does nothing but log one score."""
    Path("brief.py").write_text("open('log.csv', 'w').write('step,return\\n1,1\\n')")
    Path("command.yaml").write_text("command: python brief.py {seed}\ngrid: {seed: 0..9}")
    _, peak = timed("sweep", "command.yaml", "--runs", "command", "--workers", 1)
    return _time_between_runs(Path("command")), peak


def _time_between_runs(runs: Path) -> float:
    return float(np.median(np.diff(sorted(done.stat().st_mtime for done in runs.glob("*/done")))))


def search(configurations: int) -> Path:
    """Of 6 parameters in 4 environments, each with configurations of its own."""
    rng, rows = np.random.default_rng(0), 4 * configurations
    runs = pd.DataFrame(rng.random((rows, 6)), columns=["lr", "gamma", "tau", "gae_lambda", "vf_coef", "ent_coef"])
    env = np.arange(rows) % 4
    scores = 1 - (runs["lr"] - env / 3) ** 2 - (runs["gamma"] - 0.6) ** 2 + rng.normal(0, 0.05, rows)
    runs = runs.assign(env=[f"task{number}" for number in env], seed=0, score=scores)
    runs.to_csv(path := Path(f"search-{configurations}.csv"), index=False)
    return path


def stored_runs(count: int) -> Path:
    """The first runs of Table 2's grid, with made-up scores."""
    runs, rng = Path(f"runs-{count}"), np.random.default_rng(0)
    for config in plan(
        PARAMS / "consistency" / "table-2.yaml", runs, None if count > 1000 else {"game": "Pong"}
    ).configs[:count]:
        (folder := runs / config.name).mkdir(parents=True)
        (folder / "run.json").write_text(Description.of(config).model_dump_json())
        result = Result(scores=rng.random(config.iterations).tolist(), evaluation=[0.0] * 100, steps=1, seconds=1)
        (folder / "result.json").write_text(result.model_dump_json())
        for empty in ("episodes.csv.gz", "done"):
            (folder / empty).touch()
        sums = [f"{sha256(folder / name)}  {name}\n" for name in ("run.json", "result.json", "episodes.csv.gz")]
        (folder / checksums.FILE).write_text("".join(sums))  # `checksums.write` would wait for the disk each time
    return runs


def logs(kind: str, runs: int) -> Path:
    """Runs of 10,000 returns each. Writing one takes up to a second, so the others are copies of it."""
    rng, root = np.random.default_rng(0), Path(f"{kind}-{runs}")
    lengths, returns = rng.integers(10, 200, 10_000), rng.random(10_000)
    (first := Path(f"{root}-first")).mkdir()
    if kind == "TensorBoard":
        points = zip(lengths.cumsum().tolist(), returns.tolist(), strict=True)
        EventFile(first).add({"step": step, "charts/episodic_return": score} for step, score in points)
    elif kind == "Stable-Baselines3":
        episodes = pd.DataFrame({"r": returns, "l": lengths, "t": range(10_000)})
        (first / "0.monitor.csv").write_text('#{"t_start": 0}\n' + episodes.to_csv(index=False))
    else:
        progress = pd.DataFrame({"timesteps_total": lengths.cumsum(), "episode_reward_mean": returns})
        progress.to_csv(first / "progress.csv", index=False)
        (first / "params.json").write_text("{}")
    for run in range(runs):
        shutil.copytree(first, root / f"Task{run % 2}-v0" / f"lr={run // 2 % 5}" / f"seed{run // 10}")
    return root


def table(suffix: str, rows: int) -> Path:
    """Curves of 2 agents × 2 hyper-parameters × 5 values × 5 seeds, in as many environments as it takes."""
    iterations = min(rows // 1000, 200)
    sizes = {
        "agent": 2,
        "hyperparameter": 2,
        "value": 5,
        "env": rows // iterations // 100,
        "seed": 5,
        "iteration": iterations,
    }
    columns = dict(zip(sizes, np.indices(tuple(sizes.values()), np.int16).reshape(len(sizes), -1), strict=True))
    for name in ("agent", "hyperparameter", "env"):
        columns[name] = pa.array([f"{name}_{number}" for number in range(sizes[name])]).take(columns[name])
    columns["is_default"] = columns["value"] == 0
    scores = np.random.default_rng(0).normal(size=rows)
    made = pa.table(columns | {"step": (columns["iteration"].astype(int) + 1) * 1000, "return": scores})
    path = Path(f"table-{rows}{suffix}")
    writers = {
        ".csv": lambda: pyarrow.csv.write_csv(made, path),
        ".parquet": lambda: made.to_pandas().to_parquet(path),
        ".xlsx": lambda: made.to_pandas().to_excel(path, index=False),
        ".json": lambda: made.to_pandas().to_json(path, orient="records"),
    }
    writers[suffix]()
    return path


def arrays(games: int) -> Path:
    np.savez(
        path := Path(f"agent-{games}.npz"),
        **{f"game{n}": np.random.default_rng(n).random((10, 200)) for n in range(games)},
    )
    return path


def commands() -> Iterator[Command]:
    """They work in the current folder."""

    def case(name: str, goal: float, *arguments: object) -> Command:
        return Command(name, goal, partial(timed, *arguments))

    yield Command("start-up of a run", START_UP, partial(start_up, "train_value_agent"))
    yield Command("start-up of a changed notebook's run", START_UP, partial(start_up, "mine.ipynb"))
    yield Command("start-up of a command's run", COMMAND_START_UP, command_start_up)
    told = "--parameters", "lr,gamma,tau,gae_lambda,vf_coef,ent_coef"
    for goal, count in ((SMALL, 48), (LARGE, 1000)):
        yield case(f"advise: a search of {4 * count:,} runs", goal, "advise", partial(search, count), *told)
    for name in ("advise", "thc", "sensitivity", "compare", "site"):
        yield case(f"{name}: 1,000 rows", SMALL, name, partial(table, ".csv", 1000))
        yield case(f"{name}: the published runs", LARGE, name, "published")
    yield case("thc: the published runs, across agents", LARGE, "thc", "published", "--across", "agent")
    if shutil.which("chromium"):
        yield Command("site: a link to a game", CURVES_SHOWN, link_to_a_game)
    yield case("claims: the heads paper", LARGE, "claims", "--paper", "heads")
    yield case("reproduce: the heads paper's Figure 3", LARGE, "reproduce", "figure-3", "--paper", "heads")
    yield case("claims: the published runs", LARGE, "claims", "published")
    yield case("reproduce: the published Figure 3", LARGE, "reproduce", "figure-3", "--scale", "published")
    for name, goal, file in (("16", SMALL, "figure-3-quick"), ("38,350", LARGE, "study")):
        yield case(f"sweep --dry-run: {name} runs", goal, "sweep", PARAMS / "consistency" / f"{file}.yaml", "--dry-run")
    for goal, count in ((SMALL, 100), (LARGE, 50_000)):
        yield case(f"status: {count:,} runs", goal, "status", "--runs", partial(stored_runs, count))
        yield case(f"verify: {count:,} runs", goal, "verify", partial(stored_runs, count))
        yield case(f"reading {count:,} stored runs", goal, "export", partial(stored_runs, count), "-o", "out.parquet")
    for suffix, most in {".csv": 10**7, ".parquet": 10**7, ".json": 10**6, ".xlsx": 10**5}.items():
        for goal, rows in ((SMALL, 1000), (LARGE, most)):
            yield case(
                f"reading {suffix}: {rows:,} rows", goal, "export", partial(table, suffix, rows), "-o", "out.parquet"
            )
    for goal, games in ((SMALL, 5), (LARGE, 500)):
        yield case(
            f"reading .npz: {games * 2000:,} scores", goal, "export", partial(arrays, games), "-o", "out.parquet"
        )
    for kind in ("TensorBoard", "Stable-Baselines3", "Ray Tune"):
        for goal, runs in ((SMALL, 20), (LARGE, 1000)):
            yield case(f"reading {kind}: {runs:,} runs", goal, "export", partial(logs, kind, runs), "-o", "out.parquet")
