"""Writing the site's folder."""

import json
import shutil
from pathlib import Path

import pandas as pd

from retune.errors import StorageError
from retune.files import atomic, write_text
from retune.results.normalise import Reference
from retune.site.content import content

_STATIC = Path(__file__).with_name("static")
_MARKER = ".retune-site"


def check_folder(out: Path) -> None:
    if out.exists() and not (out / _MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise StorageError(f"{out} holds something other than a retune site. Choose an empty or a new folder.")


def build_site(table: pd.DataFrame, out: Path, reference: Reference = None, normalise: str = "auto") -> Path:
    """Build the site, in place of an earlier one, and return its first page."""
    check_folder(out)
    parts = content(table, reference, normalise)
    write_text(out / _MARKER, "")
    for stale in out.glob("data/retune-*.js"):
        stale.unlink()
    for name, part in parts.items():  # scripts, because a page that is opened from disk may not fetch JSON
        text = json.dumps(part, separators=(",", ":"), allow_nan=False)
        write_text(out / "data" / f"retune-{name}.js", f"receive({json.dumps(name)},{text});\n")
    for source in _STATIC.iterdir():
        with atomic(out / source.name) as copy:
            shutil.copyfile(source, copy)
    return out / "index.html"
