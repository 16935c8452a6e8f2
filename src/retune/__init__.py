"""Reproduce two papers on Atari agents, and find out which hyper-parameters you must tune again."""

from retune.reporting import report

__all__ = ["report"]
__version__ = "0.2.0"
