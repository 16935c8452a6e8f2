"""Check the CUDA path of all four agents, and print their speeds. Needs the training dependencies and MinAtar.

PYTHONPATH=src python benchmarks/gpu_check.py
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
from gradient_accuracy import Float64
from tampering import CHANGES
from torch import Tensor, nn
from training_speed import AGENTS, build, steps_per_second, train

from retune import machine
from retune.attention.network import Memory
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
_MOST_PROCESSES = 8
_IN_TITLE = ("game", "agent_name", "conv_activation")
# The most relative error in the loss and in the gradient. A ReLU that rounding flips moves a gradient far more.
BOUNDS = {"float32": (1e-4, 1e-2), "TF32": (1e-2, 1e-1)}

Check = Callable[[str, dict[str, Any], Path], Iterator[tuple[str, bool]]]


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


def in_float64(agent: Any) -> None:
    """Have an agent on the CPU compute its next loss in double precision."""
    if hasattr(agent, "replay"):
        agent.online.double()
        agent.target.double()
        agent.backend, agent.support, single = Float64(), agent.support.double(), agent.losses
        agent.losses = lambda batch: single(
            batch._replace(r_t=batch.r_t.double(), discount_t=batch.discount_t.double())
        )
        return
    agent.expect_own_code()
    for module in agent.network.double().modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.register_forward_pre_hook(lambda _module, inputs: inputs[0].double())
    agent.memory = Memory(*(part.double() for part in agent.memory))
    agent.rollout_memory = Memory(*(part.double() for part in agent.rollout_memory))
    agent.outcomes = agent.outcomes.double()


def against_float64(name: str, parameters: dict[str, Any], file: Path) -> Iterator[tuple[str, bool]]:
    """Give a trainer on each device the same state, batch and draws."""
    parameters = parameters | ({"backend": "torch"} if name in ("der", "drq_eps") else {})
    cpu, gpu = make(name, parameters | {"device": "cpu"}), make(name, parameters)
    value = hasattr(cpu.agent, "replay")
    train(cpu, 105)
    checkpoint.save(file, cpu.state())
    with checkpoint.load(file) as state:
        gpu.restore(state)
    for part in ["uniform", "normal"] if value else ["inputs", "choices", "outcomes"]:
        copy_into(getattr(gpu.agent, part), getattr(cpu.agent, part))
    in_float64(cpu.agent)
    loss, gradient = loss_and_gradient(cpu.agent)
    for precision, bounds in BOUNDS.items():
        use_tf32(precision == "TF32")
        gpu_loss, gpu_gradient = loss_and_gradient(gpu.agent)
        errors = error([gpu_loss], [loss]), error(gpu_gradient, gradient)
        passed = errors[0] < bounds[0] and errors[1] < bounds[1]
        yield f"{precision} against float64: loss {errors[0]:.0e}, gradient {errors[1]:.0e}", passed


def outcome(run: Any) -> tuple[Any, list[bytes]]:
    train(run, _RATE_CHANGES_AT)
    run.agent.optimiser.rate /= 2  # a graph must notice
    train(run)
    run.evaluate()
    return run.history, [tensor.cpu().numpy().tobytes() for tensor in run.agent.weights().values()]


def against_itself(name: str, parameters: dict[str, Any], file: Path) -> Iterator[tuple[str, bool]]:
    parameters = parameters | {"eval_episodes": 2}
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


def when_changed(title: str, name: str, parameters: dict[str, Any], _file: Path) -> Iterator[tuple[str, bool]]:
    """Make a change once the graphs have been recorded."""
    outcomes = []
    for graphs in (True, False):
        run = make(name, parameters | {"eval_episodes": 2, "cuda_graphs": graphs})
        train(run, _RATE_CHANGES_AT)
        torch.manual_seed(0)
        CHANGES[title](run.agent, run.agent.online.hidden[0] if name == "der" else run.agent.network.from_hidden)
        outcomes.append(outcome(run))
    yield f"{title}: equals plain torch, bit for bit", outcomes[0] == outcomes[1]


def report(check: Check, name: str, parameters: dict[str, Any]) -> int:
    """Print a check's outcomes, and return how many failed."""
    title = " ".join([name, *(parameters[key] for key in _IN_TITLE if key in parameters)])
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for what, passed in check(name, parameters, Path(scratch, "checkpoint.zip")):
            print(f"{'ok' if passed else 'FAILED':7}{title:26}{what}", flush=True)
            failures += not passed
    return failures


def main(device: str) -> int:
    print(f"{torch.cuda.get_device_name(device) if device != 'cpu' else device}, torch {torch.__version__}")
    checks: list[tuple[Check, str, dict[str, Any]]] = [
        (check, name, parameters) for name, parameters in CASES for check in (against_float64, against_itself)
    ]
    for name, parameters in (("der", VALUE | {"target_update_period": 50}), ("tda", ATTENTION)):
        checks += [(partial(when_changed, title), name, parameters) for title in CHANGES]
    with ProcessPoolExecutor(min(machine.cores(), _MOST_PROCESSES), get_context("spawn")) as pool:
        jobs = [pool.submit(report, check, name, parameters | {"device": device}) for check, name, parameters in checks]
        failures = sum(job.result() for job in jobs)
    for name in AGENTS:
        graph, eager = (steps_per_second(name, 3, device=device, cuda_graphs=graphs) for graphs in (True, False))
        print(f"{name:8}{graph:7,.0f} steps/s as graphs,{eager:7,.0f} eagerly", flush=True)
    print(f"{failures} checks failed" if failures else "All checks passed")
    return bool(failures)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device here, so nothing was checked.")
    sys.exit(main("cuda"))
