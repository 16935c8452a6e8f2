"""`retune verify`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from retune.cli.output import console
from retune.errors import some
from retune.files import BUNDLED
from retune.runs.description import Description
from retune.runs.folder import RunFolder
from retune.verify import integrity, requirements
from retune.verify.rerun import CannotRerun, Rerun
from retune.verify.rerun import rerun as train_again


def verify(
    runs: Annotated[Path, typer.Argument(metavar="RUNS", help="A runs folder, one run's folder, or bundled.")],
    rerun: Annotated[int, typer.Option(min=0, metavar="N", help="Train this many of the runs again.")] = 0,
    trust: Annotated[bool, typer.Option("--trust", help="For that, run the code that is stored with them.")] = False,
    to_write: Annotated[
        Path, typer.Option("--requirements", metavar="FILE", help="Where to list the runs' packages.")
    ] = Path("run-requirements.txt"),
) -> None:
    """Check a study's checksums, its sweeps and its packages. The exit status is 1 if anything is wrong."""
    found = integrity.check(BUNDLED if runs == Path("bundled") and not runs.exists() else runs.expanduser())
    _report_files(found)
    described = {folder: folder.description() for folder in found.whole}
    if described:
        _report_packages(requirements.recorded_versions(described.values()), to_write)
    count = min(rerun, len(found.whole))
    chosen = [found.whole[index * len(found.whole) // count] for index in range(count)]  # spread over the study
    repeated = [_repeats(folder, described, trust=trust) for folder in chosen]
    if found.problems or not all(repeated):
        console.print("Not all is well.")
        raise typer.Exit(1)
    console.print("All is well.")


def _report_files(found: integrity.Integrity) -> None:
    console.print(f"{len(found.whole) - len(found.without_checksums):,} runs match their checksums.")
    if older := found.without_checksums:
        console.print(f"{len(older):,} runs have no checksum, since they are from before format 3: {_names(older)}.")
    if found.unfinished:
        console.print(f"{len(found.unfinished):,} runs are unfinished: {_names(found.unfinished)}.")
    if found.complete_sweeps:
        console.print(f"{found.complete_sweeps:,} sweeps are complete.")
    for problem in found.problems:
        console.print(f"Problem: {problem}")


def _names(folders: list[RunFolder]) -> str:
    return some((folder.path.name for folder in folders), limit=3)


def _report_packages(recorded: requirements.Versions, file: Path) -> None:
    differences = requirements.differences(recorded)
    console.print(f"Of the {len(recorded):,} packages that the runs recorded, {len(differences):,} differ here.")
    for name, theirs, ours in differences:
        console.print(f"  {name}: {' and '.join(theirs)} in the runs, {ours or 'not installed'} here")
    requirements.write_requirements(recorded, file)
    console.print(f"`pip install -r {file}` installs the runs' versions.")


def _repeats(folder: RunFolder, described: dict[RunFolder, Description], *, trust: bool) -> bool:
    console.print(f"Training {folder.path.name} again. It took {folder.result().seconds:,.0f} s.")
    try:
        with tempfile.TemporaryDirectory(prefix="retune-") as scratch:
            again = train_again(folder, Path(scratch), trust=trust)
    except CannotRerun as error:
        console.print(f"Problem: it cannot be checked: {error}.")
        return False
    if again.identical:
        console.print("  It is identical.")
    elif again.differences:
        console.print(
            f"  It differs, as it may with another {some(again.differences)}. {_place(again, folder, described)}"
        )
    else:
        scores = f"Its final score is {again.final_score}, and the stored one is {folder.result().scores[-1]}."
        console.print(f"Problem: it is not identical, though the machine and the packages are. {scores}")
    return again.identical or bool(again.differences)


def _place(again: Rerun, folder: RunFolder, described: dict[RunFolder, Description]) -> str:
    """Where the new score lies among those of the runs that differ from this one in their seed alone."""
    kind = described[folder].model_copy(update={"seed": 0}).identity
    seeds = [other for other, run in described.items() if run.model_copy(update={"seed": 0}).identity == kind]
    finals = [score for other in seeds if (score := other.result().scores[-1]) is not None]
    if again.final_score is None or not finals:
        return "No episode has ended, so there is no score to compare."
    beaten = sum(score < again.final_score for score in finals)
    stored = f"{len(finals)} stored seeds, which score {min(finals):,.4g} to {max(finals):,.4g}"
    return f"Its final score, {again.final_score:,.4g}, is above {beaten} of the {stored}."
