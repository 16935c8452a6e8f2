"""Reproduce two papers on Atari agents, and find out which hyper-parameters you must tune again."""

import os

from retune.reporting import report

# Read when torch loads. Its idle threads would otherwise spin for milliseconds, on the cores that our kernels need.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__all__ = ["report"]
__version__ = "0.3.0"
