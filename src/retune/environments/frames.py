"""From an Atari screen to the observation that each family of agents gets."""

import cv2
import numpy as np

SCREEN = (210, 160)
SIZE = 84
CROP_TOP, CROP_LEFT, CROP_HEIGHT, CROP_WIDTH = 2, 1, 206, 158

cv2.setNumThreads(1)  # a frame is too small to share out


def shrink(screen: np.ndarray) -> np.ndarray:
    """The value agents' frame: [84, 84], resized by area."""
    return cv2.resize(screen, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def crop(screen: np.ndarray) -> np.ndarray:
    """The attention agents' frame: the middle [206, 158] of the screen, not rescaled."""
    return screen[CROP_TOP : CROP_TOP + CROP_HEIGHT, CROP_LEFT : CROP_LEFT + CROP_WIDTH]
