"""A slider over a recorded game."""

import imageio.v3 as imageio
import ipywidgets as widgets

from retune.figures.attention_maps import film_frame
from retune.results.recording import Recording


def recording_viewer(recording: Recording) -> widgets.VBox:
    last = len(recording) - 1
    picture = widgets.Image(format="png", layout={"width": "100%", "max_width": "1200px"})
    step, play = (
        widgets.IntSlider(max=last, description="Step", layout={"flex": "1"}),
        widgets.Play(max=last, interval=67),
    )
    what_where = widgets.Checkbox(description="What (blue) or where (orange)", indent=False)
    widgets.jslink((play, "value"), (step, "value"))

    def draw(_: object = None) -> None:
        frame = film_frame(recording, step.value, what_where=what_where.value)
        picture.value = imageio.imwrite("<bytes>", frame, extension=".png", compress_level=1)

    for control in (step, what_where):
        control.observe(draw, "value")
    draw()
    return widgets.VBox([widgets.Label(recording.label), picture, widgets.HBox([play, step, what_where])])
