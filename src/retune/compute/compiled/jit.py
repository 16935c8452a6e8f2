"""How the kernels are compiled, cached and run. They check no bounds and allocate nothing."""

import hashlib
import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.core.registry import cpu_target
from torch import Tensor

from retune.files import PACKAGE, cache_dir

PROCESSOR = str(cpu_target.target_context.codegen().magic_tuple())  # its name and its features
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "nogil": True, "_nrt": False}
_COMPILING = threading.Lock()

cpu_target.target_context.refresh()  # as the first kernel would. A sweep does it once, for all of its runs


def helper(function: Callable[..., None]) -> Callable[..., None]:
    """For a function that kernels call."""
    return numba.njit(function, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a helper that does too little to be worth a call, or that returns a view."""
    return numba.njit(function, inline="always", **_OPTIONS)


class kernel:
    """For a function that Python calls, always with the same types. Its tensors arrive as arrays that share memory."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._code: Any = None

    def bound(self, *arguments: Any) -> Callable[[], None]:
        """The call, to be made later and as often as wanted."""
        arrays = tuple(map(_array, arguments))
        with _COMPILING:
            self._code = self._code or _compile(self._function, tuple(map(numba.typeof, arrays)))
        return partial(self._code, *arrays)

    def __call__(self, *arguments: Any) -> None:
        self.bound(*arguments)()


def _compile(function: Callable[..., None], types: tuple[Any, ...]) -> Any:
    """Through the cache. If that is damaged or cannot be written, compile without it, which only costs time."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_folder())  # type: ignore[attr-defined]
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        code = numba.njit(function, cache=True, **_OPTIONS)
        code.compile(types)
    except Exception:  # reading a damaged file can raise anything
        with suppress(OSError):
            for file in _folder().rglob(f"{Path(function.__code__.co_filename).stem}.{function.__name__}-*"):
                file.unlink()  # so that the next process saves a good one
        code = numba.njit(function, **_OPTIONS)
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return code


def shares(length: int, multiple: int = 1) -> list[slice]:
    """Equal slices of a range, as many as torch has threads."""
    size = -(-length // (torch.get_num_threads() * multiple)) * multiple
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def side_by_side[Result](first: Callable[[], Result], *others: Callable[[], Result]) -> list[Result]:
    elsewhere = [_threads(len(others)).submit(job) for job in others]
    return [first(), *(future.result() for future in elsewhere)]


def share_out[Result](work: Callable[[slice], Result], length: int, multiple: int = 1) -> list[Result]:
    """Call `work` on each share of a range, side by side."""
    return side_by_side(*(partial(work, share) for share in shares(length, multiple)))


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, initializer=torch.set_flush_denormal, initargs=(True,))


def scratch(name: str, *shape: int) -> np.ndarray:
    """This thread's buffer, for use within one call of a kernel.

    Two layers that both ask for "inputs" get the same memory, which therefore stays in the processor's cache.
    """
    size = math.prod(shape)
    return _memory(threading.get_ident(), name, max(size.bit_length(), 20))[:size].reshape(shape)


@cache
def _memory(_thread: int, _name: str, bits: int) -> np.ndarray:
    return aligned(1 << bits)


def aligned(*shape: int) -> np.ndarray:
    """A new array that starts on a cache line, as NumPy's own need not."""
    return torch.empty(shape, dtype=torch.float32).numpy()


def _array(argument: Any) -> np.ndarray | Any:
    return argument.detach().numpy() if isinstance(argument, Tensor) else argument


def _folder() -> Path:
    """One for each processor and each version of this code.

    numba misses a change to a helper in another file, and mixes up what unlike nodes of a cluster save at once.
    """
    sources = [path.read_bytes() for path in sorted(PACKAGE.glob("*/compiled/*.py"))]
    digest = hashlib.sha256(repr((sources, numba.__version__, PROCESSOR)).encode()).hexdigest()
    return cache_dir() / "compiled" / digest[:12]
