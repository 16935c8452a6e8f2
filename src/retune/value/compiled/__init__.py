"""The compiled back end: numba kernels for the bulk of an update from images, on a CPU."""
