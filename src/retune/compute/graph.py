"""Replaying a function as one CUDA graph."""

from collections.abc import Callable

import torch

_WARM_UP_CALLS = 3  # cuDNN and cuBLAS set themselves up in these, which they cannot do during a capture


class Graphed:
    """Calls a function that reads and writes fixed tensors, as a graph where that is `enabled`.

    The warm-up calls are real ones and a capture runs nothing, so every call has exactly one effect.
    """

    def __init__(self, function: Callable[[], None], device: torch.device, enabled: bool) -> None:
        self._function = function
        self._stream = torch.cuda.Stream(device) if enabled and device.type == "cuda" else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._calls = 0

    def __call__(self) -> None:
        if self._stream is None:
            self._function()
        elif self._calls < _WARM_UP_CALLS:
            self._calls += 1
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._function()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._function()
            self._graph.replay()
