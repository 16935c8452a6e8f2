"""Copy every finished run of a sweep into the package, as the source `bundled`: `bundle_runs.py SWEEP [RUNS_DIR]`."""

import shutil
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

from retune.files import BUNDLED
from retune.runs import checksums
from retune.runs.folder import RunFolder
from retune.sweeps.plan import plan

RECORDS = ["run.json", "result.json", "episodes.csv.gz", "metrics.csv.gz", "extras.json"]


def halved(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Matrices and kernels in 16 bits. Vectors are small, and a running variance may not fit, so they stay."""
    return {name: array.astype(np.float16) if array.ndim > 1 else array for name, array in weights.items()}


def bundle(run: RunFolder, into: Path) -> None:
    """A run that is there already is left alone, so that its weights enter the history once. Only seed 0's do."""
    if (copy := RunFolder(into / run.path.name)).done:
        return
    copy.path.mkdir(parents=True, exist_ok=True)
    for name in RECORDS:
        if (run.path / name).exists():
            shutil.copyfile(run.path / name, copy.path / name)
    if run.weights.exists() and run.description().seed == 0:
        copy.weights.write_bytes(safetensors.numpy.save(halved(safetensors.numpy.load_file(run.weights))))
    if run.has_checksums():
        checksums.write(copy.path)
    copy.mark_done()


if __name__ == "__main__":
    sweep, runs_dir = [*sys.argv[1:], "runs"][:2]
    listed = plan(Path(sweep), Path(runs_dir)).folders()
    finished = [folder for folder in listed if folder.done]
    for folder in finished:
        bundle(folder, BUNDLED)
    print(f"{len(finished)} of the {len(listed)} runs are finished, and are in {BUNDLED}.")
