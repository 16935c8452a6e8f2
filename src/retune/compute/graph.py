"""Replaying a function: as one CUDA graph on a GPU, and from a tape on a CPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from retune.compute.tape import Tape

_WARM_UP_CALLS = 3  # cuDNN and cuBLAS set themselves up in these, which they cannot do during a capture


class Graphed:
    """Calls a function that reads and writes fixed tensors, by replaying it where that is `enabled`.

    Every call has exactly one effect. A replay holds the Python numbers that the function read when it was recorded.
    `constants` returns those that may change, such as a learning rate, and the function is recorded anew if they do.
    """

    def __init__(
        self, function: Callable[[], None], device: torch.device, enabled: bool, constants: Callable[[], object] = tuple
    ) -> None:
        self._function, self.enabled, self._constants = function, enabled, constants
        self._stream = torch.cuda.Stream(device) if enabled and device.type == "cuda" else None
        self._graph: torch.cuda.CUDAGraph | Tape | None = None
        self._calls, self._recorded_with = 0, constants()

    def __call__(self) -> None:
        if not self.enabled:
            return self._function()
        if (constants := self._constants()) != self._recorded_with:
            self._graph, self._calls, self._recorded_with = None, 0, constants
        self._calls += 1
        if self._graph is not None:
            return self._graph.replay()
        return self._warm_up() if self._calls <= _WARM_UP_CALLS else self._record()

    def _warm_up(self) -> None:
        if self._stream is None:
            self._function()
            return
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._function()
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self) -> None:
        if self._stream is None:
            with Tape() as tape:
                self._function()
            self._graph = tape
            return
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream):  # a capture runs nothing
            self._function()
        self._graph.replay()


def side_by_side(functions: Sequence[Callable[[], Tensor]], streams: Sequence[torch.cuda.Stream]) -> list[Tensor]:
    """Call each function in turn. Those for which there is a stream run on it, so that their kernels overlap."""
    results = []
    for function, stream in zip(functions, streams, strict=False):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            results.append(function())
    results += [function() for function in functions[len(streams) :]]
    for stream in streams:
        torch.cuda.current_stream().wait_stream(stream)
    return results
