"""The compiled back end: numba kernels for the bulk of an update from images, on a CPU."""

LINE = 16  # floats in a cache line. The rows that are multiplied must be whole lines.
