"""From the console's screen to what each family of agents sees."""

import cv2
import numpy as np

SIZE = 84
STACK = 4
CROP_TOP, CROP_LEFT, CROP_HEIGHT, CROP_WIDTH = 2, 1, 206, 158

cv2.setNumThreads(1)  # a frame is too small to share out


def shrink(screen: np.ndarray) -> np.ndarray:
    """The value agents' frame: [84, 84], resized by area."""
    return cv2.resize(screen, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def crop(screen: np.ndarray) -> np.ndarray:
    """The attention agents' frame: the middle [206, 158] of the screen, not rescaled."""
    return screen[CROP_TOP : CROP_TOP + CROP_HEIGHT, CROP_LEFT : CROP_LEFT + CROP_WIDTH]


def push(stack: np.ndarray, screen: np.ndarray, *, first: bool) -> None:
    """Shift a screen into a [4, 84, 84] stack, newest last. The first of a life has blank frames before it."""
    stack[:-1] = 0 if first else stack[1:]
    stack[-1] = shrink(screen)
