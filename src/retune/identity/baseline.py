"""Whether the kit's own training source is as it was released. `make baseline` records it as it stands."""

import hashlib
from functools import cache
from pathlib import Path

from retune.files import PACKAGE, read_json, write_text
from retune.identity.syntax import digest

RECORD = Path(__file__).with_name("baseline.json")
_SHARED = ("compute/**/*.py", "environments/*.py", "runs/training.py", "config.py")
_BY_FAMILY = {"train_value_agent": ("value/**/*.py",), "train_attention_agent": ("attention/*.py",)}


def training_source(family: str | None = None) -> dict[str, str]:
    """From each file that decides what a family learns to its digest. A user's own agent may use any of them."""
    own = _BY_FAMILY.get(family or "") or [pattern for patterns in _BY_FAMILY.values() for pattern in patterns]
    files = sorted(file for pattern in (*_SHARED, *own) for file in PACKAGE.glob(pattern))
    return {
        file.relative_to(PACKAGE).as_posix(): hashlib.sha256(file.read_text("utf-8").encode()).hexdigest()[:12]
        for file in files
        if ".ipynb_checkpoints" not in file.parts
    }


@cache
def edited_source(family: str) -> dict[str, str]:
    released = read_json(RECORD)
    return {name: found for name, found in training_source(family).items() if released.get(name) != found}


def own_code(family: str, notebook_digest: str, baselines: tuple[str, ...]) -> str:
    """What sets a run's code apart from the kit's. It is empty for the kit's notebook on the kit's source."""
    if edits := edited_source(family):
        return digest([notebook_digest, sorted(edits.items())])
    return "" if notebook_digest in baselines else notebook_digest


if __name__ == "__main__":
    import json

    write_text(RECORD, json.dumps(training_source(), indent=0) + "\n")
