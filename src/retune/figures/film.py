"""Frames as a moving picture."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np

from retune.errors import DataError
from retune.files import atomic

STEPS_PER_SECOND = 15  # Atari's own pace


def write_film(frames: Iterable[np.ndarray], path: Path, rate: float = STEPS_PER_SECOND) -> Path:
    formats: dict[str, dict[str, Any]] = {
        ".gif": {"duration": 1000 / rate, "loop": 0},
        ".mp4": {"fps": rate, "macro_block_size": 2},
    }
    if path.suffix.lower() not in formats:
        raise DataError(f"{path}: a film is written as .gif or .mp4")
    with atomic(path) as scratch, imageio.get_writer(scratch, **formats[path.suffix.lower()]) as film:
        for frame in frames:
            film.append_data(frame)
    return path
