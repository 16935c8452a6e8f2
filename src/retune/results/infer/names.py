"""What the names of a user's columns and tags say about them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from retune.errors import DataError, did_you_mean, some
from retune.spelling import SYNONYMS, fold


def _folded(words: str) -> set[str]:
    return set(map(fold, words.split()))


# The columns that we know, and what else they are called.
_ROLES = {name: " ".join(words) for name, words in SYNONYMS.items()} | {
    "hyperparameter": "hyperparam hparam parameter param",
    "value": "hyperparameter_value param_value",
    "iteration": "iter training_iteration",
    "step": "steps global_step timestep timesteps env_step env_steps timesteps_total num_timesteps agent_steps "
    "num_env_steps_sampled_lifetime time/total_timesteps total_env_interacts",
    "score": "return returns reward final_score final_return episode_return episodic_return eval_return mean_return "
    "episode_reward mean_reward ep_rew_mean episode_reward_mean episode_return_mean eval_reward eval_score "
    "train_return average_ep_ret",
    "run": "run_id run_name run_uuid name id trial trial_id",
    "state": "status",
    "score_kind": "",
    "is_default": "",
    "diverged": "",
    "lower_is_better": "",
}
ROLES = list(_ROLES)
_MEANINGS = {word: ours for ours, words in _ROLES.items() for word in _folded(f"{ours} {words}")}
LEAST_SURE = 3
# These count only where no surer name has the role.
_WEAK = dict.fromkeys(_folded("budget frame frames total_timesteps total_steps training_steps"), "step")
_WEAK |= {"epoch": "iteration", "episode": "iteration", "performance": "score", "objective": "score"}
_WEAK |= {"number": "run", "rep": "seed", "repeat": "seed"}
# What trackers add, and the options of a script that change no score.
_BOOKKEEPING = _folded(
    "notes note comment comments user tags created created_at updated runtime duration sweep group job_type start_time "
    "end_time timestamp date wall_time hostname host experiment_id artifact_uri description source_type source_name "
    "index datetime_start datetime_complete commit github gpu_type gpu_count logdir log_dir output_dir device uuid pid "
    "node_ip experiment_tag log_folder tensorboard_log verbose progress log_interval save_freq save_model num_threads "
    "eval_episodes n_eval_episodes n_eval_envs eval_freq eval_interval evaluation_interval evaluation_duration "
    "capture_video upload_model track wandb_project_name wandb_entity wandb_tags"
)
_USUAL_PARAMETERS = _folded(
    "lr learning_rate batch_size gamma discount gae_lambda ent_coef tau weight_decay optimizer optimiser n_steps "
    "buffer_size clip_range hidden_size activation revision code protocol"
)
RUN_LENGTHS = {"iterations", "steps_per_iteration", "total_timesteps", "n_timesteps", "total_steps", "max_steps"}
RUN_LENGTHS |= {"epochs"}
_DECLARED = re.compile(r"^(?:(?:params?|config|hparams?|hp_config|hyperparameters)[./]|params[_ ])", re.IGNORECASE)
_LOGGED = re.compile(r"^(_|unnamed: |(metrics|summary|tags|system)[./]|(system|user)_attrs_)", re.IGNORECASE)
_GAINS = _folded("return returns ret reward rewards score scores success accuracy hns")
_LOSSES = _folded("loss error mse rmse mae regret perplexity nll err")
_OTHER_OUTCOMES = _folded("fps sps time seconds solved")
_STATISTICS = _folded("mean avg average median std sem var min max ci rate")
_EVALUATION = _folded("eval evaluation evaluations test val valid validation")
_TRAINING = _folded("train training rollout")


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _bare(name: str) -> str:
    return _DECLARED.sub("", name.strip())


def _ends_in(name: str, wanted: set[str], passing_over: set[str]) -> bool:
    words = [word for word in _words(name) if word not in passing_over]
    return bool(words) and words[-1] in wanted


@lru_cache(maxsize=4096)
def role(name: str) -> tuple[str, int] | None:
    """Our name for a column such as `Env`, `train_cfg.seed` or `eval/return`, and a rank: 0 is the surest."""
    whole = _MEANINGS.get(fold(_bare(name)))
    last = _MEANINGS.get(fold(re.split(r"[./]", name)[-1]))
    if declared(name):  # a parameter can name the setting, but `config.steps` is not the time
        if whole in SYNONYMS:
            return whole, 1
        return (last, 2) if last in SYNONYMS else None
    if name.strip() == "_step":  # Weights & Biases counts its calls, so any other step is better
        return "step", 2
    if whole:
        return whole, 0 if fold(name) == fold(whole) else 1
    if last == "score" or (last in SYNONYMS and "." in name):
        return last, 2
    if last == "step" and ("/" in name or _LOGGED.match(name)):
        return last, 2
    if fold(name) in _WEAK:
        return _WEAK[fold(name)], LEAST_SURE
    if _ends_in(name, _GAINS - {"ret", "hns"}, {"mean", "avg", "average", *_EVALUATION, *_TRAINING}):
        return "score", LEAST_SURE
    return None


def meaning(name: str) -> str | None:
    found = role(name)
    return found[0] if found else None


def score_kind(name: str) -> str:
    """What a score's name says of it."""
    if _EVALUATION.intersection(_words(name)):
        return "evaluation"
    known = fold(name).endswith(("eprewmean", "chartsepisodicreturn", "episoderewardmean", "episodereturnmean"))
    return "training" if known or _TRAINING.intersection(_words(name)) else "unstated"


def named_as_gain(name: str) -> bool:
    return bool(_GAINS.intersection(_words(name)))


def named_as_loss(name: str) -> bool:
    words = set(_words(name))
    return bool(words & {*_LOSSES, "cost"}) and not words & {"neg", "negative"}


def named_as_normalised(name: str) -> bool:
    return bool({"hns", "normalised", "normalized"}.intersection(_words(name)))


def named_as_outcome(name: str) -> bool:
    """Such as `Loss/value`, `final_loss` or `return_std`."""
    return not declared(name) and ("/" in name or _ends_in(name, _GAINS | _LOSSES | _OTHER_OUTCOMES, _STATISTICS))


def declared(name: str) -> bool:
    """Whether a tracker or a reader has marked a column as a parameter, as in `params.lr`."""
    return bool(_DECLARED.match(name.strip()))


def usual_parameter(name: str) -> bool:
    return declared(name) or ("/" not in name and fold(name.rpartition(".")[2]) in _USUAL_PARAMETERS)


def bookkeeping(name: str) -> bool:
    """Whether a column changes no score, or a tracker marks it as a metric."""
    if not name.strip() or _LOGGED.match(name):
        return True
    return meaning(name) in ("run", "state") or fold(_bare(name)) in _BOOKKEEPING


def parameter_name(name: str) -> str:
    """`params.Batch Size` is `batch_size`."""
    return re.sub(r"\s+", "_", _bare(name)).lower()


def spelt_like(wanted: str, names: Iterable[str]) -> str | None:
    """The column that a user means, whatever its case and with or without its prefix."""
    names = list(names)
    return next((name for key in (str, fold, parameter_name) for name in names if key(name) == key(wanted)), None)


def column_named(wanted: str, names: Iterable[str]) -> str:
    names = list(names)
    if (found := spelt_like(wanted, names)) is None:
        raise DataError(f"There is no column {wanted!r} among {some(names, 12)}.{did_you_mean(wanted, names)}")
    return found
