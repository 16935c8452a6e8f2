"""Matrix products and convolutions in numba, for a CPU. Both agent families use them."""

LINE = 16  # floats in a cache line. The rows that are multiplied must be whole lines.
