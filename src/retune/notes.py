"""What was done to the results, or left out of them: each kind of note, with its wording."""

from collections.abc import Iterable
from enum import Enum
from typing import Any, Self

from retune.errors import some


class Kind(Enum):
    # Reading
    UNREAD = "Not read: {names}."
    BESIDE_LOGS = "Not read, since the folder holds logs: {names}."
    UNMATCHED = "Not read, since the path does not fit the pattern: {names}."
    OTHER_SHEETS = "Sheets with other columns were not read: {names}."
    HALF_WRITTEN = "A half-written row was not read in {names}."
    TOTALS = "Not read, as a sum of the other rows: {names}."
    NO_STEPS = "Scores with no step are taken in the order of logging, in {names}."
    RESUMED = "Steps that were logged again replace the earlier ones, in {names}."
    OTHER_SCORES = "There are also evaluation returns, in {names}. The option `scores` picks those."
    OTHER_KIND = "The {names} returns are left out."
    # Runs
    LEFT_OUT = "{count:,} of {of:,} runs are left out. {reason}: {names}."
    UNFINISHED = "{count:,} of {of:,} runs are unfinished and missing here: {names}."
    DAMAGED = "Left out, as runs that cannot be read: {names}."
    UNSCORED = "Left out, as runs with no {scores} scores: {names}."
    COPIES = "Counted once, as copies of another run: {names}."
    REPEATED_SOURCE = "{names} repeats runs of another source, which count once."
    DIVERGED = "Diverged, and counted as random play from then on: {names}."
    CUT = "Cut at the step where their peers end: {names}."
    SAME_STEP = "Scores at the same step of one run are averaged."
    WINDOWS = (
        "Runs with very many scores, or with their own steps, are averaged over up to {windows} equal windows. "
        "The last window is the final score."
    )
    STOP_EARLY = "Left out, as runs that stop early: {names}."
    # Parameters
    OF_SETTING = "Each agent and environment has one value of {names}, so those are not compared."
    DERIVED = "{names}: left out, as following from the other parameters."
    SEARCH = "Few runs differ in just one parameter, as in a random search, so each is listed under its configuration."
    # Analyses
    ALSO_DIFFER = "The {across}s also differ in {names}."
    NOT_EVERY_VALUE = "{sweep} leaves out {names}, where not every value was run."
    NOT_EVERY_REGIME = "Left out, as regimes that not every agent has: {names}."
    NOT_EVERY_GAME = "Left out, as environments that not every agent has: {names}."
    LACKS_GAMES = "Left out, for lack of runs in those environments: {names}."
    PROTOCOLS = "These evaluation scores are from different protocols, which docs/agents.md describes."
    AT_DEFAULT = "{names} is its default, with all repeats pooled. It has {others:,} other configurations."
    TUNED = "A tuned agent's run of each seed has the configuration that is best on its other seeds: {names}."
    UNCHECKED_STEPS = "Some scores have no steps, so it is not checked that the agents trained equally long."
    EQUAL_STEPS = "Cut to equal steps: {names}."
    FAILURES_COUNT = "Runs that failed count as the worst score in their environment, for {names}."
    ROUNDS = "After follow-up round {rounds}, intervals are wider, since each round could raise a false alarm."
    # One comparison
    WITHOUT = "without {names}: {gaps}"
    WITHOUT_GAMES = "without {names}, where a value has fewer than two seeds"
    ONE_VALUE = "not comparable: only one value ({names})"
    ONE_SETTING = "not comparable: only one {across} ({names})"
    ONE_SEED = "not comparable: only one seed, which gives no interval"
    NO_SHARED_VALUES = "not comparable: no two values are shared by the {across}s: {names}"
    NO_SHARED_GAME = "not comparable: no environment has two seeds of every value in every {across}"
    NO_SHARED_CONFIGURATION = "not comparable: no configuration was run in every environment"
    SMALL_SEARCH = "This search is too small to judge each parameter. Run about {needed} configurations in each {noun}."
    LARGE_SEARCH = "This search is past the limit for advice on each parameter: {limit:,} configurations in all."
    NO_DIMENSIONALITY = "a search's runs differ in every parameter, so no dimensionality; `advise` says which to tune"
    TOO_MANY_SUBSETS = "too many hyper-parameters to find the fewest"


class Note(str):
    """A sentence that knows its kind and all that it is about. The sentence itself names the first few."""

    kind: Kind
    names: list[str]
    in_full: str

    def __new__(cls, kind: Kind, names: Iterable[object] = (), **facts: Any) -> Self:
        texts = [str(name) for name in names]
        note = super().__new__(cls, kind.value.format(names=some(texts), count=len(texts), **facts))
        note.kind, note.names = kind, texts
        note.in_full = kind.value.format(names=", ".join(texts), count=len(texts), **facts)
        return note

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A table that is pickled keeps its notes as plain sentences."""
        return str, (str(self),)


def note_on(kind: Kind, names: Iterable[object], **facts: Any) -> list[str]:
    """A note on these names, or none if there are no names."""
    listed = list(dict.fromkeys(names))
    return [Note(kind, listed, **facts)] if listed else []
