"""Acting and learning. Both are functions of fixed tensors, so the same code runs eagerly or as a CUDA graph."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from retune.compute.adam import Adam
from retune.compute.graph import Graphed
from retune.compute.tensors import fill, seeded, upload
from retune.emulator.frames import SIZE, STACK
from retune.value import losses
from retune.value.augment import augment, to_input
from retune.value.config import ValueConfig
from retune.value.dense import shape_noise
from retune.value.network import QNetwork
from retune.value.replay import Batch, Replay

_EXPLODED = 1e9  # the sum of up to 100 losses, which are in units of return or nats; no game pays anything near it


class ValueAgent:
    """DER is noisy, distributional and prioritised. DrQ(ε) is none of these, and augments its batches."""

    def __init__(
        self, config: ValueConfig, num_actions: int, seed: np.random.SeedSequence, device: torch.device
    ) -> None:
        self._der = config.agent == "der"
        with seeded(seed):
            self.online = QNetwork(config, num_actions).to(device).eval()
        # With a period of 1 the two networks are equal at every update, so one serves as both.
        shared = config.target_update_period == 1
        self.target = self.online if shared else copy.deepcopy(self.online).requires_grad_(False)
        self.optimiser = Adam(self.online.parameters(), config.learning_rate, config.adam_epsilon, config.weight_decay)
        self.replay = Replay(
            config.most_transitions(),
            config.update_horizon,
            config.discount,
            cut_every=config.max_episode_steps,
            prioritised=self._der,
            device=device,
        )

        size, noise = config.batch_size, self.online.noise_size
        self._generator = torch.Generator("cuda" if device.type == "cuda" else "cpu")
        self.uniform = torch.zeros((3, size, 2), dtype=torch.float64, device=device)  # the batch, then two crops
        self.normal = torch.zeros((2, noise or size), device=device)  # noise or intensity: states, next states
        self._stack = torch.zeros((1, STACK, SIZE, SIZE), dtype=torch.uint8, device=device)
        self._acting_normal = torch.zeros(noise, device=device)
        self._action = torch.zeros(1, dtype=torch.long, device=device)
        self._loss_sum = torch.zeros((), dtype=torch.float64, device=device)
        self._act = Graphed(self._choose, device, config.cuda_graphs)
        self._update = Graphed(self.update, device, config.cuda_graphs)

    def reseed(self, seed: int) -> None:
        """Seed this step's draws. The device's generator then has no state worth saving."""
        self._generator.manual_seed(seed)

    def act(self, stack: np.ndarray) -> int:
        """The greedy action for a [4, 84, 84] stack, under a new draw of DER's noise."""
        upload(self._stack, stack)
        if self._der:
            self._acting_normal.normal_(generator=self._generator)
        self._act()
        return int(self._action)

    @torch.no_grad()
    def _choose(self) -> None:
        outputs = self.online(to_input(self._stack), shape_noise(self._acting_normal) if self._der else None)
        torch.argmax(self.online.q_values(outputs), 1, out=self._action)

    def learn(self) -> None:
        """One update. On a GPU this returns at once, and the emulator steps while the GPU works."""
        self.uniform.uniform_(generator=self._generator)
        self.normal.normal_(generator=self._generator)
        self._update()

    def update(self) -> None:
        """Sample, step the optimiser and set priorities, from the draws in `uniform` and `normal`."""
        indices, weights = self.replay.sample(self.uniform[0])
        each = self.losses(self.replay.batch(indices))
        loss = (each if weights is None else each * weights).mean()
        self.optimiser.step(torch.autograd.grad(loss, self.optimiser.parameters))
        self._loss_sum += loss.detach()
        if self.replay.priorities:
            self.replay.priorities.update(indices, each.detach())

    def losses(self, batch: Batch) -> Tensor:
        """The loss of each transition, [B]."""
        noise_tm1, noise_t = shape_noise(self.normal) if self._der else (None, None)
        if self._der:
            s_tm1, s_t = to_input(batch.stacks).chunk(2)
        else:
            s_tm1, s_t = augment(batch.stacks, self.uniform[1:].flatten(0, 1), self.normal.flatten()).chunk(2)
        with torch.no_grad():
            online_t = self.online(s_t, noise_t)
            target_t = online_t if self.target is self.online else self.target(s_t, noise_t)
            q_t = self.online.q_values(online_t)
        online_tm1 = self.online.train()(s_tm1, noise_tm1)  # the only pass that uses, and updates, batch statistics
        self.online.eval()
        step = batch.a_tm1, batch.r_t, batch.discount_t
        if self._der:
            return losses.categorical_double_q(online_tm1, *step, target_t, q_t, self.online.support)
        return losses.huber_double_q(online_tm1[..., 0], *step, target_t[..., 0], q_t)

    def sync_target(self) -> None:
        if self.target is not self.online:
            fill(self.target.state_dict(), self.online.state_dict())

    def diverged(self) -> bool:
        """Whether the losses since the last call exploded or were not finite. This waits for the device."""
        total = float(self._loss_sum)
        self._loss_sum.zero_()
        return not total < _EXPLODED

    def _tensors(self) -> dict[str, Any]:
        return {
            "online": self.online.state_dict(),
            "target": {} if self.target is self.online else self.target.state_dict(),
            "optimiser": self.optimiser.state(),
            "loss_sum": self._loss_sum,
        }

    def state(self) -> dict[str, Any]:
        return self._tensors() | {"replay": self.replay.state()}

    def restore(self, state: dict[str, Any]) -> None:
        fill(self._tensors(), state)
        self.replay.restore(state["replay"])
