"""Several environments that step together, in this process or spread over several."""

import gc
import multiprocessing
import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from typing import Any

import numpy as np

from retune.environments.resumable import MakeEnv, ResumableEnv

_AWAKE_SECONDS = 0.02  # longer than an update on a GPU


class ParallelEnvs:
    """An environment whose episode ends is reset within the same step.

    A step whose `info` says `terminal`, as after a lost life, counts as terminated, though its episode goes on.

    processes: this one and its forks, among which the environments are divided. Each environment has a seed of its
    own, so the episodes and the checkpoints are the same for any number.
    """

    def __init__(self, make_env: MakeEnv, count: int, seed: np.random.SeedSequence, processes: int = 1) -> None:
        self._groups = np.array_split(np.arange(count), min(processes, count))
        seeds, self._pipes = seed.generate_state(count), list[Connection]()
        context, workers = multiprocessing.get_context("fork"), []  # a notebook's `make_env` cannot be imported anew
        for group in self._groups[1:]:
            ours, theirs = context.Pipe()
            self._pipes.append(ours)
            workers.append(context.Process(target=_serve, args=(theirs, self._pipes, make_env, seeds[group].tolist())))
            workers[-1].start()
            theirs.close()
        Finalize(self, _end, [workers], exitpriority=0)  # when this object or this process ends
        self._own = [ResumableEnv(make_env, own) for own in seeds[self._groups[0]].tolist()]
        self.first = self._own[0]
        self.wrapped, self.random_score = self.first.wrapped, self.first.random_score
        self.statistics, self.adopt = self.first.statistics, self.first.adopt

    def _each(self, function: Callable[..., Any], arguments: list[Any] | None = None) -> list[Any]:
        """Call a function on every environment, each with its own argument if there are any."""
        calls = [[() if arguments is None else (arguments[at],) for at in group] for group in self._groups]
        for pipe, own in zip(self._pipes, calls[1:], strict=True):
            pipe.send((function, own))
        answers = [_call(self._own, function, calls[0]), *map(_receive, self._pipes)]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return [result for answer in answers for result in answer]

    def reset(self) -> np.ndarray:
        return np.stack([observation for observation, _ in self._each(ResumableEnv.reset)])

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Observations, rewards, terminations and truncations, each with a row for each environment, and the infos."""
        observations, rewards, terminated, truncated, infos = zip(*self._each(_step, actions.tolist()), strict=True)
        return np.stack(observations), np.array(rewards), np.array(terminated), np.array(truncated), list(infos)

    def state(self) -> dict[str, Any]:
        return {"envs": self._each(ResumableEnv.state)}

    def restore(self, state: dict[str, Any]) -> None:
        def read(entry: Any) -> Any:  # a checkpoint reads its arrays when asked, which a fork cannot do
            return np.asarray(entry) if hasattr(entry, "__array__") else entry

        self._each(
            ResumableEnv.restore, [{name: read(entry) for name, entry in saved.items()} for saved in state["envs"]]
        )


def _step(env: ResumableEnv, action: int) -> tuple[Any, ...]:
    observation, reward, terminated, truncated, info = env.step(action)
    if "episode" in info:
        observation = env.reset()[0]
    return observation, reward, terminated or info.get("terminal", False), truncated, info


def _call(envs: list[ResumableEnv], function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> Any:
    """The results, or the error, which is raised once every process has answered."""
    try:
        return [function(env, *own) for env, own in zip(envs, arguments, strict=True)]
    except Exception as error:
        return error


def _receive(pipe: Connection) -> Any:
    """Stay awake for a while, since waking a core can take as long as a step. Any other process may go first."""
    poller, until = select.poll(), time.monotonic() + _AWAKE_SECONDS
    poller.register(pipe, select.POLLIN)
    while not poller.poll(0) and time.monotonic() < until:
        os.sched_yield()
    return pipe.recv()


def _serve(pipe: Connection, parents: list[Connection], make_env: MakeEnv, seeds: list[int]) -> None:
    """A fork's life. It ends when its pipe closes, and so never outlives the run."""
    gc.freeze()  # the parent's garbage may hold a CUDA graph, which a fork cannot free
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the run still needs these environments for its checkpoint
    for parent in parents:
        parent.close()
    envs = [ResumableEnv(make_env, seed) for seed in seeds]
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_call(envs, *_receive(pipe)))


def _end(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.kill()
        worker.join()
