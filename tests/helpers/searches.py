"""Made-up searches of six parameters. `moving` is best elsewhere in each environment, `steady` at 0.6 in all."""

import numpy as np
import optuna
import pandas as pd

NAMES = ["moving", "steady", "inert1", "inert2", "inert3", "inert4"]
OPTIMA = {"a": 0.15, "b": 0.4, "c": 0.6, "d": 0.85}


def additive(moving, steady, optimum):
    return 1 - 2 * (moving - optimum) ** 2 - 1.5 * (steady - 0.6) ** 2


def product(moving, steady, optimum):
    return np.exp(-(((moving - optimum) / 0.35) ** 2) - ((steady - 0.6) / 0.5) ** 2)


def cliff(moving, steady, optimum):
    """Past 0.85, nothing is learned."""
    return product(moving, steady, optimum) * (steady < 0.85)


def search(rng, shape, sampler, *, runs=48, noise=0.08, optima=OPTIMA):
    rows, shared = [], rng.random((runs, 6))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for (env, optimum), size in zip(optima.items(), (1, 30, 500, 4000), strict=True):

        def score(point, env=env, optimum=optimum, size=size):
            found = size * (shape(*point[:2], optimum) + rng.normal(0, noise))
            rows.append({"env": env, "seed": 0, **dict(zip(NAMES, point, strict=True)), "return": found})
            return found

        if sampler == "adaptive":
            tpe = optuna.samplers.TPESampler(seed=int(rng.integers(2**31)))
            study = optuna.create_study(direction="maximize", sampler=tpe)
            study.optimize(lambda trial: score([trial.suggest_float(name, 0, 1) for name in NAMES]), runs)
        else:
            for point in shared if sampler == "shared" else rng.random((runs, 6)):
                score(point)
    return pd.DataFrame(rows)
