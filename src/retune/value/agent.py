"""DER and DrQ(ε), as a training loop sees them: begin an episode, act, learn, and observe what followed."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from retune.compute.device import describe, prepare
from retune.compute.tensors import copy_into, seeded
from retune.environments.resumable import ResumableEnv
from retune.errors import ConfigError
from retune.value import evaluation
from retune.value.augment import push, to_input
from retune.value.backend import choose_backend
from retune.value.config import ValueConfig
from retune.value.learner import Learner
from retune.value.losses import LOSSES
from retune.value.network import QNetwork
from retune.value.observations import ATARI, Observations
from retune.value.replay import Replay

EPSILON_DECAY_STEPS = 5000
_FEW_PRODUCTS = 1 << 22  # in a hidden layer: with fewer, waking a second thread takes longer than the work
_EXPLODED = 1e9  # the sum of up to 100 losses, which are in units of return or nats; no game pays anything near it


def exploration(config: ValueConfig, step: int) -> float:
    """DER's ε is constant. DrQ(ε)'s is 1 until learning starts, and then falls in a line."""
    if config.agent == "der":
        return config.exploration_epsilon
    left = 1 - (step - config.min_replay_history) / EPSILON_DECAY_STEPS
    return config.exploration_epsilon + (1 - config.exploration_epsilon) * min(max(left, 0.0), 1.0)


class ValueAgent(Learner):
    """Any of three parts can be replaced. docs/your-agent.md describes each.

    network: called like `QNetwork` to make a module that is called like one.
    loss: called like the function in `retune.value.losses` that it replaces.
    replay: called like `Replay` to make an object with its methods.
    graph_safe: your parts never read a tensor's value in Python, so they may be recorded once and replayed.
    """

    def __init__(
        self,
        config: ValueConfig,
        env: ResumableEnv,
        *,
        network: Callable[[ValueConfig, Observations, int], nn.Module] = QNetwork,
        loss: Callable[..., Tensor] | None = None,
        replay: Callable[..., Replay] = Replay,
        graph_safe: bool = False,
        device: torch.device | None = None,
    ) -> None:
        stack = ATARI.stack if config.atari else 1
        observations = Observations.of(env.observation_space, env.action_space, stack)
        device = device or prepare(config, config.cost(observations=observations).memory_bytes)
        if (
            not observations.images
            and network is QNetwork
            and config.batch_size * config.dense_width**2 < _FEW_PRODUCTS
        ):
            torch.set_num_threads(1)
        self.env, self._make_network = env, network
        self.custom_network = network is not QNetwork or type(self) is not ValueAgent
        self.num_actions, self._first_action = int(env.action_space.n), int(env.action_space.start)  # type: ignore[attr-defined]
        with seeded(config.seed_for("weights")):
            online = network(config, observations, self.num_actions)
        transitions = replay(
            min(config.replay_capacity, config.most_steps),
            config.update_horizon,
            config.discount,
            observations=observations,
            shortest_truncation=config.max_episode_steps if config.atari and not env.wrapped else 1,
            prioritised=config.agent == "der",
            device=device,
        )
        backend = choose_backend(config.backend, config, observations, device, self.custom_network)
        graphs = config.cuda_graphs and (graph_safe or (self.custom_network, loss, replay) == (False, None, Replay))
        if device.type == "cpu":  # a tape pays for small networks alone, and would miss a hook that a user's loop adds
            graphs &= observations != ATARI and (graph_safe or not config.code)
        super().__init__(
            config, observations, online, loss or LOSSES[config.loss], transitions, backend, device, graphs
        )

        self.step, self.diverged, self.extras = 0, False, dict[str, Any]()
        self._rng = np.random.default_rng(config.seed_for("trainer"))
        self._recent = np.zeros((stack, *observations.shape), observations.dtype)
        self._scheduled = copy.deepcopy(self.online)  # takes the weights of the last scheduled step, for evaluation
        self._weights_lost = False

    def new_network(self, purpose: str) -> nn.Module:
        """A network with fresh weights, which depend on the run's seed and on `purpose` alone."""
        with seeded(self.config.seed_for(purpose)):
            return self._make_network(self.config, self.observations, self.num_actions).to(self.device)

    # The training loop

    def begin_episode(self, observation: np.ndarray) -> None:
        push(self._recent, observation, first=True)
        self.replay.begin(self._recent[-1])

    def act(self) -> int:
        """An ε-greedy action for the latest observations."""
        self.generator.manual_seed(int(self._rng.integers(2**63)))  # so the device's generator has no state to save
        explores = self._rng.random() < exploration(self.config, self.step)
        return self._first_action + (
            int(self._rng.integers(self.num_actions)) if explores else self.best_action(self._recent)
        )

    def learn(self) -> None:
        """Update the online network, and copy it to the target network, each if this step is its turn."""
        config = self.config
        if self.step >= config.min_replay_history and len(self.replay):
            if self.step % config.update_period == 0:
                self.learn_from_replay()
            if self.step % config.target_update_period == 0:
                self.sync_target()

    def observe(
        self,
        action: int,
        reward: float,
        observation: np.ndarray,
        terminated: bool,
        truncated: bool,
        info: Mapping[str, Any],
    ) -> None:
        """Store a step in the replay. In Atari a lost life is terminal for learning, though the episode goes on."""
        self.step += 1
        if self.step == self.config.steps:
            copy_into(self._scheduled.state_dict(), self.online.state_dict())
        reward = min(max(float(reward), -1.0), 1.0) if self.config.reward_clipping else float(reward)
        lost_life = info.get("lost_life", False)
        push(self._recent, observation, first=False)
        self.replay.add(
            action - self._first_action, reward, self._recent[-1], terminal=terminated or lost_life, truncated=truncated
        )
        if lost_life and not (terminated or truncated):
            self.begin_episode(observation)

    # What the run asks for

    def metrics(self) -> dict[str, float]:
        total, metrics = self.read_losses()
        self.diverged = not total < (_EXPLODED**2 if self.config.loss == "squared" else _EXPLODED)
        return metrics

    def end_iteration(self, iteration: int, tick: Callable[[], None]) -> None:
        """Nothing happens between a value agent's iterations."""

    def hardware(self) -> dict[str, Any]:
        return describe(self.device) | {"backend": self.backend.name}

    @property
    def _evaluated(self) -> nn.Module:
        return self._scheduled if self.step >= self.config.steps else self.online

    def play(self, episodes: int, seed: int | None = None) -> Iterator[tuple[ResumableEnv, dict[str, Any]]]:
        """Evaluation, step by step: each environment and its `info`."""
        if self._weights_lost:
            raise ConfigError("This run finished without keeping its weights, so its agent cannot play again.")

        @torch.no_grad()
        def greedy(stacks: np.ndarray) -> list[int]:
            states = to_input(torch.from_numpy(stacks).to(self.device), self.observations)
            return (self._first_action + self.q_values(self._evaluated(states, None)).argmax(1)).tolist()

        stream = self.config.seed_for("evaluation") if seed is None else np.random.SeedSequence(seed)
        return evaluation.play(greedy, self.env, self.observations, episodes, stream)

    def evaluate(
        self, episodes: int | None = None, seed: int | None = None, tick: Callable[[], None] = lambda: None
    ) -> list[float]:
        """The returns of evaluation episodes. By default, those that the run itself plays."""
        returns = []
        for _, info in self.play(self.config.eval_episodes if episodes is None else episodes, seed):
            returns += [info["episode"]["r"]] if "episode" in info else []
            tick()
        return returns

    def weights(self) -> dict[str, Tensor]:
        """Those of exactly the last scheduled step, once training has reached it."""
        return self._evaluated.state_dict()

    def load_weights(self, weights: Mapping[str, Tensor] | None) -> None:
        """Become a finished run's agent. None says that the run did not keep its weights."""
        self.step, self._weights_lost = self.config.steps, weights is None
        for network in (self.online, self.target, self._scheduled) if weights else ():
            network.load_state_dict(weights or {})

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "stack": self._recent,
            "scheduled_network": self._scheduled.state_dict(),
            "threads": torch.get_num_threads(),
            "backend": self.backend.name,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        copy_into(self._scheduled.state_dict(), state["scheduled_network"])
        self.step, self._recent, self._rng.bit_generator.state = state["step"], np.array(state["stack"]), state["rng"]
        torch.set_num_threads(state["threads"])  # rounding depends on the threads and the back end, so a run keeps both
        if self.device.type == "cpu":
            self.backend = choose_backend(
                state["backend"], self.config, self.observations, self.device, self.custom_network
            )
