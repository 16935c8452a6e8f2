"""A cell's statements, which of them only look at something, and a digest that every version of Python agrees on."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_PRINTING = {"print", "display"}
_LOOKING_FUNCTIONS = _PRINTING | {"abs", "dir", "float", "help", "int", "len", "max", "min", "pprint", "range"}
_LOOKING_FUNCTIONS |= {"repr", "round", "sorted", "str", "sum", "type", "vars"}
_LOOKING_METHODS = {"DataFrame", "Series", "abs", "array", "asarray", "describe", "detach", "format", "head", "hist"}
_LOOKING_METHODS |= {"item", "items", "keys", "max", "mean", "median", "min", "named_parameters", "norm", "numel"}
_LOOKING_METHODS |= {"numpy", "parameters", "plot", "round", "size", "state_dict", "std", "sum", "summary", "tail"}
_LOOKING_METHODS |= {"tolist", "values", "var"}
_LOOKING_MAGICS = {"history", "ls", "matplotlib", "pinfo", "pinfo2", "pwd", "tensorboard", "who", "whos"}
_LOOKING_COMMAND = re.compile(
    r"(cat|date|df|du|echo|free|head|ls|nvidia-smi|pwd|tail|wc|which|git (diff|log|status)|pip (freeze|list|show))"
    r"( [^;&|<>`$(){}\n]*)?"
)
_USUAL_IMPORTS = {"matplotlib.pyplot": "plt", "numpy": "np", "pandas": "pd", "seaborn": "sns"}
_WRAPPING_MAGICS = {"time", "capture"}  # they run their code once, as it stands


def statements(cell: str) -> list[ast.stmt]:
    """A cell as plain Python, with `%%time` and the like taken off. A cell with a syntax error never ran."""
    try:
        body = ast.parse(_without_magics(cell)).body
    except SyntaxError:
        return []
    return [inner for node in body for inner in _unwrapped(node)]


@cache
def _without_magics(cell: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    return TransformerManager().transform_cell(cell)


def _unwrapped(node: ast.stmt) -> list[ast.stmt]:
    method, *words = shell_call(node.value) if isinstance(node, ast.Expr) else ("",)
    if method in ("run_cell_magic", "run_line_magic") and words[0] in _WRAPPING_MAGICS:
        return statements(words[-1])
    return [node]


def shell_call(node: ast.AST) -> tuple[str, ...]:
    """The method and the words that IPython has made of `%magic` or `!command`. For anything else, one empty word."""
    match node:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), [*words]) if words:
            return method, *(str(word.value) if isinstance(word, ast.Constant) else "$" for word in words)
    return ("",)


def root_name(node: ast.AST) -> str:
    """`agent`, for `agent.online.hidden[0].weight` or for a call of one of its methods."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def acting_calls(node: ast.AST) -> Iterator[ast.Call]:
    """The calls in a statement that may change something: all but those known to look, such as `np.mean` or `!ls`."""
    return (part for part in ast.walk(node) if isinstance(part, ast.Call) and not _call_looks(part))


def _call_looks(call: ast.Call) -> bool:
    method, *words = shell_call(call)
    if method == "run_line_magic":
        return words[0] in _LOOKING_MAGICS
    if method:
        return method in ("system", "getoutput") and bool(_LOOKING_COMMAND.fullmatch(words[0].strip()))
    if any(keyword.arg in ("out", "file") for keyword in call.keywords):
        return False
    if isinstance(call.func, ast.Attribute):
        return call.func.attr in _LOOKING_METHODS or root_name(call) in ("plt", "sns")
    return isinstance(call.func, ast.Name) and call.func.id in (*_LOOKING_FUNCTIONS, "get_ipython")


def only_looks(node: ast.AST) -> bool:
    """Whether a statement of a cell shows something and changes nothing, as `np.mean(scores)` and `Run?` do."""
    if not isinstance(node, ast.Expr) or any(isinstance(part, ast.NamedExpr | ast.Await) for part in ast.walk(node)):
        return False
    return not any(acting_calls(node))


def is_usual_import(node: ast.stmt) -> bool:
    """Such as `import numpy as np`. The code that uses the name says all that the import could."""
    if isinstance(node, ast.ImportFrom) and node.module in ("IPython.display", "pprint"):
        return all(name.asname is None for name in node.names)
    return isinstance(node, ast.Import) and all(_USUAL_IMPORTS.get(name.name, "") == name.asname for name in node.names)


def assigned(node: ast.stmt) -> list[str]:
    """The names that a plain assignment sets. In a parameters cell, these are the parameters."""
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign) and node.value:
        targets = [node.target]
    else:
        return []
    parts = [part for target in targets for part in (target.elts if isinstance(target, ast.Tuple) else [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def bound_names(node: ast.AST) -> set[str]:
    """The notebook's names that a statement sets or deletes. Those within a function or a comprehension are not."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {name.asname or name.name.partition(".")[0] for name in node.names}
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    if isinstance(node, ast.Lambda | ast.comprehension):
        return set()
    return set().union(*map(bound_names, ast.iter_child_nodes(node)))


def read_names(node: ast.AST) -> set[str]:
    """The notebook's names that a statement reads before it sets them, now or when it is called."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    names, bound = set[str](), set[str]()
    for part in ast.iter_child_nodes(node):
        names |= read_names(part) - bound
        if isinstance(part, ast.stmt | ast.withitem) or (isinstance(node, ast.For) and part is node.target):
            bound |= bound_names(part)
    if isinstance(node, ast.AugAssign):
        return names | {root_name(node.target)}
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        arguments = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
        return (names - arguments) | read_names(node.args)
    loops: list[ast.comprehension] = getattr(node, "generators", [])
    return names.difference(*(bound_names(loop.target) for loop in loops)).union(
        *(read_names(loop.iter) for loop in loops[:1])
    )


def is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _only_prints(node: object) -> bool:
    """A docstring or a plain print. Within a function, a method called `mean` or `plot` may be anything."""
    if not isinstance(node, ast.Expr) or not only_looks(node):
        return False
    parts = list(ast.walk(node))
    called = [getattr(part.func, "id", "") for part in parts if isinstance(part, ast.Call)]
    return set(called) <= _PRINTING and not any(isinstance(part, ast.Yield | ast.YieldFrom) for part in parts)


def digest(content: Any, is_silent: Callable[[object], bool] = _only_prints) -> str:
    """Of syntax trees, text, and lists of them. Comments, formatting and silent statements do not count."""
    return hashlib.sha256(ascii(_outline(content, is_silent)).encode()).hexdigest()[:12]


def _outline(node: Any, is_silent: Callable[[object], bool]) -> Any:
    """A syntax tree as tuples. Empty fields are left out, since each version of Python adds some."""
    if isinstance(node, list | tuple):
        return [_outline(item, is_silent) for item in node if not is_silent(item)]
    if isinstance(node, ast.JoinedStr):
        return "f-string", _outline(_pieces(node.values), is_silent)
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, _outline(value, is_silent)) for name, value in ast.iter_fields(node))
    return type(node).__name__, [(name, value) for name, value in fields if value is not None and value != []]


def _pieces(values: Iterable[ast.expr]) -> list[Any]:
    """An f-string's text and fields in turn. Some versions split the text, or add empty pieces of it."""
    pieces: list[Any] = [""]
    for value in values:
        if isinstance(value, ast.Constant):
            pieces[-1] += value.value
        else:
            pieces += [value, ""]
    return pieces
