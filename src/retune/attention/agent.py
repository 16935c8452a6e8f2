"""A2C's acting and learning, as functions of fixed tensors that run eagerly or as CUDA graphs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from retune.attention import losses
from retune.attention.config import AttentionConfig
from retune.attention.network import AttentionNetwork, Inputs
from retune.compute.adam import Adam
from retune.compute.graph import Graphed
from retune.compute.tensors import fill, seeded, upload
from retune.emulator.frames import CROP_HEIGHT, CROP_WIDTH

_ADAM_EPSILON = 1e-8


def build_network(config: AttentionConfig, num_actions: int, seed: np.random.SeedSequence) -> AttentionNetwork:
    with seeded(seed):
        return AttentionNetwork(config, num_actions)


class A2CAgent:
    """Call `act` for each step of a rollout, and then `learn`. The memory is never reset."""

    def __init__(
        self, config: AttentionConfig, num_actions: int, seed: np.random.SeedSequence, device: torch.device
    ) -> None:
        self._config = config
        self.network = build_network(config, num_actions, seed).to(device)
        self.optimiser = Adam(self.network.parameters(), config.learning_rate, _ADAM_EPSILON)
        steps, games = config.rollout_steps, config.parallel_games
        self.memory = self.network.empty_memory(games)
        self.rollout_memory = self.network.empty_memory(games)  # as the rollout found it

        def inputs(length: int) -> Inputs:
            return Inputs(
                torch.zeros((length, games, CROP_HEIGHT, CROP_WIDTH), dtype=torch.uint8, device=device),
                torch.zeros((length, games), device=device),
                torch.zeros((length, games), dtype=torch.long, device=device),
            )

        self.now, self.rollout = inputs(1), inputs(steps)
        self.gumbel = torch.zeros((games, num_actions + config.heads), device=device)
        self._chosen = torch.zeros((2, games), dtype=torch.long, device=device)
        self.choices = torch.zeros((steps, 2, games), dtype=torch.long, device=device)  # actions and counts
        self.outcomes = torch.zeros((steps, 3, games), device=device)  # rewards, game overs and cuts
        self._loss_sum = torch.zeros((), dtype=torch.float64, device=device)
        self._act = Graphed(self._choose, device, config.cuda_graphs)
        self._update = Graphed(self.update, device, config.cuda_graphs)

    def observe(self, frames: np.ndarray, r_tm1: np.ndarray, a_tm1: np.ndarray, rng: np.random.Generator) -> None:
        for target, values in zip(self.now, (frames, r_tm1, a_tm1), strict=True):
            upload(target[0], values)
        upload(self.gumbel, rng.gumbel(size=self.gumbel.shape).astype(np.float32))

    def act(self, t: int) -> np.ndarray:
        """The actions and head counts, [2, B], for what was last observed, as step `t` of the rollout."""
        self._act()
        for series, now in zip((*self.rollout, self.choices), (*self.now, self._chosen[None]), strict=True):
            series[t].copy_(now[0])
        return self._chosen.cpu().numpy().copy()

    @torch.no_grad()
    def _choose(self) -> None:
        chosen, outputs = self.network.step(self.now, self.memory, self.gumbel)
        self._chosen.copy_(chosen)
        fill(self.memory, outputs.memory)

    def learn(self, outcomes: np.ndarray) -> None:
        """One update, which bootstraps from what was last observed. outcomes: [T, 3, B]."""
        upload(self.outcomes, outcomes)
        self._update()

    def update(self) -> None:
        loss = self.loss()
        gradients = torch.autograd.grad(loss, self.optimiser.parameters)
        with torch.no_grad():
            norm = torch.stack(torch._foreach_norm(gradients)).norm()
            torch._foreach_mul_(gradients, (self._config.max_gradient_norm / (norm + 1e-6)).clamp(max=1))
            self.optimiser.step(gradients)
            self.network.vision.refresh()
            fill(self.rollout_memory, self.memory)
            self._loss_sum += loss

    def loss(self) -> Tensor:
        config, network = self._config, self.network
        (actions, counts), (r_t, game_over, cut) = self.choices.unbind(1), self.outcomes.unbind(1)
        outputs = network(self.rollout, counts, self.rollout_memory)
        with torch.no_grad():
            _, after = network.step(self.now, self.memory, self.gumbel)
            values = torch.cat([outputs.values, after.values])
            advantage = losses.advantages(r_t, config.discount * (1 - game_over), cut > 0, values, config.gae_lambda)
            returns = values[:-1] + advantage
        loss = losses.policy_loss(outputs.logits, actions, advantage, config.entropy_weight)
        loss = loss + config.critic_weight * (returns - outputs.values).square().mean()
        if network.head_policy is None:
            return loss
        # A step's count was drawn from the hidden state that the step before it left.
        drawn_from = torch.cat([self.rollout_memory.hidden[None], outputs.hidden[:-1]])
        if config.head_credit == "drawing_step":  # the first count was drawn in the last rollout, and gets none
            advantage = torch.cat([torch.zeros_like(advantage[:1]), advantage[:-1]])
        return loss + losses.policy_loss(
            network.head_policy(drawn_from), counts - 1, advantage, config.head_entropy_weight
        )

    def diverged(self) -> bool:
        """Whether any loss so far was not finite. This waits for the device."""
        return not bool(self._loss_sum.isfinite())

    def state(self) -> dict[str, Any]:
        """All that there is between two rollouts."""
        return {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state(),
            "memory": list(self.memory),
            "loss_sum": self._loss_sum,
        }

    def restore(self, state: dict[str, Any]) -> None:
        fill(self.state(), state)
        fill(self.rollout_memory, self.memory)
