"""Dopamine's own updates, run by a Python that has `dopamine-rl==4.1.2`: `dopamine_updates.py IN.npz OUT.npz`.

Weights come and go in torch's layout. Each update's noise is returned, as the standard normal draws behind it.
"""

import sys
from unittest.mock import Mock

import numpy as np

unused = ("baselines", "baselines.common", "tensorflow_probability", "tensorflow_probability.substrates")
sys.modules.update({name: Mock() for name in unused})  # Dopamine imports these, and a fresh install lacks them


def main(given, path):
    import jax
    from dopamine.jax import networks
    from dopamine.jax.agents.dqn.dqn_agent import create_optimizer
    from dopamine.jax.agents.full_rainbow.full_rainbow_agent import train

    der, actions = bool(given["der"]), int(given["actions"])
    dense = "NoisyNetwork" if der else "Dense"
    layers = {f"convs.{n}": f"Conv_{n}" for n in range(3)}
    layers |= {"hidden.0": f"{dense}_0", "advantage": f"{dense}_1", "value": f"{dense}_2"}
    places = {}
    for ours, theirs in layers.items():
        plain = {"weight": "kernel", "bias": "bias"}
        noisy = {"weight": "kernel_mu", "bias": "bias_mu", "weight_sigma": "kernel_sigma", "bias_sigma": "bias_sigma"}
        places |= {f"{ours}.{a}": (theirs, b) for a, b in (noisy if theirs.startswith("Noisy") else plain).items()}
    online = {"params": {layer: {} for layer in layers.values()}}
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
    np.savez(path, **made)


if __name__ == "__main__":
    main(np.load(sys.argv[1]), sys.argv[2])
