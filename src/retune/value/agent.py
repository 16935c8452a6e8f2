"""DER and DrQ(ε), as a training loop sees them: begin an episode, act, learn, and observe what followed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
from retune.value.backend import Backend
from retune.value.config import ValueConfig
from retune.value.learner import Learner
from retune.value.losses import LOSSES
from retune.value.network import QNetwork
from retune.value.observations import ATARI, Observations
from retune.value.replay import Replay
from retune.value.support import require_support

EPSILON_DECAY_STEPS = 5000
_FEW_PRODUCTS = 1 << 22  # in a hidden layer: with fewer, waking a second thread takes longer than the work
_EXPLODED = 1e9  # the sum of up to 100 losses, which are in units of return or nats
_USUAL_REWARD = 1000  # where rewards are larger, that limit grows with them


def exploration(config: ValueConfig, step: int) -> float:
    """DER's ε is constant. DrQ(ε)'s is 1 until learning starts, and then falls in a line."""
    if config.agent == "der":
        return config.exploration_epsilon
    left = 1 - (step - config.min_replay_history) / EPSILON_DECAY_STEPS
    return config.exploration_epsilon + (1 - config.exploration_epsilon) * min(max(left, 0.0), 1.0)


def choose_backend(wanted: str, kernels_fit: bool, config: ValueConfig) -> Backend:
    if wanted == "compiled" and not kernels_fit:
        raise ConfigError("backend: the compiled kernels need a CPU, images and the kit's own network.")
    if wanted == "torch" or not kernels_fit:
        return Backend()
    from retune.value.compiled.backend import CompiledBackend  # numba takes most of a second to load

    return CompiledBackend(uses_winograd=config.conv_normalization == "none")  # which would magnify its rounding


class ValueAgent(Learner):
    """Any of three parts can be replaced. docs/your-agent.md describes each.

    network: called like `QNetwork` to make a module that is called like one.
    loss: called like the function in `retune.value.losses` that it replaces.
    replay: called like `Replay` to make an object with its methods.
    graph_safe: your code never reads a tensor's value in Python, so its updates may be recorded once and replayed.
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
        self._kernels_fit = device.type == "cpu" and observations.images and not self.custom_network
        backend, self._graph_safe = choose_backend(config.backend, self._kernels_fit, config), graph_safe
        graphs = config.cuda_graphs and (graph_safe or (self.custom_network, loss, replay) == (False, None, Replay))
        if device.type == "cpu" and observations == ATARI:  # torch's large layers lose more on a tape than they gain
            graphs &= backend.name == "compiled"
        super().__init__(
            config, observations, online, loss or LOSSES[config.loss], transitions, backend, device, graphs
        )

        self.step, self.diverged, self.extras = 0, False, dict[str, Any]()
        self._rng = np.random.default_rng(config.seed_for("trainer"))
        self._recent = np.zeros((stack, *observations.shape), observations.dtype)
        self._scheduled = self._copy_weights()  # takes the weights of the last scheduled step, for evaluation
        self._weights_lost = False
        self._checks_support = config.agent == "der" and not config.atari and loss is None
        self._rewards: list[float] = []  # of this episode, if so
        self._largest_reward = 0.0
        self.kits_attributes = {*vars(self), "kits_attributes"}

    def expect_own_code(self) -> None:
        """A user's code can change anything, so it gets plain torch unless it has asked for a fast path."""
        if self.config.backend != "compiled":
            self.backend = Backend()
        if not self._graph_safe:
            self._act.enabled = self._update.enabled = False

    def _copy_weights(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.online.state_dict().items()}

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
            self._scheduled = self._copy_weights()
        reward = min(max(float(reward), -1.0), 1.0) if self.config.reward_clipping else float(reward)
        self._largest_reward = max(self._largest_reward, abs(reward))
        if self._checks_support:
            self._rewards.append(reward)
            if terminated or truncated:
                require_support(self._rewards, self.config)
                self._rewards = []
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
        limit = _EXPLODED * max(self._largest_reward / _USUAL_REWARD, 1)
        self.diverged = not total < (limit * limit if self.config.loss == "squared" else limit)
        return metrics

    def end_iteration(self, iteration: int, tick: Callable[[], None]) -> None:
        """Nothing happens between a value agent's iterations."""

    def hardware(self) -> dict[str, Any]:
        return describe(self.device) | {"backend": self.backend.name}

    @contextmanager
    def _evaluated_weights(self) -> Iterator[None]:
        """Lend them to the online network itself, so that evaluation has the hooks that training had."""
        latest = self._copy_weights()
        copy_into(self.online.state_dict(), self.weights())
        try:
            yield
        finally:
            copy_into(self.online.state_dict(), latest)

    def play(self, episodes: int, seed: int | None = None) -> Iterator[tuple[ResumableEnv, dict[str, Any]]]:
        """Evaluation, step by step: each environment and its `info`."""
        if self._weights_lost:
            raise ConfigError("This run finished without keeping its weights, so its agent cannot play again.")

        @torch.no_grad()
        def greedy(stacks: np.ndarray) -> list[int]:
            states = to_input(torch.from_numpy(stacks).to(self.device), self.observations)
            return (self._first_action + self.q_values(self.online(states, None)).argmax(1)).tolist()

        stream = self.config.seed_for("evaluation") if seed is None else np.random.SeedSequence(seed)
        with self._evaluated_weights():
            yield from evaluation.play(greedy, self.env, self.observations, episodes, stream)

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
        return self._scheduled if self.step >= self.config.steps else self.online.state_dict()

    def load_weights(self, weights: Mapping[str, Tensor] | None) -> None:
        """Become a finished run's agent. None says that the run did not keep its weights."""
        self.step, self._weights_lost = self.config.steps, weights is None
        if weights:
            self.online.load_state_dict(weights)
            self.sync_target()
            self._scheduled = self._copy_weights()

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "stack": self._recent,
            "scheduled_network": self._scheduled if self.step >= self.config.steps else {},
            "rewards": self._rewards,
            "largest_reward": self._largest_reward,
            "threads": torch.get_num_threads(),
            "backend": self.backend.name,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._scheduled, self._rewards = self._copy_weights(), list(state.get("rewards", []))
        self._largest_reward = state.get("largest_reward", 0.0)
        if state["step"] >= self.config.steps:
            copy_into(self._scheduled, state["scheduled_network"])
        self.step, self._recent, self._rng.bit_generator.state = state["step"], np.array(state["stack"]), state["rng"]
        torch.set_num_threads(state["threads"])  # rounding depends on the threads and the back end, so a run keeps both
        if self.device.type == "cpu":
            self.backend = choose_backend(state["backend"], self._kernels_fit, self.config)
