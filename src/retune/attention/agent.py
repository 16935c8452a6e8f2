"""TDA and DTDA, trained by A2C. Acting and learning use fixed tensors, so that they can run as CUDA graphs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from retune.attention.config import AttentionConfig
from retune.attention.diagnostics import entropy, information, saturation
from retune.attention.evaluation import Decision, Player
from retune.attention.losses import Rollout, a2c_loss
from retune.attention.network import AttentionNetwork, Inputs, Outputs, draw
from retune.attention.probes import probe
from retune.attention.rollout_gradient import RolloutGradients
from retune.compute.adam import Adam
from retune.compute.device import describe, prepare
from retune.compute.graph import Graphed
from retune.compute.guard import Guard
from retune.compute.tensors import copy_into, norm, seeded, upload
from retune.environments.parallel import ParallelEnvs
from retune.errors import ConfigError

_ADAM_EPSILON = 1e-8
_METRICS = ("loss", "value", "entropy", "gradient_norm", "head_entropy", "information", "saturation")


class A2CAgent:
    """`act` and `observe` for each step of a rollout, and then `learn`. The memory is never reset.

    network: called like `AttentionNetwork`, most simply a subclass of it. loss: called like `a2c_loss`.
    graph_safe: your code never reads a tensor's value in Python, so a GPU may replay it as a CUDA graph.
    """

    def __init__(
        self,
        config: AttentionConfig,
        envs: ParallelEnvs,
        *,
        network: Callable[[AttentionConfig, int], AttentionNetwork] = AttentionNetwork,
        loss: Callable[[Rollout, AttentionConfig], Tensor] = a2c_loss,
        graph_safe: bool = False,
        device: torch.device | None = None,
    ) -> None:
        self.config, self.loss, self.env, self._make_network = config, loss, envs.first, network
        self.device = device = device or prepare(config, config.expected.memory_bytes)
        self.num_actions = int(self.env.action_space.n)  # type: ignore[attr-defined]
        self.custom_network = network is not AttentionNetwork or type(self) is not A2CAgent
        self.network = self.new_network("weights")
        self.optimiser = Adam(self.network.parameters(), config.learning_rate, _ADAM_EPSILON)
        self.step, self.diverged, self._weights_lost = 0, False, False
        self.extras: dict[str, Any] = {"head_counts": [], "snapshots": []}
        self._rng = np.random.default_rng(config.seed_for("trainer"))
        self._head_counts = np.zeros(config.heads, np.int64)  # as this iteration's training steps drew them

        steps, games = config.rollout_steps, config.parallel_games
        self.memory = self.network.empty_memory(games)
        self.rollout_memory = self.network.empty_memory(games)  # as the rollout found it
        self.now = Inputs(
            torch.zeros((games, *(self.env.observation_space.shape or ())), dtype=torch.uint8, device=device),
            torch.zeros(games, device=device),
            torch.zeros(games, dtype=torch.long, device=device),
            torch.full((games,), config.heads, device=device),  # no step has drawn the first count
        )
        self.inputs = Inputs(*(part.expand(steps, *part.shape).clone() for part in self.now))
        self.choices = torch.zeros((steps, 2, games), dtype=torch.long, device=device)  # actions and counts
        self.outcomes = torch.zeros((steps, 3, games), device=device)  # rewards, terminations and truncations
        self._gumbel = torch.zeros((games, self.num_actions + config.heads), device=device)
        self._chosen = torch.zeros((2, games), dtype=torch.long, device=device)
        self._sums = torch.zeros(1 + len(_METRICS), dtype=torch.float64, device=device)  # of 1, and of each metric
        self._t, self._own_code = 0, False

        self.reuses_acting = True  # the weights do not change within a rollout, so its passes also serve the update
        self.forget_passes()
        graphs = config.cuda_graphs and (graph_safe or (self.custom_network, loss) == (False, a2c_loss))
        graphs &= device.type == "cuda"
        if graphs:  # the weights' gradients come from several streams, as meant
            torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
        # Each step has a graph of its own, which keeps its pass where the update's graph finds it.
        # Each graph has a stream, and so in the backward pass a step starts before the one after it has ended.
        self._acts = [Graphed(self._choose, device, graphs) for _ in range(steps)]
        self._update = Graphed(lambda: self.update(), device, graphs, lambda: self.optimiser.settings)
        self._graph_safe, self._guard, self._built = graph_safe, Guard([self.network], self.optimiser), self._parts()
        self.kits_attributes = {*vars(self), "kits_attributes"}

    def _parts(self) -> tuple[object, ...]:
        return self.network, self.optimiser, self.loss, self.rollout, self.update

    def _is_as_built(self) -> bool:
        return self._guard.holds() and self._parts() == self._built

    def _is_kits_own(self) -> bool:
        return not self._own_code and not self.custom_network and self.loss is a2c_loss and self._is_as_built()

    def _check_fast_paths(self) -> None:
        if self._update.enabled and not self._is_as_built():
            self._leave_graphs()

    def _leave_graphs(self) -> None:
        for graphed in (*self._acts, self._update):
            graphed.enabled = False

    def expect_own_code(self) -> None:
        """A user's code can change anything, so it gets plain torch unless it has asked for CUDA graphs."""
        self._own_code = True
        if not self._graph_safe:
            self._leave_graphs()

    def new_network(self, purpose: str) -> AttentionNetwork:
        """A network with fresh weights, which depend on the run's seed and on `purpose` alone."""
        with seeded(self.config.seed_for(purpose)):
            return self._make_network(self.config, self.num_actions).to(self.device)

    # The training loop

    def begin(self, observations: np.ndarray) -> None:
        upload(self.now.frames, observations)

    def act(self) -> np.ndarray:
        """An action for each game. DTDA also draws how many heads its next step will use."""
        upload(self._gumbel, self._rng.gumbel(size=self._gumbel.shape).astype(np.float32))
        self._check_fast_paths()
        self._acts[self._t]()
        actions, counts = self._chosen.cpu().numpy().copy()
        self._head_counts += np.bincount(counts - 1, minlength=self.config.heads)
        return actions

    def _choose(self) -> None:
        copy_into([series[self._t] for series in self.inputs], self.now)
        if self.reuses_acting:
            self._pass_until(self._t)
            outputs = self._next_pass(track=True)
        else:
            with torch.no_grad():
                outputs = self.network(self.now, self.memory, track=True)
        self._chosen.copy_(draw(outputs, self._gumbel))
        self.choices[self._t].copy_(self._chosen)
        copy_into(self.memory, outputs.memory)

    def _next_pass(self, track: bool = False) -> Outputs:
        """One more step of the rollout, with the gradient."""
        t = len(self._passes)
        inputs = Inputs(*(series[t].clone() for series in self.inputs))  # later steps write to those tensors
        memory = self._passes[-1].memory if t else self.rollout_memory
        with self._gradients.recording() if self._is_kits_own() else nullcontext():
            self._passes.append(self.network(inputs, memory, track=track))
        return self._passes[-1]

    def _pass_until(self, t: int) -> None:
        """A graph's replay leaves autograd no pass. So code that runs after a replay computes those steps again."""
        while len(self._passes) < t:
            self._next_pass()

    def forget_passes(self) -> None:
        self._passes, self._gradients = list[Outputs](), RolloutGradients()

    def observe(
        self, observations: np.ndarray, rewards: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
    ) -> None:
        rewards = rewards.clip(-1, 1) if self.config.reward_clipping else rewards
        upload(self.outcomes[self._t], np.array([rewards, terminated, truncated], np.float32))
        upload(self.now.frames, observations)
        copy_into(self.now[1:], (self.outcomes[self._t, 0], *self._chosen))
        self._t, self.step = self._t + 1, self.step + len(rewards)

    def learn(self) -> None:
        """One update, which bootstraps from what was last observed."""
        if self._t != self.config.rollout_steps:
            raise ConfigError(
                f"An update needs a rollout of {self.config.rollout_steps} steps, and this has {self._t}."
            )
        self._check_fast_paths()
        self._update()
        self._t = 0

    def rollout(self) -> Rollout:
        self._pass_until(self.config.rollout_steps)
        passes = self._passes
        with torch.no_grad():
            bootstrap = self.network(self.now, self.memory).values
        outputs = (torch.stack([getattr(one, name) for one in passes]) for name in ("logits", "head_logits", "values"))
        return Rollout(*outputs, bootstrap, *self.choices.unbind(1), *self.outcomes.unbind(1))  # type: ignore[call-arg]

    def update(self) -> None:
        rollout = self.rollout()
        loss = self.loss(rollout, self.config)
        gradients = torch.autograd.grad(loss, self.optimiser.parameters, materialize_grads=True)
        with torch.no_grad():
            length = norm(gradients)
            torch._foreach_mul_(gradients, (self.config.max_gradient_norm / (length + 1e-6)).clamp(max=1))
            self.optimiser.step(gradients)
            copy_into(self.rollout_memory, self.memory)
            self.network.heads.recentre(torch.stack([one.answers for one in self._passes]))
            policy, head_policy = rollout.logits.softmax(-1), rollout.head_logits.softmax(-1)
            metrics = [loss, rollout.values.mean(), entropy(policy), length, entropy(head_policy)]
            metrics += [information(policy), saturation(self.memory.cell)]
            self._sums += torch.stack([torch.ones_like(loss), *metrics])
        self.forget_passes()

    # What the run asks for

    def metrics(self) -> dict[str, float]:
        """The means since the last call. One read, which waits for the device."""
        updates, *sums = self._sums.tolist()
        self._sums.zero_()
        self.diverged = not np.isfinite(sums[0])
        return {name: total / updates for name, total in zip(_METRICS, sums, strict=True) if updates}

    def end_iteration(self, iteration: int, tick: Callable[[], None]) -> None:
        """DTDA plays whole episodes and notes its head counts. A run that stops meanwhile plays them again."""
        config = self.config
        if config.agent == "dtda":
            count = config.snapshot_games
            if (iteration + 1) % config.snapshot_period:
                count = min(count, 1)
            episodes = self._player(tick).play(count, config.seed_for(f"snapshot {iteration}"))
            self.extras["snapshots"] += [
                {"iteration": iteration, "score": episode.score, "counts": episode.histograms(config.heads)}
                for episode in episodes
            ]
        self.extras["head_counts"].append(self._head_counts.tolist())
        self._head_counts[:] = 0

    def hardware(self) -> dict[str, Any]:
        return describe(self.device)

    def _player(self, tick: Callable[[], None] = lambda: None) -> Player:
        if self._weights_lost:
            raise ConfigError("This run finished without keeping its weights, so its agent cannot play again.")
        pays = self.device.type == "cpu" and not self.config.minatar  # elsewhere, skipping costs more than it saves
        return Player(self.network, self.config, self.env, tick, skip_unused=pays and self._is_kits_own())

    def play(self, seed: int = 0) -> Iterator[Decision]:
        """One evaluation episode, decision by decision."""
        player, rng = self._player(), np.random.default_rng([seed, 1])
        return player.decisions([player.begin(self.env.sibling(seed), rng)], rng)

    def evaluate(
        self,
        episodes: int | None = None,
        seed: int | None = None,
        tick: Callable[[], None] = lambda: None,
        *,
        blind: bool = False,
    ) -> list[float]:
        """The returns of evaluation episodes. By default, those that the run itself plays, with its other tests.

        blind: show the agent the frames of other episodes. What it still scores, it scores without the screen.
        """
        config, player = self.config, self._player(tick)
        if blind:
            player = replace(player, film=player.record_film(config.seed_for("film")))
        elif episodes is None and config.eval_episodes:
            if config.baselines:
                self.extras["baselines"] = self._baselines(player)
            if config.probes:
                self.extras["probes"] = probe(player)
        stream = config.seed_for("evaluation") if seed is None else np.random.SeedSequence(seed)
        return player.returns(config.eval_episodes if episodes is None else episodes, stream)

    def _baselines(self, player: Player) -> dict[str, list[float]]:
        config, untrained = self.config, replace(player, network=self.new_network("weights"))
        return {
            "blind": self.evaluate(tick=player.tick, blind=True),
            "untrained": untrained.returns(config.eval_episodes, config.seed_for("untrained")),
            "random": self.env.random_play(config.eval_episodes, config.seed_for("random")),
        }

    def weights(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def load_weights(self, weights: Mapping[str, Tensor] | None) -> None:
        """Become a finished run's agent. None says that the run did not keep its weights."""
        self.step, self._weights_lost = self.config.steps, weights is None
        if weights:
            self.network.load_state_dict(weights)

    def _tensors(self) -> dict[str, Any]:
        parts = {"network": self.network.state_dict(), "optimiser": self.optimiser.state()}
        return parts | {"memory": list(self.memory), "now": list(self.now), "sums": self._sums}

    def state(self) -> dict[str, Any]:
        """All that there is between two rollouts."""
        counts = {"step": self.step, "head_counts": self._head_counts, "threads": torch.get_num_threads()}
        return self._tensors() | counts | {"rng": self._rng.bit_generator.state, "extras": self.extras}

    def restore(self, state: dict[str, Any]) -> None:
        copy_into(self._tensors(), state)
        copy_into(self.rollout_memory, self.memory)
        self.step, self._head_counts, self.extras = state["step"], np.array(state["head_counts"]), state["extras"]
        self._rng.bit_generator.state = state["rng"]
        torch.set_num_threads(state["threads"])  # rounding depends on the count, so a run keeps it
