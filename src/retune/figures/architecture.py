"""The attention agents' architecture: the heads paper's Figure 2."""

import pandas as pd
from matplotlib.patches import FancyBboxPatch

from retune.figures.drawing import Drawing, finish
from retune.figures.palette import PALETTE
from retune.figures.style import page, styled

_WIDTH, _HEIGHT = 1.52, 0.72
_VISION, _ATTENTION, _MEMORY, _POLICY, _HEAD_POLICY = PALETTE[:5]


@styled()
def architecture_figure(shapes: dict[str, tuple[int, ...]], title: str | None = "The architecture") -> Drawing:
    """shapes: as `trace_shapes` notes them."""
    figure = page(3.3)
    axes = figure.subplots()
    axes.set(xlim=(-0.85, 12.85), ylim=(-0.75, 5.1))
    axes.axis("off")

    def size(name: str) -> str:
        return "×".join(map(str, shapes[name]))

    def box(x: float, y: float, heading: str, text: str, colour: str) -> None:
        corner = (x - _WIDTH / 2, y - _HEIGHT / 2)
        axes.add_patch(FancyBboxPatch(corner, _WIDTH, _HEIGHT, boxstyle="round,pad=0.04", fc=colour + "26", ec=colour))
        axes.text(x, y + 0.15, heading, ha="center", va="center")
        axes.text(x, y - 0.15, text, ha="center", va="center", alpha=0.75)

    def arrow(
        *points: tuple[float, float], text: str = "", at: tuple[float, float] = (0, 0), dashed: bool = False
    ) -> None:
        dash = "--" if dashed else "-"
        axes.plot(*zip(*points[:-1], strict=True), color="0.3", linewidth=1, linestyle=dash)
        axes.annotate(
            "",
            points[-1],
            points[-2],
            arrowprops={"arrowstyle": "-|>", "color": "0.3", "shrinkA": 0, "ls": dash, "shrinkB": 0},
        )
        axes.text(*at, text, color="0.3", ha="center")

    vision = [name for name in shapes if name.startswith(("frame", "conv", "ConvLSTM"))]
    for index, name in enumerate(vision):
        box(2 * index, 4.5, name[0].upper() + name[1:], size(name), _MEMORY if name == "ConvLSTM" else _VISION)
        arrow((2 * index + 0.8, 4.5), (2 * index + 1.2, 4.5))
    box(12, 4.5, "Keys, values", size("keys"), _VISION)

    box(4, 3, "Query layers", ", ".join(size(f"query {number}") for number in (1, 2)), _ATTENTION)
    box(6, 3, "Queries", size("queries"), _ATTENTION)
    box(8, 3, "Maps", size("maps"), _ATTENTION)
    box(10, 3, "Answers", size("queries"), _ATTENTION)
    for x in (4, 6, 8):
        arrow((x + 0.8, 3), (x + 1.2, 3))
    arrow((12, 4.1), (12, 3.75), (8, 3.75), (8, 3.4))
    arrow((10, 3.75), (10, 3.4))

    box(8, 1.5, "Top LSTM", size("hidden"), _MEMORY)
    box(10.6, 1.35, "Last r and a", size("last step"), "#999999")
    if shapes["into the LSTM"] != shapes["queries"]:  # it takes the queries beside the answers
        arrow((6.3, 2.6), (6.3, 2.25), (7.7, 2.25), (7.7, 1.9))
    arrow((10, 2.6), (10, 2.25), (8.3, 2.25), (8.3, 1.9))
    arrow((9.8, 1.35), (8.8, 1.35))
    arrow((7.2, 1.5), (4, 1.5), (4, 2.6), text="hidden state, for step t + 1", at=(5.6, 1.58), dashed=True)

    box(8, 0, "Policy", size("policy"), _POLICY)
    box(10.6, 0.42, "Actor", f"{size('actor')} actions", _POLICY)
    box(10.6, -0.42, "Critic", size("critic"), _POLICY)
    axes.set_ylim(bottom=-0.9)
    arrow((8, 1.1), (8, 0.4))
    arrow((8.8, 0), (9.2, 0), (9.2, 0.42), (9.8, 0.42))
    arrow((9.2, 0), (9.2, -0.42), (9.8, -0.42))
    if "head_policy" in shapes:
        box(4, 0, "Head policy", f"{size('head_policy')} counts", _HEAD_POLICY)
        arrow((8, 0.75), (4, 0.75), (4, 0.4))
        mask = "DTDA: its count\nzeroes the other\nheads of step t + 1"
        arrow((3.2, 0), (2.4, 0), (2.4, 3.75), (6, 3.75), (6, 3.4), text=mask, at=(1.2, 1.5), dashed=True)

    numbers = pd.DataFrame({"stage": list(shapes), "shape": [size(name).replace("×", " × ") for name in shapes]})
    facts = (
        f"Shapes of a real frame's pass through the model, which has {shapes['parameters'][0]:,} parameters. Maps are "
        "channels × height × width, and a key ends with 64 numbers of a spatial basis. "
        "Each convolution has batch normalisation and ReLU; each dense layer of the queries "
        "and policies has layer normalisation and ReLU"
    )
    return finish(figure, numbers, title, None, facts)
