"""Attention over the colour frame: the heads paper's Figures 1, 6 and 7, and moving pictures of the same."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from retune.attention.geometry import COLUMNS, centres, spread
from retune.figures.drawing import Drawing, finish
from retune.figures.film import STEPS_PER_SECOND, write_film
from retune.figures.style import page, styled
from retune.results.recording import Recording
from retune.stats.attention import entropy

_WHAT, _WHERE = np.array([86, 180, 233]), np.array([255, 140, 0])
_DIM = 0.25  # the brightness of what a head ignores


def overlay(screen: np.ndarray, cells: np.ndarray, what: np.ndarray | None = None) -> np.ndarray:
    """The screen, lit where a head looks. With `what`, the light is blue for content and orange for position."""
    mass = spread(cells)
    light = (mass / mass.max())[..., None]
    tint: Any = 255
    if what is not None:
        share = (spread(cells * what) / np.maximum(mass, 1e-12))[..., None]
        tint = share * _WHAT + (1 - share) * _WHERE
    glow = (0.25 if what is None else 0.6) * light
    return ((1 - glow) * screen * (_DIM + (1 - _DIM) * light) + glow * tint).astype(np.uint8)


def telling_steps(recording: Recording, count: int) -> list[int]:
    """One step from each of `count` equal parts of the game, with the most heads in use that no earlier one shows."""
    steps: list[int] = []
    for part in np.array_split(np.arange(len(recording)), min(count, len(recording))):
        seen = np.isin(recording.counts[part], recording.counts[steps])
        steps.append(int(part[np.lexsort((np.abs(part - part.mean()), -recording.counts[part], seen))[0]]))
    return steps


@styled()
def attention_maps(
    recordings: Sequence[Recording],
    *,
    moments: int = 2,
    what_where: bool = False,
    title: str | None = "Attention maps",
    notes: Sequence[str] = (),
) -> Drawing:
    """A row for each moment of each game: the frame, and then a panel for each head that is in use."""
    rows = [(recording, step) for recording in recordings for step in telling_steps(recording, moments)]
    wide = 1 + max(int(recording.counts[step]) for recording, step in rows)
    figure = page(1)
    figure.set_figheight(len(rows) * (0.36 + 1.26 * figure.get_figwidth() / max(wide, 5)))
    numbers, (ys, xs) = [], centres()
    for panels, (recording, step) in zip(figure.subplots(len(rows), wide, squeeze=False), rows, strict=True):
        screen = recording.screens[step]
        panels[0].imshow(screen)
        panels[0].set_title(f"{recording.game}\nstep {step}")
        for head, cells in enumerate(recording.maps[step, : recording.counts[step]]):
            panels[head + 1].imshow(overlay(screen, cells, recording.what[step, head] if what_where else None))
            panels[head + 1].set_title(f"Head {head + 1}\nentropy {entropy(cells):.2f}")
            numbers += [
                (recording.agent, recording.game, step, head + 1, ys[cell // COLUMNS], xs[cell % COLUMNS], weight, what)
                for cell, (weight, what) in enumerate(zip(cells, recording.what[step, head], strict=True))
            ]
        for axes in panels:
            axes.axis("off")
    table = pd.DataFrame(numbers, columns=["agent", "game", "step", "head", "y", "x", "weight", "what_share"])
    key = "Blue: drawn by what is there. Orange: by where it is" if what_where else "Light shows where a head looks"
    reading = (
        "Each cell of the 8 × 5 map is spread over its receptive field. Entropy is 0 for one cell and 1 for an even map"
    )
    return finish(figure, table, title, {"notes": notes}, *(recording.label for recording in recordings), key, reading)


@styled()
def pictures(images: Mapping[str, np.ndarray], title: str | None = None) -> Drawing:
    """A row of frames or of maps over the cells, each under its name."""
    figure = page(1)
    figure.set_figheight(0.25 + 1.35 * figure.get_figwidth() / len(images))
    for axes, (name, image) in zip(figure.subplots(1, len(images), squeeze=False)[0], images.items(), strict=True):
        axes.imshow(image)
        axes.set_title(name)
        axes.axis("off")
    return finish(figure, pd.DataFrame(), title, {})


def film_frame(recording: Recording, step: int, *, what_where: bool = False) -> np.ndarray:
    """One step as a picture: the frame, a panel for every head, and a line of text below."""
    screen, count = recording.screens[step], recording.counts[step]
    panels = [screen] + [
        overlay(screen, cells, what if what_where else None) if head < count else np.full_like(screen, 24)
        for head, (cells, what) in enumerate(zip(recording.maps[step], recording.what[step], strict=True))
    ]
    picture = np.pad(
        np.hstack([np.pad(panel, [(0, 0), (0, 4), (0, 0)]) for panel in panels])[:, :-4], [(0, 22), (0, 0), (0, 0)]
    )
    text = f"heads {count} of {len(panels) - 1}    value {recording.values[step]:.2f}"
    text += f"    score {recording.scores[step]:.0f}    step {step}"
    return cv2.putText(picture, text, (6, 225), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (255, 255, 255), 1, cv2.LINE_AA)


def export_film(
    recording: Recording, path: str | Path, steps: range | None = None, *, what_where: bool = False
) -> Path:
    """Write some or all steps of a game as a .gif or an .mp4."""
    steps = steps or range(len(recording))
    frames = (film_frame(recording, step, what_where=what_where) for step in steps)
    return write_film(frames, Path(path), STEPS_PER_SECOND / steps.step)
