"""What kind of observations an environment gives, and the layers that fit them. Imports no torch."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import Space, spaces

from retune.errors import ConfigError

_NATURE_STACK = [(32, 8, 4), (64, 4, 2), (64, 3, 1), (64, 3, 1)]  # channels, kernel, stride
_SMALL_STACK = [(16, 3, 1), (32, 3, 2), (32, 3, 1), (32, 3, 1)]
_LARGE_SIDE = 36  # pixels from which an image gets the Nature stack
_SMALLEST_SIDE = 5  # an array that is narrower, such as four stacked vectors, is no image


class Convolution(NamedTuple):
    inputs: int
    outputs: int
    kernel: int
    stride: int
    padding: tuple[int, int, int, int]  # left, right, top and bottom, as "same" padding has it
    size: tuple[int, int]  # of the output map


@dataclass(frozen=True)
class Observations:
    """A state is the last `stack` observations: four in Atari, and one elsewhere."""

    shape: tuple[int, ...]
    dtype: Any = np.uint8  # as the replay keeps them
    stack: int = 1
    scale: float = 1.0  # what the network's input is multiplied by

    @classmethod
    def of(cls, observations: Space[Any], actions: Space[Any], stack: int) -> Self:
        if not isinstance(actions, spaces.Discrete):
            kind = "continuous actions" if isinstance(actions, spaces.Box) else "actions of another kind"
            raise ConfigError(
                f"game: DER and DrQ(ε) need Discrete actions, and this environment has {kind}: {actions}. "
                "To sweep an agent of your own, have its notebook call retune.report."
            )
        if not isinstance(observations, spaces.Box):
            raise ConfigError(
                f"game: DER and DrQ(ε) need Box observations, and this environment has {observations}. "
                "Wrap it in gymnasium.wrappers.FlattenObservation, in your copy of the notebook."
            )
        in_bytes = observations.dtype in (np.uint8, np.bool_)
        scale = 1 / 255 if in_bytes and observations.high.max() == 255 else 1.0
        return cls(observations.shape or (1,), np.uint8 if in_bytes else np.float32, stack, scale)

    @property
    def channels_last(self) -> bool:
        """Whether an observation is [height, width, channels]. Stacked frames are [channels, height, width]."""
        return len(self.shape) == 3 and (self.shape[0] == self.shape[1] or self.shape[2] < min(self.shape[:2]))

    @property
    def state_shape(self) -> tuple[int, ...]:
        """What the network takes: [channels, height, width] for an image, and otherwise [features]."""
        size = self.stack * math.prod(self.shape)
        sides = self.shape[:2] if self.channels_last else self.shape[-2:]
        image = len(self.shape) in (2, 3) and min(sides) >= _SMALLEST_SIDE
        return (size // math.prod(sides), *sides) if image else (size,)

    @property
    def images(self) -> bool:
        return len(self.state_shape) == 3

    @property
    def bytes(self) -> int:
        """Of one observation in the replay."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


ATARI = Observations((84, 84), stack=4, scale=1 / 255)


@cache
def convolutions(
    state_shape: tuple[int, ...], width: float, layers: int, blocks: int, glu: bool
) -> tuple[Convolution, ...]:
    """None for a vector. `glu` halves the channels after each."""
    if len(state_shape) == 1:
        return ()
    made, (channels, *sides) = [], state_shape
    for base, kernel, stride in (_NATURE_STACK if min(sides) >= _LARGE_SIDE else _SMALL_STACK)[:layers] * blocks:
        outputs, shrunk = max(round(base * width), 1), [-(-side // stride) for side in sides]
        down, across = (max((new - 1) * stride + kernel - old, 0) for old, new in zip(sides, shrunk, strict=True))
        padding = across // 2, -(-across // 2), down // 2, -(-down // 2)
        made.append(Convolution(channels, outputs, kernel, stride, padding, (shrunk[0], shrunk[1])))
        channels, sides = outputs // 2 if glu else outputs, shrunk
    return tuple(made)
