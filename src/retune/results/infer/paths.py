"""What the path of each file or log says: as the user's pattern tells it, or by the spellings that leave no doubt."""

import itertools
import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from retune.errors import DataError, some
from retune.games import atari_name
from retune.results.groups import follows, groups
from retune.results.infer.names import meaning, parameter_name, spelt_like, usual_parameter
from retune.results.model import UNNAMED, Results
from retune.results.schema import AmbiguousError, Fix, Options
from retune.spelling import SYNONYMS

_ENDING = re.compile(r"(\.(csv|tsv|txt|jsonl?|npz|parquet|pq|xls[xm]?|ods))?(\.gz)?$", re.IGNORECASE)
_DATE = r"\d{4}-?\d\d-?\d\d(?:[_T-]?\d\d[-:]?\d\d[-:]?\d\d)?|\d\d-\d\d-\d\d|[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d.*"
_AGENTS = "a2c|ppo_lstm|ppo|dqn|sac|td3|ddpg|trpo|tqc|qrdqn|ars|c51|rainbow|iqn|crossq"
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    rf"(?P<date>\d{{10}}(?:\.\d+)?|{_DATE})"
    r"|(?P<key>[A-Za-z][\w.]*?)=(?P<value>[^,=]+?)(?=[,_ -]+[A-Za-z][\w.]*=|,|$)"
    r"|(?P<before>(?i:seed|run)[_-]?|s)(?P<seed>\d+)"
    r"|(?P<game>[A-Z][A-Za-z0-9]*-v\d+)"
    r")(?![A-Za-z0-9])"
)
_UNDERSTOOD = re.compile(r"[\w.]+=\{[\w.]+\}|(?:(?i:seed|run)[_-]?|s)?\{seed\}|\{game\}|\*")  # in a pattern
_NUMBERED = re.compile(r"(.*_)(\d{1,5})")
_SLOT = "\0"  # in a pattern, where a word of unknown meaning is


class _Part(NamedTuple):
    """The name of one folder or file."""

    fields: dict[str, str]
    rest: str  # what is not understood
    pattern: str


def _read_part(name: str, counts_runs: bool) -> _Part:
    ending = _ENDING.search(name)
    assert ending
    fields: dict[str, str] = {}

    def placeholder(token: re.Match[str]) -> str:
        if token["date"]:
            return "*"
        key = token["key"] or token.lastgroup or ""
        fields[key] = token["value"] or token[key]
        return f"{key}={{{key}}}" if token["key"] else f"{token['before'] or ''}{{{key}}}"

    pattern = _TOKEN.sub(placeholder, name[: ending.start()])
    if counts_runs and (numbered := _NUMBERED.fullmatch(pattern.removesuffix("_*"))):
        fields["count"] = numbered[2]
        pattern = numbered[1] + "*"
    rest: list[str] = []
    for between in _UNDERSTOOD.split(pattern):
        if not (word := between.strip("_-, ")):
            continue
        if atari_name(word):
            fields["game"], slot = word, "{game}"
        elif re.fullmatch(_AGENTS, word, re.IGNORECASE):
            fields["agent"], slot = word, "{agent}"
        else:
            slot = "*" if rest else _SLOT
            rest.append(word)
        pattern = pattern.replace(word, slot, 1)
    return _Part(fields, "_".join(rest), pattern + ending[0])


def _counting(paths: list[str]) -> set[str]:
    """Those whose last number only counts runs, as in PPO_1, PPO_2 and PPO_3, and not as in width_32 and width_64."""
    series: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path in paths:
        folder, _, name = re.sub(rf"_(?:{_DATE})", "", _ENDING.sub("", path, 1)).rpartition("/")
        if (numbered := _NUMBERED.fullmatch(name)) and not usual_parameter(numbered[1].rstrip("_")):
            series[f"{folder}/{numbered[1]}"][path] = int(numbered[2])
    counting = set[str]()
    for numbers in series.values():
        if min(numbers.values()) <= 1 and max(numbers.values()) <= len(numbers):
            counting.update(numbers)
    return counting


def _read_paths(paths: list[str]) -> dict[str, list[_Part]]:
    counting, read = _counting(paths), {}
    for path in paths:
        *folders, name = path.split("/")
        read[path] = [*(_read_part(folder, False) for folder in folders), _read_part(name, path in counting)]
    return read


def with_path_fields(results: Results, options: Options) -> Results:
    """A pattern's roles and parameters replace the files' own. Without one, a path only adds to those."""
    paths = list(results.runs["path"].unique())
    if options.path:
        said = {path: options.in_path(path) for path in paths}
        if unfit := [path for path in paths if said[path] is None]:
            raise DataError(f"The pattern {options.path} does not fit {some(unfit, 3)}.")
    elif len(paths) > 1 or not results.runs["row"].any():
        said = {path: _fields(parts) for path, parts in _read_paths(paths).items()}
    else:
        return results
    fields = pd.DataFrame(said.values(), paths).reindex(results.runs["path"]).set_axis(results.runs.index)

    runs, parameters, taken = results.runs.copy(), results.parameters.copy(), []
    for name, entries in fields.items():
        if any(spelt_like(ignored, [name]) for ignored in options.ignore):
            continue
        if (ours := meaning(name)) in SYNONYMS:
            wanted = entries.notna() & (bool(options.path) | runs[ours].isin(["", UNNAMED]))
            runs[ours] = runs[ours].mask(wanted, entries)
            if wanted.any():
                taken.append(ours)
        elif options.path or not (results.runs["describes_itself"].all() or spelt_like(name, parameters)):
            parameters[spelt_like(name, parameters) or f"config/{name}"] = entries.fillna("none")
            taken.append(name)
    reading = [*results.about.reading, f"{', '.join(taken)} from the paths"] if taken else results.about.reading
    return replace(results, runs=runs, parameters=parameters, about=replace(results.about, reading=reading))


def _fields(parts: list[_Part]) -> dict[str, str]:
    fields = {name: entry for part in parts for name, entry in part.fields.items()}
    if (count := fields.pop("count", None)) is not None:
        fields.setdefault("seed", count)
    return fields


def check_paths(results: Results, kept: pd.Series, stated: list[str], options: Options) -> None:
    """Ask about any word in the paths that varies, unless it follows from what the files themselves state."""
    paths = results.runs["path"]
    if options.path or paths.nunique() == 1:
        return
    read = _read_paths(list(paths.unique()))
    words = pd.DataFrame([[part.rest for part in parts] for parts in read.values()], list(read)).fillna("")
    for path in paths[results.runs["describes_itself"]].unique():
        for depth, part in enumerate(read[path]):
            if part.rest.isdecimal() or depth == len(read[path]) - 1:  # a job's number, or the run's own name
                words.at[path, depth] = ""
    words = words.reindex(paths[kept])
    known, unclear = groups(results.settings[kept], results.parameters.loc[kept, stated]), list[int]()
    for depth in words:
        if not follows(words[depth], known, words[unclear]):
            unclear.append(depth)
    if not unclear:
        return
    varying = "; ".join(some(sorted(set(words[depth]) - {""}), 4) for depth in unclear)
    cause = f"The paths differ in {varying}, which could name an agent, an environment, a parameter, a seed or nothing."
    if fixes := _patterns(results, read, unclear):
        raise AmbiguousError(cause, fixes)
    raise DataError(f"{cause} Say which with the option `path`, as in {{agent}}/{{game}}/seed{{seed}}/progress.csv.")


def _patterns(results: Results, read: dict[str, list[_Part]], unclear: list[int]) -> list[Fix]:
    """A pattern for each reading of the unclear words, if one pattern can fit all the paths."""
    if len({len(parts) for parts in read.values()}) > 1:
        return []
    template = []
    for depth, parts in enumerate(zip(*read.values(), strict=True)):
        patterns = {part.pattern for part in parts}
        pattern = patterns.pop() if len(patterns) == 1 else _SLOT
        if depth not in unclear:
            constant = len({(part.rest, part.pattern) for part in parts}) == 1
            pattern = pattern.replace(_SLOT, parts[0].rest if constant and "*" not in pattern else "*")
        if len({part.fields.get("agent") for part in parts}) == 1:
            pattern = pattern.replace(
                "{agent}", parts[0].fields.get("agent", "")
            )  # as in SB3's PPO_1, beside a folder that names the variant
        template.append(pattern)
    whole = "/".join(template)
    free = [
        f"{{{ours}}}" for ours in ("agent", "game") if results.runs[ours].nunique() == 1 and f"{{{ours}}}" not in whole
    ]
    if (results.runs["seed"] == "").all():
        free.append("{seed}")  # it fits only numbers
    name = "variant" if "variant" not in map(parameter_name, results.parameters) else "folder"
    fixes: list[Fix] = []
    for readings in itertools.product([*free, f"{{{name}}}", "*"], repeat=len(unclear)):
        named = [reading for reading in readings if reading != "*"]
        if len(set(named)) == len(named):
            pattern = whole
            for reading in readings:
                pattern = pattern.replace(_SLOT, reading, 1)
            if all(Options(path=pattern).in_path(path) is not None for path in read):
                fixes.append({"path": pattern})
    return fixes
