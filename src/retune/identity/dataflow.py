"""What each statement of a notebook has seen, given the order in which they ran.

A name's state is a digest of the statement that last set it, and of the states that this statement read. Two orders
that give every statement the same digest, and have the same effects on what lies outside the notebook, leave the kernel
in the same state. This decides only whether a run may start. It never takes a statement out of a run's code.
"""

import ast
import re
import sys
from collections.abc import Collection, Iterator

from retune.identity.syntax import DEFINITIONS, acting_calls, assigned, bound_names, digest, read_names, root_name

_REPEATABLE = re.compile(r"sys\.path\.\w+|.*\b(\w*seed\w*|register\w*|setdefault|mkdir|makedirs|filterwarnings)")
_COMPUTES = re.compile(r"dict|enumerate|globals|list|partial|read_config|set|tuple|zip|Path|np\.(?!set|copyto)\w+")
_ANALYSIS = ("matplotlib", "pandas", "seaborn", "retune.results", "retune.stats", "retune.figures")  # no run uses these


class Dataflow:
    def __init__(self, parameters: Collection[str] = ()) -> None:
        """parameters: the names that `read_config` reads, by way of `globals()`."""
        self._parameters = set(parameters)
        self.effects: list[str] = []  # on anything but the notebook's own names, in order
        self.states: dict[str, str] = {}
        self._definitions: dict[str, set[str]] = {"read_config": set(parameters)}  # what each function or class reads
        self._made: set[str] = set()  # the names of objects that the notebook has built, and may go on to change
        self._globals: set[str] = set()  # those that one of its functions sets
        self._for_analysis: set[str] = set()

    def reads(self, node: ast.stmt) -> set[str]:
        """The names that a statement reads as it runs, through the notebook's own functions too."""
        if isinstance(node, ast.FunctionDef):
            names = set().union(read_names(node.args), *map(read_names, node.decorator_list))
        else:
            names = read_names(node)
        if isinstance(node, ast.ClassDef) or any(isinstance(part, ast.Call) for part in ast.walk(node)):
            waiting = list(names)
            while waiting:
                further = self._definitions.get(waiting.pop(), set()) - names
                names, waiting = names | further, [*waiting, *further]
        return names

    def run(self, node: ast.stmt, *, builds_run: bool = False) -> str:
        """Follow one statement, and return its digest.

        builds_run: it is in a cell that opens a run, whose assignments build the agent and nothing more.
        """
        reads, names = self.reads(node), bound_names(node)
        state = digest([node, sorted((name, self.states.get(name)) for name in reads)])
        calls = [] if isinstance(node, ast.FunctionDef | ast.ClassDef) else self._acting_calls(node)
        for repeatable in self._outside_effects(node, builds_run):
            if not (repeatable and state in self.effects):
                self.effects.append(state)
        touched = {root_name(part) for part in (*calls, *_parts_set(node))}
        if calls:  # a function may change whatever it is given, but is taken to leave the parameters alone
            touched |= reads - self._parameters
        self.states |= dict.fromkeys(names | (touched & (self._made | self._globals)), state)

        self._made -= names
        self._for_analysis -= names
        if isinstance(node, ast.Import | ast.ImportFrom):
            if _modules(node)[0].startswith(_ANALYSIS):
                self._for_analysis |= names
        elif isinstance(node, DEFINITIONS) or isinstance(getattr(node, "value", None), ast.Lambda):
            self._definitions |= dict.fromkeys(names, read_names(node))
            self._globals |= {name for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names}
        elif _makes_an_object(node, calls):
            self._made |= names
        return state

    def _acting_calls(self, node: ast.AST) -> list[ast.Call]:
        return [call for call in acting_calls(node) if root_name(call) not in self._for_analysis]

    def _outside_effects(self, node: ast.stmt, builds_run: bool) -> Iterator[bool]:
        """For each thing that it may do beyond the notebook's own objects: would doing it twice be as doing it once?"""
        if isinstance(node, ast.Import | ast.ImportFrom):
            if not all(map(_is_installed, _modules(node))):
                yield True
            return
        if isinstance(node, DEFINITIONS):
            if any("register" in ast.unparse(decorator) for decorator in getattr(node, "decorator_list", [])):
                yield True
            return
        own = self._made | bound_names(node)
        for part in _simple_statements(node):
            calls = self._acting_calls(part)
            for target in _parts_set(part):
                if root_name(target) not in own:
                    yield isinstance(part, ast.Assign) and root_name(target) not in read_names(part.value)
            if isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
                if part.value in calls and _acts_outside(part.value, own):
                    yield bool(_REPEATABLE.fullmatch(ast.unparse(part.value.func)))
            elif not builds_run and any(_acts_outside(call, own) for call in calls):
                yield True


def _acts_outside(call: ast.Call, own: set[str]) -> bool:
    """`learner.reset()` and `train(learner)` act on the learner. `patch()` may act on anything."""
    if _COMPUTES.fullmatch(ast.unparse(call.func)):
        return False
    return root_name(call) in ("setattr", "get_ipython") or not read_names(call) & own


def _simple_statements(node: ast.AST) -> Iterator[ast.stmt]:
    inner = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt | ast.ExceptHandler)]
    if isinstance(node, ast.stmt) and not inner:
        yield node
    for part in inner:
        if not isinstance(part, DEFINITIONS):
            yield from _simple_statements(part)


def _parts_set(node: ast.stmt) -> list[ast.expr]:
    """Such as `losses.huber` or `table[0]`, on the left of an assignment."""
    parts = [] if isinstance(node, DEFINITIONS) else ast.walk(node)
    return [
        part for part in parts if isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load)
    ]


def _makes_an_object(node: ast.stmt, calls: list[ast.Call]) -> bool:
    """A config never changes, and `x = y` gives another name to an object that may not be the notebook's."""
    if not assigned(node):
        return bool(calls)
    if [root_name(call) for call in calls] == ["read_config"]:
        return False
    return bool(calls) or isinstance(getattr(node, "value", None), ast.List | ast.Dict | ast.Set | ast.ListComp)


def _modules(node: ast.Import | ast.ImportFrom) -> list[str]:
    return [node.module or ""] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]


def _is_installed(module: str) -> bool:
    """Importing a library is taken to change nothing. Importing a user's module may."""
    top = module.partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return top == "retune" or top in sys.stdlib_module_names or "-packages" in file
