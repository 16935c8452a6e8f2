"""One spelling for each name and value, however it was typed."""

import math
import re

_NOTHING = {"none", "null", "nil", "nan", "~", "non_normalization"}
_ALIASES = {"drq": "drq_eps", "drqe": "drq_eps", "drqε": "drq_eps", "drqeps": "drq_eps", "drqepsilon": "drq_eps"}
AGENT_TITLES = {"der": "DER", "drq_eps": "DrQ(ε)", "tda": "TDA", "dtda": "DTDA"}
_READABLE = {
    "adam_epsilon": "Adam's ε",
    "batch_size": "Batch size",
    "conv_activation": "Conv. activation",
    "conv_blocks": "Conv. blocks",
    "conv_layers": "Conv. layers",
    "conv_normalization": "Conv. normalisation",
    "conv_width": "Conv. width",
    "dense_activation": "Dense activation",
    "dense_layers": "Dense layers",
    "dense_normalization": "Dense normalisation",
    "dense_width": "Dense width",
    "discount": "Discount γ",
    "exploration_epsilon": "Exploration ε",
    "learning_rate": "Learning rate",
    "min_replay_history": "Min. replay history",
    "num_atoms": "Number of atoms",
    "replay_capacity": "Replay capacity",
    "reward_clipping": "Reward clipping",
    "target_update_period": "Target update period",
    "update_horizon": "Update horizon",
    "update_period": "Update period",
    "weight_decay": "Weight decay",
}
# What other people call the columns that say which run a score is from.
SYNONYMS = {
    "agent": ["algorithm", "algo", "alg", "method", "alg_type", "algo_name", "agent_name", "algorithm_name"],
    "regime": [],
    "game": ["env", "environment", "task", "env_id", "env_name", "task_name", "gym_id", "game_name"],
    "seed": ["random_seed"],
}


def fold(name: object) -> str:
    """Drop case, spaces and punctuation, so that `MsPacman`, `ms_pacman` and `Ms. Pac-Man` meet."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def agent_name(name: object) -> str:
    """Our name for one of the four agents. Any other agent keeps its own."""
    folded = fold(name)
    return _ALIASES.get(folded, folded if folded in AGENT_TITLES else str(name).strip())


def readable(parameter: str) -> str:
    """A hyper-parameter as a paper would name it. A name that the kit does not know stays as the user wrote it."""
    return _READABLE.get(parameter, parameter)


def number(text: object) -> float | None:
    """The finite number that `text` spells, if it spells one."""
    try:
        parsed = float(str(text))
    except ValueError:
        return None
    return parsed if math.isfinite(parsed) else None


def label(value: object) -> str:
    """A hyper-parameter's value as text: `1e-4` and `0.0001` get one label, as do `32` and `32.0`."""
    text = str(value).strip()
    if re.fullmatch(r"-?[1-9]\d*", text):
        return text  # a long integer would lose digits as a float
    if "_" not in text and (parsed := number(text)) is not None:  # `64_64` is two layers, not 6464
        return str(int(parsed)) if parsed.is_integer() and abs(parsed) < 1e15 else f"{parsed:.12g}"
    if text.casefold() in _NOTHING:
        return "none"
    return text.casefold() if text.casefold() in {"true", "false"} else text


def in_order(text: object) -> tuple[int, float, str]:
    """A sort key that puts numbers first, in numeric order, and then words."""
    parsed = number(text)
    return (1, 0.0, str(text)) if parsed is None else (0, parsed, str(text))
