"""How far the compiled back end's gradients are from float64, at every update from the first, on real frames.

python benchmarks/gradient_accuracy.py UPDATES 'agent: der' 'conv_normalization: layer' ...

Each further argument is one network, as parameters in YAML. The error is that of the worst tensor. torch's own float32
is measured on the same batches, since rounding flips a ReLU now and then in any implementation.
"""

import copy
import sys
from typing import Any

import torch
import yaml
from torch import Tensor

from retune.agents import build
from retune.notebook_code import training_loop
from retune.runs.training import Training
from retune.value.agent import ValueAgent
from retune.value.backend import Backend
from retune.value.config import ValueConfig

BASE = {"game": "Breakout", "batch_size": 16, "dense_width": 64, "min_replay_history": 200, "backend": "compiled"}


class Float64(Backend):
    def forward(self, network: torch.nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        return network(x.double(), None if noise is None else noise.double())


def gradients(agent: ValueAgent, backend: Backend) -> list[Tensor]:
    """Of the next update, from a copy of the networks."""
    twin, kind = copy.copy(agent), torch.float64 if isinstance(backend, Float64) else torch.float32
    twin.online, twin.target = (network.to(kind) for network in copy.deepcopy((agent.online, agent.target)))
    twin.backend, twin.support = backend, agent.support.to(kind)
    batch = agent.replay.batch(agent.replay.sample(agent.uniform[0])[0])
    loss = twin.losses(batch._replace(r_t=batch.r_t.to(kind), discount_t=batch.discount_t.to(kind))).mean()
    return list(torch.autograd.grad(loss, list(twin.online.parameters())))


def errors(updates: int, changes: dict[str, Any]) -> Tensor:
    """[updates, 2]: of the compiled back end, and of torch."""
    config = ValueConfig.parse(BASE | changes | {"device": "cpu"})
    env, agent = build(config)
    run, rows = Training(config, env, agent), []
    agent.uniform.uniform_(generator=agent.generator)
    agent.normal.normal_(generator=agent.generator)
    for update in range(updates):
        run.pause_at = config.min_replay_history + update
        training_loop(config.family)(env, agent, run)
        exact = gradients(agent, Float64())
        floor = 1e-6 * max(gradient.norm() for gradient in exact)  # a bias before batch normalisation has no gradient
        rows.append(
            [
                max(
                    (ours - true).norm() / true.norm()
                    for ours, true in zip(gradients(agent, backend), exact, strict=True)
                    if true.norm() > floor
                )
                for backend in (agent.backend, Backend())
            ]
        )
    return torch.tensor(rows)


if __name__ == "__main__":
    for network in sys.argv[2:]:
        compiled, plain = errors(int(sys.argv[1]), yaml.safe_load(f"{{{network}}}")).T
        print(
            f"{network:50}compiled: {compiled.max():.0e}, over 1% at {torch.where(compiled > 0.01)[0].tolist()}; ",
            end="",
        )
        print(f"torch: {plain.max():.0e}, over 1% at {torch.where(plain > 0.01)[0].tolist()}", flush=True)
