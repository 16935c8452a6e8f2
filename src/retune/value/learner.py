"""The networks, the replay and the update. Acting and learning are functions of fixed tensors, so the same code runs
eagerly or as a replay."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from retune.compute.adam import Adam
from retune.compute.graph import Graphed, side_by_side
from retune.compute.guard import Guard
from retune.compute.tensors import copy_into, upload
from retune.value.backend import Backend, Gradient
from retune.value.config import ValueConfig
from retune.value.dense import shape_noise
from retune.value.network import QNetwork
from retune.value.observations import Observations
from retune.value.replay import Batch, Replay

_TORCH = Backend()


class Learner:
    """DER is noisy, distributional and prioritised. DrQ(ε) is none of these, and augments its images."""

    def __init__(
        self,
        config: ValueConfig,
        observations: Observations,
        network: nn.Module,
        loss: Callable[..., Tensor],
        replay: Replay,
        backend: Backend,
        device: torch.device,
        graphs: bool,
    ) -> None:
        self.config, self.observations, self.device = config, observations, device
        self.online, self.loss, self.replay, self.backend = network.to(device).eval(), loss, replay, backend
        # With a period of 1 the two networks are equal at every update, so one serves as both.
        shared = config.target_update_period == 1
        self.target = self.online if shared else copy.deepcopy(self.online).requires_grad_(False)
        self.optimiser = Adam(self.online.parameters(), config.learning_rate, config.adam_epsilon, config.weight_decay)
        self.support = torch.linspace(-config.max_return, config.max_return, max(config.num_atoms, 1)).to(device)
        self.updates, self._modules = 0, list(self.online.modules())

        self._der, self._noise_size = config.agent == "der", int(getattr(network, "noise_size", 0))
        self._augments = not self._der and observations.images
        size = config.batch_size
        self.generator = torch.Generator("cuda" if device.type == "cuda" else "cpu")
        self.uniform = torch.zeros((3, size, 2), dtype=torch.float64, device=device)  # the batch, then two crops
        self.normal = torch.zeros((2, self._noise_size + size * self._augments), device=device)  # states, next states
        self._stack = torch.from_numpy(np.zeros((1, observations.stack, *observations.shape), observations.dtype)).to(
            device
        )
        self._acting_normal = torch.zeros(self._noise_size, device=device)
        self._action = torch.zeros(1, dtype=torch.long, device=device)
        self._loss_sum = torch.zeros((), dtype=torch.float64, device=device)
        self._summed = 0  # the updates that were over when `metrics` last read that sum
        self._gradients: Sequence[Gradient] = ()
        # Batch normalisation's statistics are read by one pass and moved by another, so those must keep their order.
        overlaps = device.type == "cuda" and type(network) is QNetwork and not list(network.buffers())
        self._streams = [torch.cuda.Stream(device) for _ in range(1 if shared else 2) if overlaps]
        self._act = Graphed(self._choose, device, graphs)
        self._update = Graphed(lambda: self.update(), device, graphs, lambda: self.optimiser.settings)
        self._guard, self._built = Guard([self.online, self.target], self.optimiser, replay), self._parts()

    def _parts(self) -> tuple[object, ...]:
        methods = self.losses, self.q_values, self.update
        return self.online, self.target, self.optimiser, self.loss, self.replay, id(self.support), *methods

    def _check_fast_paths(self) -> None:
        if self._guard.holds() and self._parts() == self._built:
            return
        self._guard.changed, self._modules = True, list(self.online.modules())
        self.backend = _TORCH
        self._act.enabled = self._update.enabled = False

    def q_values(self, outputs: Tensor) -> Tensor:
        """From a network's outputs to expected returns, [B, actions]."""
        return (outputs.softmax(-1) * self.support).sum(-1) if self._der else outputs[..., 0]

    def best_action(self, stack: np.ndarray) -> int:
        """The greedy action for a stack of observations, under a new draw of the noise."""
        self._check_fast_paths()
        upload(self._stack, stack)
        if self._noise_size:
            self._acting_normal.normal_(generator=self.generator)
        self._act()
        return int(self._action)

    @torch.no_grad()
    def _choose(self) -> None:
        noise = shape_noise(self._acting_normal) if self._noise_size else None
        outputs = self.backend.forward(self.online, self.backend.to_input(self._stack, self.observations), noise)
        torch.argmax(self.q_values(outputs), 1, out=self._action)

    def learn_from_replay(self) -> None:
        """One update. On a GPU this returns at once, and the environment steps while the GPU works."""
        self._check_fast_paths()
        self.uniform.uniform_(generator=self.generator)
        self.normal.normal_(generator=self.generator)
        self._update()
        self.updates += 1

    def update(self) -> None:
        """Sample, step the optimiser and set priorities, from the draws in `uniform` and `normal`."""
        self._gradients = ()  # frees the last ones for reuse
        indices, weights = self.replay.sample(self.uniform[0])
        each = self.losses(self.replay.batch(indices))
        loss = (each if weights is None else each * weights).mean()
        self._gradients = self.backend.step(self.optimiser, loss)
        self._loss_sum += loss.detach()
        if self.replay.priorities:
            self.replay.priorities.update(indices, each.detach())

    def losses(self, batch: Batch) -> Tensor:
        """The loss of each transition, [B]."""
        backend, noises = self.backend, self._noise_size
        noise_tm1, noise_t = shape_noise(self.normal[:, :noises]) if noises else (None, None)
        if self._augments:
            draws = self.uniform[1:].flatten(0, 1), self.normal[:, noises:].flatten()
            s_tm1, s_t = backend.augment(batch.stacks, self.observations, *draws).chunk(2)
        else:
            s_tm1, s_t = backend.to_input(batch.stacks, self.observations).chunk(2)

        @torch.no_grad()
        def next_pass(network: nn.Module) -> Tensor:
            return backend.forward(network, s_t, noise_t)

        def training_pass() -> Tensor:
            with self._in_training_mode():  # the only pass that uses, and moves, batch statistics
                return backend.forward(self.online, s_tm1, noise_tm1)

        networks = [self.online] if self.target is self.online else [self.online, self.target]
        next_passes = [partial(next_pass, network) for network in networks]
        streams = self._streams if self._update.enabled else []
        *next_outputs, online_tm1 = side_by_side([*next_passes, training_pass], streams)
        self._q_t, target_t = self.q_values(next_outputs[0]), next_outputs[-1]
        step = batch.a_tm1, batch.r_t, batch.discount_t
        if self._der:
            return self.loss(online_tm1, *step, target_t, self._q_t, self.support)
        return self.loss(online_tm1[..., 0], *step, target_t[..., 0], self._q_t)

    @contextmanager
    def _in_training_mode(self) -> Iterator[None]:
        """`Module.train` takes a tenth of a small network's update, so this sets the flag directly."""
        for module in self._modules:
            vars(module)["training"] = True
        yield
        for module in self._modules:
            vars(module)["training"] = False

    def sync_target(self) -> None:
        """By attribute, so that a plain target network gets the weights that a pruned online one computes with."""
        if self.target is not self.online:
            tensors = self.target.state_dict()
            copy_into(tensors, {name: attrgetter(name)(self.online) for name in tensors})

    def read_losses(self) -> tuple[float, dict[str, float]]:
        """The sum of the losses since the last call, and the metrics. One read, which waits for the device."""
        count, self._summed = self.updates - self._summed, self.updates
        last = []
        if count and self._gradients:  # of the last update alone, so that they cost next to nothing
            last = [self._q_t.amax(1).mean(), torch.stack([part.norm() for part in self._gradients]).norm()]
        total, *numbers = torch.stack([self._loss_sum, *last]).tolist()
        self._loss_sum.zero_()
        return total, dict(
            zip(("loss", "q_value", "gradient_norm"), (total / count, *numbers), strict=True)
        ) if last else {}

    def _tensors(self) -> dict[str, Any]:
        return {
            "online": self.online.state_dict(),
            "target": {} if self.target is self.online else self.target.state_dict(),
            "optimiser": self.optimiser.state(),
            "loss_sum": self._loss_sum,
        }

    def state(self) -> dict[str, Any]:
        return self._tensors() | {"replay": self.replay.state(), "updates": [self.updates, self._summed]}

    def restore(self, state: dict[str, Any]) -> None:
        copy_into(self._tensors(), state)
        self.replay.restore(state["replay"])
        self.updates, self._summed = state["updates"]
