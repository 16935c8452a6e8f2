"""In a sweep's kernel, a command that fails fails its cell, unless the notebook looks at how it ended."""

import ast
import os
from functools import partial
from typing import Any

from retune.errors import DataError
from retune.identity.syntax import shell_call

_RUNNERS = {"os.system", "subprocess.run", "subprocess.call"}


class _CheckStatus(ast.NodeTransformer):
    """Passes the result of a command that stands alone, and so would be thrown away, to `check`."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr:
        if not isinstance(node.value, ast.Call):
            return node
        method, *words = shell_call(node.value)
        if method != "system" and ast.unparse(node.value.func) not in _RUNNERS:
            return node
        command = f"!{words[0]}" if method else ast.unparse(node.value)
        check = ast.parse(f"__import__({__name__!r}, fromlist=['check']).check", mode="eval").body
        return ast.copy_location(ast.Expr(ast.Call(check, [node.value, ast.Constant(command)], [])), node)


def check(result: Any, command: str) -> None:
    from IPython.core.getipython import get_ipython

    status = getattr(result, "returncode", result)
    if command.startswith("!"):
        status = get_ipython().user_ns.get("_exit_code")  # type: ignore[union-attr]
    elif command.startswith("os.system"):
        status = os.waitstatus_to_exitcode(status)
    if status:
        raise DataError(f"`{command}` ended with status {status}. Its output is in the run's notebook.")


def load_ipython_extension(shell: Any) -> None:
    shell.ast_transformers.append(_CheckStatus())
    shell.safe_execfile = partial(shell.safe_execfile, raise_exceptions=True)  # `%run` would only print the error
