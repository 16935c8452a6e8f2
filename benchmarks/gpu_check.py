"""Check the CUDA path of all four agents, and print their speeds. Needs the training dependencies and MinAtar.

PYTHONPATH=src python benchmarks/gpu_check.py
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from tampering import CHANGES
from torch import Tensor
from training_speed import AGENTS, build, steps_per_second, train

from retune.compute.device import use_tf32
from retune.compute.tensors import copy_into
from retune.runs import checkpoint
from retune.value.losses import huber_double_q
from retune.value.network import QNetwork

VALUE = {"iterations": 3, "steps_per_iteration": 150, "max_episode_steps": 150, "min_replay_history": 100}
ATTENTION = {
    "env_processes": 1,
    "iterations": 3,
    "steps_per_iteration": 160,
    "max_episode_steps": 50,
    "parallel_games": 4,
    "baselines": False,
}
UNUSUAL = {"conv_normalization": "batch", "dense_normalization": "layer", "conv_activation": "glu", "batch_size": 4}
CASES = [
    ("der", VALUE | {"target_update_period": 50, "replay_capacity": 200}),
    ("drq_eps", VALUE),
    ("tda", ATTENTION),
    ("dtda", ATTENTION | {"snapshot_games": 1}),
    ("dtda", ATTENTION | {"snapshot_games": 1, "env_processes": 2}),
    ("dtda", ATTENTION | {"game": "MinAtar/Breakout-v1", "rollout_steps": 20}),
    ("der", VALUE | UNUSUAL),
    ("der", VALUE | {"game": "CartPole-v1"}),
    ("drq_eps", VALUE | {"game": "retune/Catch-v0"}),
    ("drq_eps", VALUE | {"agent_name": "own_loss"}),
    ("drq_eps", VALUE | {"agent_name": "own_network"}),
]
_RATE_CHANGES_AT = 320
# The most relative error in the loss and in the gradient. A ReLU that rounding flips moves a gradient far more.
BOUNDS = {"float32": (1e-4, 1e-2), "TF32": (1e-2, 1e-1)}


def own_loss(q_tm1: Tensor, *rest: Tensor) -> Tensor:
    """A user's loss that reads a value in Python, which a CUDA graph could not replay."""
    return huber_double_q(q_tm1, *rest) + 0.01 * (float(q_tm1.detach().mean()) > 0) * q_tm1.square().mean(1)


class OwnNetwork(QNetwork):
    """A user's network that may be replayed as a graph."""

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        return super().forward(2 * x - 1, noise)


def make(name: str, parameters: dict[str, Any]) -> Any:
    variants = {"own_loss": {"loss": own_loss}, "own_network": {"network": OwnNetwork, "graph_safe": True}}
    return build(name, parameters, **variants.get(parameters.get("agent_name", ""), {}))


def error(ours: list[Tensor], reference: list[Tensor]) -> float:
    a, b = (torch.cat([part.detach().flatten().cpu().double() for part in parts]) for parts in (ours, reference))
    return float((a - b).norm() / b.norm())


def loss_and_gradient(agent: Any) -> tuple[Tensor, list[Tensor]]:
    if hasattr(agent, "replay"):
        indices, weights = agent.replay.sample(agent.uniform[0])
        loss = (agent.losses(agent.replay.batch(indices)) * (1 if weights is None else weights)).mean()
    else:
        agent.forget_passes()
        loss = agent.loss(agent.rollout(), agent.config)
    return loss, list(torch.autograd.grad(loss, agent.optimiser.parameters))


def against_cpu(name: str, parameters: dict[str, Any], device: str, file: Path) -> Iterator[tuple[str, bool]]:
    """Give a trainer on each device the same state, batch and draws."""
    parameters = parameters | ({"backend": "torch"} if name in ("der", "drq_eps") else {})
    cpu, gpu = make(name, parameters | {"device": "cpu"}), make(name, parameters | {"device": device})
    value = hasattr(cpu.agent, "replay")
    train(cpu, 105)
    checkpoint.save(file, cpu.state())
    with checkpoint.load(file) as state:
        gpu.restore(state)
    for part in ["uniform", "normal"] if value else ["inputs", "choices", "outcomes"]:
        copy_into(getattr(gpu.agent, part), getattr(cpu.agent, part))
    loss, gradient = loss_and_gradient(cpu.agent)
    for precision, bounds in BOUNDS.items():
        use_tf32(precision == "TF32")
        gpu_loss, gpu_gradient = loss_and_gradient(gpu.agent)
        errors = error([gpu_loss], [loss]), error(gpu_gradient, gradient)
        passed = errors[0] < bounds[0] and errors[1] < bounds[1]
        yield f"{precision} against CPU: loss {errors[0]:.0e}, gradient {errors[1]:.0e}", passed


def outcome(run: Any) -> tuple[Any, list[bytes]]:
    train(run, _RATE_CHANGES_AT)
    run.agent.optimiser.rate /= 2  # a graph must notice
    train(run)
    run.evaluate()
    return run.history, [tensor.cpu().numpy().tobytes() for tensor in run.agent.weights().values()]


def against_itself(name: str, parameters: dict[str, Any], device: str, file: Path) -> Iterator[tuple[str, bool]]:
    parameters = parameters | {"device": device, "eval_episodes": 2}
    graphed = outcome(make(name, parameters))
    yield "graph equals eager, bit for bit", graphed == outcome(make(name, parameters | {"cuda_graphs": False}))
    if parameters.get("env_processes", 1) > 1:
        yield "several processes equal one", graphed == outcome(make(name, parameters | {"env_processes": 1}))
    first, second = make(name, parameters), make(name, parameters)
    train(first, 230)
    checkpoint.save(file, first.state())
    with checkpoint.load(file) as state:
        second.restore(state)
    yield "resumed equals unbroken, bit for bit", graphed == outcome(second)


def when_changed(name: str, parameters: dict[str, Any], device: str) -> Iterator[tuple[str, bool]]:
    """Make each change once the graphs have been recorded."""
    for title, change in CHANGES.items():
        outcomes = []
        for graphs in (True, False):
            run = make(name, parameters | {"device": device, "eval_episodes": 2, "cuda_graphs": graphs})
            train(run, _RATE_CHANGES_AT)
            torch.manual_seed(0)
            change(run.agent, run.agent.online.hidden[0] if name == "der" else run.agent.network.from_hidden)
            outcomes.append(outcome(run))
        yield f"{title}: equals plain torch, bit for bit", outcomes[0] == outcomes[1]


def main(device: str) -> int:
    print(f"{torch.cuda.get_device_name(device) if device != 'cpu' else device}, torch {torch.__version__}")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for (name, parameters), check in itertools.product(CASES, (against_cpu, against_itself)):
            title = " ".join(
                [
                    name,
                    *(str(parameters[key]) for key in ("game", "agent_name", "conv_activation") if key in parameters),
                ]
            )
            for what, passed in check(name, parameters, device, Path(scratch, "checkpoint.zip")):
                print(f"{'ok' if passed else 'FAILED':7}{title:26}{what}", flush=True)
                failures += not passed
    for name, parameters in (("der", VALUE | {"target_update_period": 50}), ("tda", ATTENTION)):
        for what, passed in when_changed(name, parameters, device):
            print(f"{'ok' if passed else 'FAILED':7}{name:26}{what}", flush=True)
            failures += not passed
    for name in AGENTS:
        graph, eager = (steps_per_second(name, 3, device=device, cuda_graphs=graphs) for graphs in (True, False))
        print(f"{name:8}{graph:7,.0f} steps/s as graphs,{eager:7,.0f} eagerly", flush=True)
    print(f"{failures} checks failed" if failures else "All checks passed")
    return bool(failures)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device here, so nothing was checked.")
    sys.exit(main("cuda"))
