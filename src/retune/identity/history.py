"""From the cells that a kernel has run, in any order and any number of times, to the notebook that they amount to.

A cell that is run again, edited or not, keeps its place. A cell that is run after a run, such as a look at its scores,
is no part of the notebook. What is left must give the kernel's present state, or the run does not start.
"""

import ast
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from retune.errors import ConfigError
from retune.identity.dataflow import Dataflow
from retune.identity.kernel import Execution
from retune.identity.parameters import MARK, ParametersCell
from retune.identity.syntax import assigned, bound_names, is_usual_import, only_looks, statements
from retune.notebook_code import Code, opens_run, sets_only

_RESTART = "Restart the kernel and run all cells. A checkpoint is kept, and the same notebook continues it."


@dataclass(eq=False)
class Cell:
    """A cell of the notebook, and each time that it ran."""

    executions: list[Execution]
    deleted: bool = False

    @property
    def last(self) -> Execution:
        return self.executions[-1]


def _ran(execution: Execution) -> list[ast.stmt]:
    """The statements that ran and do more than look."""
    lines = float("inf") if execution.lines_run is None else execution.lines_run
    body = statements(execution.source)
    return [node for node in body if (node.end_lineno or 0) <= lines and not only_looks(node)]


def _names(execution: Execution) -> set[str]:
    return set().union(*map(bound_names, statements(execution.source)))


def _opens_run(execution: Execution) -> bool:
    return execution.opened_run or any(opens_run(node, within_functions=False) for node in statements(execution.source))


def _role(execution: Execution) -> tuple[bool, bool]:
    return execution.source.startswith(MARK), _opens_run(execution)


class History:
    def __init__(self, executions: Sequence[Execution], kits_parameters: Collection[str]) -> None:
        self._executions, self._kits = list(executions), kits_parameters
        self._cells: list[Cell] = []
        self.cell_of: dict[int, Cell] = {}  # by the execution's number
        self.notebook: list[Cell] = []
        self._settled = False  # whether a run has been opened, after which a new cell needs Run All to find its place
        for execution in self._executions:
            self._follow(execution)

    def _follow(self, execution: Execution) -> None:
        for cell in self._cells:
            cell.deleted |= cell.last.cell_id in execution.deleted
        cell = self._same_cell(execution) or Cell([])
        if not cell.executions:
            self._cells.append(cell)
        cell.executions.append(execution)
        cell.deleted = False
        self.cell_of[execution.number] = cell
        self.notebook = [other for other in self.notebook if not other.deleted]
        if execution.opened_run or execution is self._executions[-1]:
            self.notebook = [*self._cells_above(cell), cell]
            self._settled = True

    def _same_cell(self, execution: Execution) -> Cell | None:
        """Without JupyterLab's ids, it is the cell with the same text, or the one that sets the same names."""
        if execution.cell_id:
            return next((cell for cell in self._cells if cell.last.cell_id == execution.cell_id), None)
        if not self._settled and not any(earlier.failed for earlier in self._executions[: execution.number]):
            return None  # so far, the cells have run from top to bottom
        for cell in self._cells:
            if cell.last.source == execution.source:
                return cell
        for cell in self._cells:
            if _role(cell.last) == _role(execution) and _names(cell.last) & _names(execution):
                return cell
        return None

    def _cells_above(self, last: Cell) -> list[Cell]:
        if not self._settled:
            return [cell for cell in self._cells if cell is not last and not cell.deleted and not cell.last.failed]
        above = self.notebook[: self.notebook.index(last)] if last in self.notebook else self.notebook[:-1]
        counted = [cell for cell in above if not all(map(is_usual_import, _ran(cell.last)))]
        since = [self.cell_of[number] for number in range(counted[0].last.number, last.last.number)] if counted else []
        latest = [cell for cell in dict.fromkeys(reversed(since)) if not cell.deleted and not cell.last.failed][::-1]
        no_run_since = last not in since and not any(cell.last.opened_run for cell in since)
        if no_run_since and [cell for cell in latest if cell in counted] == counted:  # Run All, maybe with new cells
            return [cell for cell in above if cell not in latest] + latest
        return above

    # The parameters

    def parameter_cells(self) -> list[Cell]:
        """The parameters cell, and then those that only set parameters: papermill's, or a lone `seed = 1`."""
        marked = [cell for cell in self.notebook if cell.last.source.startswith(MARK)]
        if not marked:
            raise ConfigError(f"Run the cell that begins with `{MARK}` first, and keep that line.")
        main, position = marked[0], self.notebook.index(marked[0])
        if position and _is_injected(main.last) and not any(_is_injected(cell.last) for cell in marked[1:2]):
            before = self.notebook[position - 1]  # papermill finds the cell by its tag, whatever its first line
            if _names(before.last) & _names(main.last) and any(map(assigned, _ran(before.last))):
                main = before
        known, found = {*self._kits, *_names(main.last)}, [main]
        for cell in self._cells[self._cells.index(main) + 1 :]:
            body = _ran(cell.last)
            injected = _is_injected(cell.last) and self._cells[self._cells.index(cell) - 1] is main
            if injected or (body and all(sets_only(node, known) for node in body)):
                found.append(cell)
        return found

    def parameters(self) -> tuple[ParametersCell, dict[str, ast.stmt]]:
        """The parameters cell, and the statement that has set each parameter since that last ran."""
        main, *others = self.parameter_cells()
        cell, set_later = ParametersCell(main.last.source), {}
        for other in sorted(others, key=lambda other: other.last.number):
            for name, node in ParametersCell(other.last.source).assignments.items():
                if not other.last.failed and (other.last.number > main.last.number or name not in cell.assignments):
                    set_later[name] = node
        return cell, set_later

    # The code

    def sources(self) -> tuple[list[str], int]:
        """The notebook's cells without the one that papermill adds, and the position of its parameters cell."""
        main, *others = self.parameter_cells()
        cells = [cell for cell in self.notebook if cell not in others or not _is_injected(cell.last)]
        return [cell.last.source for cell in cells], cells.index(main)

    def code(self) -> Code:
        """The notebook's code. `settle` checks that the kernel is as that code would leave it."""
        cells, parameters = self.sources()
        return Code.of(cells, [parameters], self._kits)

    def counted_executions(self) -> dict[int, Cell]:
        """Those whose reading of a file can reach the run, each with its cell."""
        return {number: cell for number, cell in self.cell_of.items() if cell in self.notebook and _ran(cell.last)}

    def settle(self) -> None:
        """Make sure that running the notebook from top to bottom would give this kernel, or stop and show why not."""
        doubt = self._doubt()
        if doubt and not self._executions[-1].interactive:  # under papermill, what ran is the notebook
            self.notebook = [Cell([execution]) for execution in self._executions]
            self._cells, self.cell_of = self.notebook, {cell.last.number: cell for cell in self.notebook}
        elif doubt:
            raise ConfigError(doubt)
        for cell in self.notebook:
            if cell.last.shell_status and _ran(cell.last):
                raise ConfigError(f"A shell command ended with status {cell.last.shell_status}:\n{shown(cell.last)}")

    def refuse_idle_cells(self, baselines: Collection[str]) -> None:
        """In JupyterLab, a scratch cell must not be all that makes the kit's notebook another agent."""
        if not self._executions[-1].interactive or self.code().digest in baselines:
            return
        cells, main = self.sources()
        needed = list(range(len(cells)))
        for index in reversed(needed[:-1]):
            without = [other for other in needed if other != index]
            if index != main and _outcome([cells[at] for at in without]) == _outcome(cells):
                needed = without
        if Code.of([cells[at] for at in needed], [needed.index(main)], self._kits).digest in baselines:
            idle = [
                cell for at, cell in enumerate(cells) if at not in needed and Code.of([cell], (), self._kits).statements
            ]
            raise ConfigError(
                "The run does not use this, and it would make the kit's agent another one:\n"
                + "\n".join(textwrap.indent(cell.strip(), "    ") for cell in idle)
                + "\nDelete the cell, or set agent_name if it is meant."
            )

    def _doubt(self) -> str | None:
        parameters = self.parameter_cells()

        def follow(flow: Dataflow, execution: Execution) -> list[str]:
            builds = _opens_run(execution) or self.cell_of[execution.number] in parameters
            return [flow.run(node, builds_run=builds) for node in _ran(execution)]

        names = {*self._kits, *_names(parameters[0].last)}
        real = Dataflow(names)
        seen = {execution.number: follow(real, execution) for execution in self._executions}

        clean, stale = Dataflow(names), None
        for cell in self.notebook:
            reads = set().union(*map(clean.reads, _ran(cell.last)))
            if follow(clean, cell.last) != seen[cell.last.number] and not stale:
                stale = cell, reads
            if cell is parameters[0]:  # a parameter that was set again counts as set in the parameters cell
                for execution in self._executions[cell.last.number + 1 :]:
                    if self.cell_of[execution.number] in set(parameters) - set(self.notebook):
                        follow(clean, execution)

        surplus = Counter(real.effects) - Counter(clean.effects)
        if surplus or (real.effects != clean.effects and not stale):
            effect = next(iter(surplus or real.effects))
            culprit = next(execution for execution in self._executions if effect in seen[execution.number])
            return f"This cell has run, and the kit cannot tell what is left of that:\n{shown(culprit)}\n{_RESTART}"
        return self._explain(*stale) if stale else None

    def _explain(self, stale: Cell, reads: set[str]) -> str:
        setters = {name: execution for execution in self._executions[:-1] for name in _names(execution)}
        for name in sorted((reads & setters.keys()) - _names(stale.last)):
            if not self._is_current(setters[name]):
                return f"The run would use a cell that is no part of the notebook:\n{shown(setters[name])}\n{_RESTART}"
        return f"What this cell uses is out of date, or a run has used it:\n{shown(stale.last)}\nRun all cells."

    def _is_current(self, execution: Execution) -> bool:
        cell = self.cell_of[execution.number]
        return cell.last is execution and (cell in self.notebook or cell in self.parameter_cells())


def _outcome(cells: list[str]) -> tuple[list[str], list[str]]:
    """What the last of these cells sees, and what they all do beyond the notebook."""
    flow = Dataflow()
    states = [[flow.run(node) for node in statements(cell) if not only_looks(node)] for cell in cells]
    return states[-1], flow.effects


def _is_injected(execution: Execution) -> bool:
    return execution.source.startswith(f"{MARK}\n")


def shown(execution: Execution) -> str:
    return textwrap.indent(execution.source.strip(), "    ")
