"""The errors that a user is meant to read."""

import difflib
from collections.abc import Iterable


class RetuneError(Exception):
    """Something that the user can put right. The message names the cause."""

    def _render_traceback_(self) -> list[str]:
        """Have IPython, and so papermill, show the message in place of a stack."""
        return [f"{type(self).__name__}: {self}"]


class ConfigError(RetuneError):
    """A parameter or a sweep file is wrong."""


class DataError(RetuneError):
    """Results cannot be had, read or compared."""


class StorageError(RetuneError):
    """A file cannot be written or read back."""


class Stopped(KeyboardInterrupt):
    """A run was asked to stop, and has saved a checkpoint."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def nearest(word: object, choices: Iterable[str]) -> str:
    """The choice that is spelt most like `word`."""
    typed = str(word).casefold()
    return max(
        choices, key=lambda choice: difflib.SequenceMatcher(None, typed, choice.casefold()).ratio(), default="none"
    )


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A hint to end a message with, or nothing if no choice is spelt much like `word`."""
    choice = nearest(word, choices)
    typed, spelt = str(word).casefold(), choice.casefold()
    close = difflib.SequenceMatcher(None, typed, spelt).ratio() >= 0.6 or (len(typed) > 2 and typed in spelt)
    return f" Did you mean {choice}?" if close else ""


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
