"""Dopamine's side of each comparison, for a Python that has `dopamine-rl==4.1.2`.

in_dopamine.py FUNCTION IN.npz OUT.npz
"""

import sys
from unittest.mock import Mock

import numpy as np

unused = ("baselines", "baselines.common", "tensorflow_probability", "tensorflow_probability.substrates")
sys.modules.update({name: Mock() for name in unused})  # Dopamine imports these, and a fresh install lacks them


def weight_names(der):
    """From our name for each tensor to Dopamine's layer and part."""
    dense = "NoisyNetwork" if der else "Dense"
    layers = {f"convs.{n}": f"Conv_{n}" for n in range(3)}
    layers |= {"hidden.0": f"{dense}_0", "advantage": f"{dense}_1", "value": f"{dense}_2"}
    plain = {"weight": "kernel", "bias": "bias"}
    noisy = {"weight": "kernel_mu", "bias": "bias_mu", "weight_sigma": "kernel_sigma", "bias_sigma": "bias_sigma"}
    return {
        f"{ours}.{a}": (theirs, b)
        for ours, theirs in layers.items()
        for a, b in (noisy if theirs.startswith("Noisy") else plain).items()
    }


def initial_weights(given):
    import jax
    from dopamine.jax import networks

    der, key = bool(given["der"]), jax.random.PRNGKey(0)
    atoms = 51 if der else 1
    network = networks.FullRainbowNetwork(int(given["actions"]), atoms, noisy=der, distributional=der)
    made = network.init(key, np.zeros((84, 84, 4)), np.zeros(atoms), key=key)["params"]
    return {name: made[layer][part] for name, (layer, part) in weight_names(der).items()}


def exploration(given):
    from dopamine.jax.agents.dqn.dqn_agent import linearly_decaying_epsilon

    return {"epsilon": [linearly_decaying_epsilon(5000, step, 1600, 0.01) for step in given["steps"]]}


def augmentation(given):
    import jax
    from dopamine.labs.atari_100k.atari_100k_rainbow_agent import preprocess_inputs_with_augmentation

    return {"images": preprocess_inputs_with_augmentation(given["images"], True, jax.random.PRNGKey(0))}


def play(given):
    """One episode of the given actions."""
    import gin
    from dopamine.discrete_domains.atari_lib import create_atari_environment

    gin.bind_parameter("AtariPreprocessing.terminal_on_life_loss", True)
    env = create_atari_environment(str(given["game"]), sticky_actions=False)
    first, steps = env.reset(), []
    for action in given["actions"]:
        steps.append(env.step(action)[:3])
        if env.game_over:
            break
    return dict(zip(("frames", "rewards", "terminal"), zip(*steps, strict=True), strict=True)) | {"first": first}


def updates(given):
    """Weights come and go in torch's layout. Each update's noise is returned, as the normal draws behind it."""
    import jax
    from dopamine.jax import networks
    from dopamine.jax.agents.dqn.dqn_agent import create_optimizer
    from dopamine.jax.agents.full_rainbow.full_rainbow_agent import train

    der, actions = bool(given["der"]), int(given["actions"])
    places = weight_names(der)
    online = {"params": {layer: {} for layer, _ in places.values()}}
    for name, (layer, part) in places.items():
        weight = given[name]
        online["params"][layer][part] = weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T

    atoms = 51 if der else 1
    network = networks.FullRainbowNetwork(actions, atoms, noisy=der, distributional=der)
    optimiser = create_optimizer("adam", learning_rate=1e-4, eps=1.5e-4)
    target, moments, rng, made = online, optimiser.init(online), jax.random.PRNGKey(0), {"losses": [], "normal": []}
    for batch in zip(*(given[name] for name in ("s_tm1", "a_tm1", "s_t", "r_t", "terminal", "weights")), strict=True):
        draws = []
        for key in jax.random.split(rng, 3)[:2]:  # for the states and for the next states, as `train` splits it
            sizes = [given[f"{name}.weight"].shape[::-1] for name in ("hidden.0", "value", "advantage")]
            p, q = jax.random.split(key)
            pairs = [(jax.random.normal(p, [n, 1]), jax.random.normal(q, [1, m])) for n, m in sizes]
            draws.append(np.concatenate([np.ravel(part) for pair in pairs for part in pair]))
        support = np.linspace(-10, 10, atoms, dtype=np.float32)
        settings = {"cumulative_gamma": 0.99**10, "double_dqn": True, "distributional": der, "mse_loss": False}
        moments, online, losses, _, rng = train(
            network, online, target, optimiser, moments, *batch, support, rng=rng, **settings
        )
        target = target if der else online
        made["losses"].append(losses)
        made["normal"].append(draws)
    for name, (layer, part) in places.items():
        weight = np.asarray(online["params"][layer][part])
        made[name] = weight.transpose(3, 2, 0, 1) if weight.ndim == 4 else weight.T
    return made


if __name__ == "__main__":
    function, given, made = sys.argv[1:]
    np.savez(made, **globals()[function](np.load(given)))
