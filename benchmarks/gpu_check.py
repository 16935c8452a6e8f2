"""Check the CUDA path of all four agents, and print their speeds. Needs only the training dependencies.

PYTHONPATH=src python benchmarks/gpu_check.py
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from training_speed import AGENTS, build, steps_per_second

from retune.compute.device import use_tf32
from retune.compute.tensors import fill
from retune.runs import checkpoint

VALUE = {"iterations": 3, "steps_per_iteration": 150, "max_episode_steps": 150, "min_replay_history": 100}
ATTENTION = {"iterations": 3, "steps_per_iteration": 160, "max_episode_steps": 50, "parallel_games": 4}
UNUSUAL = {"conv_normalization": "batch", "dense_normalization": "layer", "conv_activation": "glu", "batch_size": 4}
CASES = [
    ("der", VALUE | {"target_update_period": 50, "replay_capacity": 200}),
    ("drq_eps", VALUE),
    ("tda", ATTENTION),
    ("dtda", ATTENTION | {"snapshot_games": 1}),
    ("der", VALUE | UNUSUAL),
]
# The most relative error in the loss and in the gradient. A ReLU that rounding flips moves a gradient far more.
BOUNDS = {"float32": (1e-4, 1e-2), "TF32": (1e-2, 1e-1)}


def error(ours: list[Tensor], reference: list[Tensor]) -> float:
    a, b = (torch.cat([part.detach().flatten().cpu().double() for part in parts]) for parts in (ours, reference))
    return float((a - b).norm() / b.norm())


def loss_and_gradient(agent: Any) -> tuple[Tensor, list[Tensor]]:
    if hasattr(agent, "replay"):
        indices, weights = agent.replay.sample(agent.uniform[0])
        loss = (agent.losses(agent.replay.batch(indices)) * (1 if weights is None else weights)).mean()
    else:
        loss = agent.loss()
    return loss, list(torch.autograd.grad(loss, agent.optimiser.parameters))


def against_cpu(name: str, parameters: dict[str, Any], device: str, file: Path) -> Iterator[tuple[str, bool]]:
    """Give a trainer on each device the same state, batch and draws."""
    parameters = parameters | {"threads": 2}  # so that the CPU runs torch's own kernels
    cpu, gpu = build(name, parameters | {"device": "cpu"}), build(name, parameters | {"device": device})
    value = hasattr(cpu.agent, "replay")
    list(itertools.islice(cpu.train(), 105 if value else 2))
    checkpoint.save(file, cpu.state())
    with checkpoint.load(file) as state:
        gpu.restore(state)
    for part in (
        ["uniform", "normal"] if value else ["rollout", "choices", "outcomes", "now", "gumbel", "rollout_memory"]
    ):
        fill(getattr(gpu.agent, part), getattr(cpu.agent, part))
    loss, gradient = loss_and_gradient(cpu.agent)
    for precision, bounds in BOUNDS.items():
        use_tf32(precision == "TF32")
        gpu_loss, gpu_gradient = loss_and_gradient(gpu.agent)
        errors = error([gpu_loss], [loss]), error(gpu_gradient, gradient)
        passed = errors[0] < bounds[0] and errors[1] < bounds[1]
        yield f"{precision} against CPU: loss {errors[0]:.0e}, gradient {errors[1]:.0e}", passed


def outcome(trainer: Any) -> tuple[Any, list[bytes]]:
    list(trainer.train())
    list(trainer.evaluate())
    return trainer.record, [tensor.cpu().numpy().tobytes() for tensor in trainer.weights().values()]


def against_itself(name: str, parameters: dict[str, Any], device: str, file: Path) -> Iterator[tuple[str, bool]]:
    parameters = parameters | {"device": device, "eval_episodes": 2}
    graphed = outcome(build(name, parameters))
    yield "graph equals eager, bit for bit", graphed == outcome(build(name, parameters | {"cuda_graphs": False}))
    first, second = build(name, parameters), build(name, parameters)
    next(step for step in first.train() if step >= 230)
    checkpoint.save(file, first.state())
    with checkpoint.load(file) as state:
        second.restore(state)
    yield "resumed equals unbroken, bit for bit", graphed == outcome(second)


def main(device: str) -> int:
    print(f"{torch.cuda.get_device_name(device) if device != 'cpu' else device}, torch {torch.__version__}")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for (name, parameters), check in itertools.product(CASES, (against_cpu, against_itself)):
            title = name + (" (norms, glu)" if "batch_size" in parameters else "")
            for what, passed in check(name, parameters, device, Path(scratch, "checkpoint.zip")):
                print(f"{'ok' if passed else 'FAILED':7}{title:18}{what}", flush=True)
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
