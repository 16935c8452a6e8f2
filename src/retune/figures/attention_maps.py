"""Attention over the colour frame: the heads paper's Figures 1, 6 and 7, and moving pictures of the same."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from retune.attention.geometry import MINATAR, TILE, Sizes, centres, spread
from retune.figures.drawing import Drawing, finish
from retune.figures.film import STEPS_PER_SECOND, write_film
from retune.figures.style import page, styled
from retune.games import game_title
from retune.results.recording import Recording
from retune.stats.attention import entropy

_WHAT, _WHERE = np.array([86, 180, 233]), np.array([255, 140, 0])
_DIM = 0.3  # the brightness of what a head ignores
# A colour for each of MinAtar's channels, bright enough for a black board. The first channel is the player.
_OBJECTS = np.frombuffer(
    bytes.fromhex("ffffff e69f00 f0e442 56b4e9 009e73 cc79a7 d55e00 0072b2 999999 99e6cc"), np.uint8
).reshape(-1, 3)


def board_picture(board: np.ndarray) -> np.ndarray:
    """From MinAtar's observation [10, 10, channels] to a picture. A tile shows the first channel that it has."""
    tiles = _OBJECTS[board.argmax(-1)] * board.any(-1, keepdims=True)
    return tiles.repeat(TILE, 0).repeat(TILE, 1)


def overlay(screen: np.ndarray, cells: np.ndarray, sizes: Sizes, what: np.ndarray | None = None) -> np.ndarray:
    """The screen, lit where a head looks. With `what`, the light is blue for content and orange for position."""
    mass = spread(cells, sizes)
    light = (mass / mass.max())[..., None]
    tint: Any = 255
    if what is not None:
        share = (spread(cells * what, sizes) / np.maximum(mass, 1e-12))[..., None]
        tint = share * _WHAT + (1 - share) * _WHERE
    glow = (0.35 if what is None else 0.6) * light
    return ((1 - glow) * screen * (_DIM + (1 - _DIM) * light) + glow * tint).astype(np.uint8)


def telling_steps(recording: Recording, count: int) -> list[int]:
    """One step from each of `count` equal parts of the game, with the most heads in use that no earlier one shows."""
    steps: list[int] = []
    for part in np.array_split(np.arange(len(recording)), min(count, len(recording))):
        seen = np.isin(recording.counts[part], recording.counts[steps])
        steps.append(int(part[np.lexsort((np.abs(part - part.mean()), -recording.counts[part], seen))[0]]))
    return steps


@styled()
def attention_figure(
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
    widths = [1.0] * wide
    if any(recording.objects for recording in recordings):
        widths.append(wide / 5)  # a sixth of the page, for the key to the objects
    height, width, _ = max(recording.screens.shape[1:] for recording in recordings)
    figure = page(1)
    figure.set_figheight(len(rows) * (0.36 + 0.96 * height / width * figure.get_figwidth() / max(sum(widths), 5)))
    grid = figure.subplots(len(rows), len(widths), squeeze=False, width_ratios=widths)
    numbers, shown = [], set[str]()
    for panels, (recording, step) in zip(grid, rows, strict=True):
        panels[0].imshow(recording.screens[step])
        panels[0].set_title(f"{game_title(recording.game)}\nstep {step}")
        places = list(itertools.product(*centres(recording.sizes)))
        for head, cells in enumerate(recording.maps[step, : recording.counts[step]]):
            panels[head + 1].imshow(_head_picture(recording, step, head, what_where))
            panels[head + 1].set_title(f"Head {head + 1}\n{entropy(cells):.2f}")
            numbers += [
                (recording.agent, recording.game, step, head + 1, y, x, weight, what)
                for (y, x), weight, what in zip(places, cells, recording.what[step, head], strict=True)
            ]
        if recording.objects and recording.game not in shown:
            _name_objects(panels[-1], recording)
            shown.add(recording.game)
        for axes in panels:
            axes.axis("off")
    table = pd.DataFrame(numbers, columns=["agent", "game", "step", "head", "y", "x", "weight", "what_share"])
    facts = []
    for _, alike in itertools.groupby(recordings, lambda one: (one.agent, one.whose, one.trained_steps)):
        first, *others = alike
        facts.append(replace(first, game=" and ".join(one.game for one in (first, *others))).label)
    entropies = "The number beside a head's name is its map's entropy: 0 for one cell, and 1 for an even map"
    facts.append(
        "Blue: drawn by what is there. Orange: by where it is" if what_where else "Light shows where a head looks"
    )
    if any(recording.sizes == MINATAR for recording in recordings):
        facts.append("In MinAtar, each cell of the 10 × 10 map is spread over the 3 × 3 tiles that it sees")
    if any(recording.sizes != MINATAR for recording in recordings):
        facts.append("In Atari, each cell of the 8 × 5 map is spread over its receptive field")
    return finish(figure, table, title, None, *facts, entropies, *notes)


def _head_picture(recording: Recording, step: int, head: int, what_where: bool) -> np.ndarray:
    what = recording.what[step, head] if what_where else None
    return overlay(recording.screens[step], recording.maps[step, head], recording.sizes, what)


def _name_objects(axes: Axes, recording: Recording) -> None:
    """A channel that another always covers, as an alien covers its direction, is never seen and gets no entry."""
    tiles = np.unique(recording.screens[:, ::TILE, ::TILE].reshape(-1, 3), axis=0).tolist()
    handles = [
        Patch(facecolor=f"#{colour.tobytes().hex()}", edgecolor="black", linewidth=0.4, label=name)
        for name, colour in zip(recording.objects, _OBJECTS, strict=False)
        if colour.tolist() in tiles
    ]
    legend = axes.legend(handles=handles, loc="upper left", borderaxespad=0, borderpad=0, handlelength=0.7)
    legend.set_in_layout(False)


@styled()
def pictures(images: Mapping[str, np.ndarray], title: str | None = None) -> Drawing:
    """A row of frames or of maps over the cells, each under its name."""
    figure = page(1)
    figure.set_figheight(0.25 + 1.35 * figure.get_figwidth() / len(images))
    for axes, (name, image) in zip(figure.subplots(1, len(images), squeeze=False)[0], images.items(), strict=True):
        axes.imshow(image)
        axes.set_title(name)
        axes.axis("off")
    return finish(figure, pd.DataFrame(), title, None)


def film_frame(recording: Recording, step: int, *, what_where: bool = False) -> np.ndarray:
    """One step as a picture: the frame, a panel for every head, and a line of text below."""
    screen, count = recording.screens[step], recording.counts[step]
    panels = [screen, *(_head_picture(recording, step, head, what_where) for head in range(count))]
    panels += [np.full_like(screen, 24)] * (recording.maps.shape[1] - count)
    picture = np.pad(
        np.hstack([np.pad(panel, [(0, 0), (0, 4), (0, 0)]) for panel in panels])[:, :-4], [(0, 22), (0, 0), (0, 0)]
    )
    text = f"heads {count} of {len(panels) - 1}    value {recording.values[step]:.2f}"
    text += f"    score {recording.scores[step]:.0f}    step {step}"
    return cv2.putText(
        picture, text, (6, len(screen) + 15), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (255, 255, 255), 1, cv2.LINE_AA
    )


def export_film(
    recording: Recording, path: str | Path, steps: range | None = None, *, what_where: bool = False
) -> Path:
    """Write some or all steps of a game as a .gif or an .mp4."""
    steps = steps or range(len(recording))
    frames = (film_frame(recording, step, what_where=what_where) for step in steps)
    return write_film(frames, Path(path), STEPS_PER_SECOND / steps.step)
