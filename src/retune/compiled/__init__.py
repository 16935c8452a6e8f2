"""The parts of a large update that numba compiles for one CPU core. Each equals the torch code that calls it.

numba takes most of a second to load, so these modules are imported where they are first needed. A GPU, several
threads and a small batch all do without them.
"""

import torch
from torch import Tensor

LINE = 16  # floats in a cache line. The rows that are multiplied must be whole lines.
_SMALLEST_BATCH = 16


def suits(batch: Tensor) -> bool:
    alone = batch.is_cpu and torch.get_num_threads() == 1
    return alone and batch.dtype in (torch.float32, torch.uint8) and len(batch) >= _SMALLEST_BATCH
