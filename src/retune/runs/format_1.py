"""Opening run folders and checkpoints of format 1. They are brought up to date as they are read, and not rewritten."""

from typing import Any

import numpy as np

# Format 1 did not store the defaults. These are those of revision 1, the only one that wrote it.
SCHEDULES = {
    "100k": {"iterations": 10, "steps_per_iteration": 10_000},
    "40M": {"iterations": 40, "steps_per_iteration": 250_000},
}
_VALUE = {
    "max_episode_steps": 27_000, "eval_episodes": 100, "sticky_actions": 0.0, "adam_epsilon": 1.5e-4,
    "learning_rate": 1e-4, "weight_decay": 0.0, "batch_size": 32, "discount": 0.99, "update_horizon": 10,
    "update_period": 1, "min_replay_history": 1600, "replay_capacity": 1_000_000, "reward_clipping": True,
    "conv_activation": "relu", "dense_activation": "relu", "conv_normalization": "none", "dense_normalization": "none",
    "conv_width": 1.0, "conv_layers": 3, "conv_blocks": 1, "dense_width": 512, "dense_layers": 1,
    "training_noops": 0, "max_return": 10.0,
}  # fmt: skip
_ATTENTION = {
    "iterations": 70, "steps_per_iteration": 240_000, "max_episode_steps": 27_000, "eval_episodes": 100,
    "sticky_actions": 0.25, "heads": 4, "learning_rate": 1e-4, "discount": 0.99, "gae_lambda": 1.0,
    "entropy_weight": 0.01, "critic_weight": 0.5, "reward_clipping": True, "head_entropy_weight": 0.01,
    "head_credit": "masked_step", "rollout_steps": 20, "parallel_games": 16, "max_gradient_norm": 40.0, "frame_skip": 4,
    "max_pool": True, "conv_lstm": "between", "snapshot_period": 5, "snapshot_games": 10, "baselines": False,
}  # fmt: skip
_DEFAULTS: dict[str, dict[str, Any]] = {
    "der": _VALUE
    | {"target_update_period": 2000, "exploration_epsilon": 0.0, "num_atoms": 51, "loss": "cross_entropy"},
    "drq_eps": _VALUE | {"target_update_period": 1, "exploration_epsilon": 0.01, "num_atoms": 0, "loss": "huber"},
    "tda": _ATTENTION,
    "dtda": _ATTENTION,
}


def upgrade_description(stored: dict[str, Any]) -> dict[str, Any]:
    config = stored["config"]
    defaults = _DEFAULTS[config["agent"]] | SCHEDULES.get(config.get("regime"), {})
    steps = config["iterations"] * config["steps_per_iteration"]
    regime = config.get("regime") or (f"{steps / 1e6:g}M" if steps >= 1e6 else f"{steps / 1e3:g}k")
    setting = {name: config[name] for name in ("agent", "game", "seed")} | {"regime": regime}
    return stored | setting | {"config": defaults | config, "defaults": defaults}


def upgrade_checkpoint(stored: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """For a value agent. The attention agents have a newer revision, which never continues an older run."""
    old = stored["trainer"]
    agent = old["agent"] | {name: old[name] for name in ("step", "rng", "scheduled_network", "stack")}
    threads, normalised = config["threads"], {config["conv_normalization"], config["dense_normalization"]} != {"none"}
    backend = "auto" if threads == 1 and config["batch_size"] >= 16 and not normalised else "torch"  # as it was then
    updates = int(np.asarray(agent["optimiser"]["count"]))
    return {
        "step": old["step"],
        "record": old["record"],
        "iteration_start": old["iteration_start"],
        "episode_over": False,  # format 1 began the next episode before it saved
        "seconds": stored["seconds"],
        "logged": {},
        "last_point": (old["step"], stored["seconds"]),
        "parts": {
            "env": old["console"],
            "agent": agent | {"threads": threads, "backend": backend, "updates": [updates, updates]},
        },
    }
