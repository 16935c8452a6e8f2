"""Reproduce two papers on Atari agents, and find out which hyper-parameters you must tune again."""

__version__ = "0.1.0"
