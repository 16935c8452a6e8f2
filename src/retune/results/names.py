"""What the names of a user's columns and tags say about them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from retune.spelling import SYNONYMS, fold

# The columns that we know, and what else they are called.
_ROLES = {name: " ".join(words) for name, words in SYNONYMS.items()} | {
    "hyperparameter": "hyperparam hparam parameter param",
    "value": "hyperparameter_value param_value",
    "iteration": "iter training_iteration",
    "step": "steps global_step timestep timesteps env_step env_steps timesteps_total num_timesteps agent_steps "
    "num_env_steps_sampled_lifetime time/total_timesteps",
    "score": "return returns reward final_score final_return episode_return episodic_return eval_return mean_return "
    "episode_reward mean_reward ep_rew_mean episode_reward_mean episode_return_mean eval_reward eval_score "
    "train_return",
    "run": "run_id run_name run_uuid name id trial trial_id",
    "state": "status",
    "score_kind": "",
    "is_default": "",
    "diverged": "",
    "lower_is_better": "",
}
_WEAK = dict.fromkeys(["budget", "frame", "frames", "totaltimesteps", "totalsteps", "trainingsteps"], "step")
_WEAK |= {"epoch": "iteration", "episode": "iteration"}
_WEAK |= {"performance": "score", "objective": "score", "number": "run", "rep": "seed", "repeat": "seed"}
ROLES = list(_ROLES)
_MEANINGS = {fold(word): ours for ours, words in _ROLES.items() for word in [ours, *words.split()]}
_BOOKKEEPING = {
    fold(word)
    for word in re.split(
        r"\s+",
        "notes note comment comments user tags created created_at updated runtime duration sweep group job_type "
        "start_time end_time timestamp date wall_time hostname host experiment_id artifact_uri description source_type "
        "source_name index datetime_start datetime_complete commit github gpu_type gpu_count logdir log_dir output_dir "
        "device uuid pid node_ip experiment_tag",
    )
}
_DECLARED = re.compile(r"^(?:(?:params?|config|hparams?|hp_config|hyperparameters)[./]|params[_ ])", re.IGNORECASE)
_LOGGED = re.compile(r"^(_|unnamed: |(metrics|summary|tags|system)[./]|(system|user)_attrs_)", re.IGNORECASE)
_USUAL_PARAMETERS = {
    fold(word)
    for word in re.split(
        r"\s+",
        "lr learning_rate batch_size gamma discount gae_lambda ent_coef tau weight_decay optimizer optimiser n_steps "
        "buffer_size clip_range hidden_size activation revision code protocol",
    )
}
RUN_LENGTHS = {
    "iterations",
    "steps_per_iteration",
    "total_timesteps",
    "n_timesteps",
    "total_steps",
    "max_steps",
    "epochs",
}
_GAINS = {"return", "returns", "reward", "rewards", "score", "scores", "success", "accuracy"}
_COSTS = {"loss", "error", "mse", "rmse", "mae", "regret", "cost", "perplexity", "nll", "err"}
_OTHER_OUTCOMES = {"fps", "sps", "time", "seconds", "std", "sem", "var", "mean", "min", "max", "median", "length", "ci"}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _bare(name: str) -> str:
    return _DECLARED.sub("", name.strip())


@lru_cache(maxsize=4096)
def role(name: str) -> tuple[str, int] | None:
    """Our name for a column such as `Env`, `train_cfg.seed` or `eval/return`, and how sure that is, from 0 to 3."""
    whole, last = fold(_bare(name)), fold(re.split(r"[./]", name)[-1])
    if declared(name):  # a parameter can name the setting, but `config.steps` is not the time
        found = _MEANINGS.get(whole), _MEANINGS.get(last)
        return next(((ours, rank) for rank, ours in enumerate(found, 1) if ours in SYNONYMS), None)
    if name.strip() == "_step":  # Weights & Biases counts its calls, so any other step is better
        return "step", 2
    if ours := _MEANINGS.get(whole):
        return ours, int(whole != fold(ours))
    if (ours := _MEANINGS.get(last)) in ("score", "step") or (ours in SYNONYMS and "." in name):
        return (ours, 2) if ours == "score" or "/" in name or ours in SYNONYMS or _LOGGED.match(name) else None
    if whole in _WEAK:
        return _WEAK[whole], 3
    words = [word for word in _words(name) if word not in ("mean", "avg", "average")]
    return ("score", 3) if words and words[-1] in _GAINS else None


def meaning(name: str) -> str | None:
    return found[0] if (found := role(name)) else None


def score_kind(name: str) -> str:
    """What a score's name says of it."""
    words = set(_words(name))
    if words & {"eval", "evaluation", "evaluations", "test", "val", "valid", "validation"}:
        return "evaluation"
    known = fold(name).endswith(("eprewmean", "chartsepisodicreturn", "episoderewardmean", "episodereturnmean"))
    return "training" if known or words & {"train", "training", "rollout"} else "unstated"


def named_as_cost(name: str) -> bool:
    return bool(_COSTS.intersection(_words(name))) and not {"neg", "negative"}.intersection(_words(name))


def declared(name: str) -> bool:
    """Whether a tracker has marked a column as a parameter, as in `params.lr`."""
    return bool(_DECLARED.match(name.strip()))


def usual_parameter(name: str) -> bool:
    return declared(name) or ("/" not in name and fold(name.rpartition(".")[2]) in _USUAL_PARAMETERS)


def named_as_outcome(name: str) -> bool:
    """Such as `Loss/value` or `final_loss`."""
    return not declared(name) and ("/" in name or bool({*_words(name)[-1:]} & (_GAINS | _COSTS | _OTHER_OUTCOMES)))


def bookkeeping(name: str) -> bool:
    """Whether a column is one that trackers add, or that they mark as a metric."""
    own = meaning(name) in ("run", "state") or fold(_bare(name)) in _BOOKKEEPING
    return not name.strip() or own or bool(_LOGGED.match(name))


def parameter_name(name: str) -> str:
    """`params.Batch Size` is `batch_size`."""
    return re.sub(r"\s+", "_", _bare(name)).lower()


def spelt_like(wanted: str, names: Iterable[str]) -> str | None:
    """The column that a user means, whatever its case and with or without its prefix."""
    names = list(names)
    return next((name for key in (str, fold, parameter_name) for name in names if key(name) == key(wanted)), None)
