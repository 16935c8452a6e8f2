"""The compiled back end: numba kernels for the bulk of an Atari update, on one CPU core."""

LINE = 16  # floats in a cache line. The rows that are multiplied must be whole lines.
