"""The packages that runs imported, beside those of this machine."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from retune.errors import StorageError
from retune.files import write_text
from retune.runs.description import Description

_HEADING = "# Written by `retune verify`: the packages that these runs imported."
_WORD = re.compile(r"[A-Za-z0-9][\w.+!-]*")  # anything else in a colleague's file could be an option to pip

Versions = dict[str, Counter[str]]  # for each package, how many runs had each version


def recorded_versions(runs: Iterable[Description]) -> Versions:
    found: Versions = defaultdict(Counter)
    for run in runs:
        for name, number in run.versions.items():
            if _WORD.fullmatch(name) and _WORD.fullmatch(number):
                found[name][number] += 1
    return dict(sorted(found.items(), key=lambda item: item[0].casefold()))


def installed(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def differences(recorded: Versions) -> list[tuple[str, list[str], str | None]]:
    """Each package that some run had in another version: its name, the runs' versions and this machine's."""
    return [(name, list(had), installed(name)) for name, had in recorded.items() if set(had) != {installed(name)}]


def write_requirements(recorded: Versions, path: Path) -> None:
    """Each package is pinned to the version that most runs had. retune is not on PyPI, so it is only named."""
    if path.exists() and not path.read_text("utf-8", errors="replace").startswith(_HEADING):
        raise StorageError(f"{path} is a file of yours, and is left alone. Name another with --requirements.")
    lines = [_HEADING]
    for name, had in recorded.items():
        usual = had.most_common(1)[0][0]
        line = f"{name}=={usual.partition('+')[0]}"
        if len(had) > 1 or "+" in usual:
            line += f"  # the runs had {' and '.join(had)}"
        lines.append(f"# {line}" if name.casefold() == "retune" else line)
    write_text(path, "\n".join(lines) + "\n")
