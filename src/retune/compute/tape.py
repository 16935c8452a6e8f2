"""A CPU's counterpart of a CUDA graph, which saves the time that Python and autograd take to call torch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._pytree import tree_leaves, tree_map_only

_COPIES = torch.ops.aten._to_copy.default, torch.ops.aten.clone.default
_ALLOCATIONS = torch.ops.aten.empty.memory_format, torch.ops.aten.empty_like.default
# `torch.add` and the like take the same arguments as their operations, and parse them in two thirds of the time.
_QUICKER_BY_NAME = {
    "add", "sub", "mul", "div", "neg", "addcmul", "clamp", "mm", "addmm", "sum", "mean", "argmax", "gather", "cat",
    "index_select",
}  # fmt: skip
_SETTLED_BY_OUT = {"dtype", "layout", "device", "pin_memory"}


class Tape(TorchDispatchMode):
    """Records the operations that run inside `with tape:`, and replays them on the same tensors.

    A replay gives the same bits, without the modules, the autograd engine or the making of views.
    """

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[Callable[[], Any]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        if operation in _ALLOCATIONS:
            return result
        args, kwargs, outputs = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result))
        if operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags:
            self._steps.append(partial(operation._op, *args, **kwargs))
        elif not _storages(outputs) <= _storages(args):  # a view follows its base without any work
            self._steps.append(_writing_into(outputs, operation, args, kwargs))
        return result

    def replay(self) -> None:
        with torch.inference_mode():
            for step in self._steps:
                step()


def taped(step: Callable[[], Any]) -> None:
    """Do some work on tensors' memory that torch does not see. A tape that is recording keeps it."""
    step()
    if isinstance(tape := _get_current_dispatch_mode(), Tape):
        tape._steps.append(step)


def _storages(tensors: Any) -> set[int]:
    return {leaf.untyped_storage().data_ptr() for leaf in tree_leaves(tensors) if isinstance(leaf, Tensor)}


def _writing_into(outputs: Any, operation: Any, args: Any, kwargs: dict[str, Any]) -> Callable[[], Any]:
    """A call that leaves the operation's results in `outputs`, by its `out=` form where it has one."""
    if operation in _COPIES:
        return partial(outputs.copy_, args[0])
    packet = operation.overloadpacket
    forms = [getattr(packet, name) for name in packet.overloads()] if isinstance(outputs, Tensor) else []
    for form in forms:
        names = [argument.name for argument in form._schema.arguments]
        if form._schema.arguments[-1].is_out and _inputs(form) == _inputs(operation):
            kept = {name: entry for name, entry in kwargs.items() if name in names}
            call = getattr(torch, packet.__name__) if packet.__name__ in _QUICKER_BY_NAME else form._op
            return partial(call, *args, **kept | {names[-1]: outputs})

    def copy_results() -> None:
        for output, result in zip(tree_leaves(outputs), tree_leaves(operation(*args, **kwargs)), strict=True):
            if output is not None:
                output.copy_(result)

    return copy_results


def _inputs(operation: Any) -> list[tuple[str, Any]]:
    arguments = operation._schema.arguments
    return [(each.name, each.type) for each in arguments if not each.is_out and each.name not in _SETTLED_BY_OUT]
