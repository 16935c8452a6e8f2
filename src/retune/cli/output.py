"""Where the commands print. Markup is off, so that users' names stay text."""

from rich.console import Console

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
errors = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)
