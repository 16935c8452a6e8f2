"""What the columns of a user's file mean."""

import re
from collections.abc import Iterable, Mapping

from retune.errors import DataError, nearest, some
from retune.spelling import fold

_SYNONYMS = {
    "agent": "algorithm algo alg method",
    "regime": "",
    "hyperparameter": "hyperparam hparam parameter param",
    "value": "hyperparameter_value param_value",
    "game": "env environment task env_id env_name task_name",
    "seed": "random_seed",
    "iteration": "iter",
    "step": "steps global_step timestep timesteps env_step env_steps",
    "score": "return returns reward final_score final_return episode_return episodic_return eval_return mean_return "
    "episode_reward mean_reward",
    "score_kind": "",
    "is_default": "",
    "diverged": "",
}
_MEANINGS = {fold(word): ours for ours, words in _SYNONYMS.items() for word in [ours, *words.split()]}
RUN_NAMES = {fold(word) for word in ["run", "run_id", "run_name", "run_uuid", "name", "id", "trial", "trial_id"]}
_BOOKKEEPING = RUN_NAMES | {
    fold(word)
    for word in re.split(
        r"\s+",
        "state status notes note comment comments user tags created created_at updated runtime duration sweep group "
        "job_type start_time end_time timestamp date wall_time hostname host experiment_id artifact_uri description "
        "source_type source_name index",
    )
}
_PARAMETER_PREFIX = re.compile(r"^(params?|config|hparams?)[./]", re.IGNORECASE)
_OUTPUT_PREFIX = re.compile(r"^(_|unnamed: |(metrics|summary|tags|system|charts|losses|train|eval)[./])", re.IGNORECASE)


def meaning(name: str) -> str | None:
    """Our name for a column such as `Env`, `params.seed` or `eval/return`."""
    bare = _PARAMETER_PREFIX.sub("", name.strip())
    last = _MEANINGS.get(fold(re.split(r"[./]", bare)[-1]))
    return _MEANINGS.get(fold(bare)) or (last if last == "score" else None)


def roles(names: Iterable[str], mapped: Mapping[str, str]) -> dict[str, str]:
    """From our name to the file's, for each of our columns that the file has."""
    names, found = list(names), {}
    for ours, theirs in mapped.items():
        if ours not in _SYNONYMS:
            raise DataError(f"{ours} is not a column of the results table. Did you mean {nearest(ours, _SYNONYMS)}?")
        if not (matches := [name for name in names if name == theirs] or [n for n in names if fold(n) == fold(theirs)]):
            raise DataError(f"There is no column {theirs!r}. Did you mean {nearest(theirs, names)!r}?")
        found[ours] = matches[0]
    for ours in [ours for ours in _SYNONYMS if ours not in found]:
        matches = [name for name in names if meaning(name) == ours and name not in found.values()]
        matches = [name for name in matches if fold(name) == fold(ours)] or matches
        if len(matches) > 1:
            raise DataError(f"{ours} could be any of the columns {some(matches)}. Choose with --column {ours}=NAME.")
        if matches:
            found[ours] = matches[0]
    if "score" not in found:
        raise DataError(f"None of the columns ({some(names, 12)}) is a score. Name it with --column score=NAME.")
    return found


def bookkeeping(name: str) -> bool:
    """Whether a column is one that trackers add, or a measurement, and so not a parameter."""
    return (
        not name.strip() or fold(name) in _BOOKKEEPING or bool(_OUTPUT_PREFIX.match(name)) or meaning(name) == "score"
    )


def parameter_name(name: str) -> str:
    """`params.Batch Size` is `batch_size`."""
    return re.sub(r"\s+", "_", _PARAMETER_PREFIX.sub("", name.strip())).lower()
