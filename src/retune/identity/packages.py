"""The versions of the installed packages that a run imported."""

import sys
from collections.abc import Iterable
from email.parser import HeaderParser
from functools import cache
from pathlib import Path

from retune.identity.observer.sitecustomize import LIBRARY


def versions(imported: Iterable[Path]) -> dict[str, str]:
    """imported: entries of a site-packages folder, such as `…/site-packages/yaml`."""
    found = {}
    for entry in imported:
        for record in _records(entry.parent).get(entry.name, []):
            name, version = _named(record)
            found[name] = version
    return dict(sorted(found.items(), key=lambda item: item[0].casefold()))


def imported_packages() -> dict[str, str]:
    """Those of this process."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    entries = {found[0] for file in files if isinstance(file, str) and (found := LIBRARY.match(file))}
    return versions(map(Path, entries))


@cache
def _records(site: Path) -> dict[str, list[Path]]:
    """From each entry to the packages that installed it."""
    owners: dict[str, list[Path]] = {}
    for record in site.glob("*.dist-info/RECORD"):
        for entry in {line.partition("/")[0].partition(",")[0] for line in record.read_text("utf-8").splitlines()}:
            owners.setdefault(entry, []).append(record)
    return owners


@cache
def _named(record: Path) -> tuple[str, str]:
    """Only the header is parsed. The rest is the package's whole README."""
    header = record.with_name("METADATA").read_text("utf-8").partition("\n\n")[0]
    fields = HeaderParser().parsestr(header)
    return fields["Name"], fields["Version"]
