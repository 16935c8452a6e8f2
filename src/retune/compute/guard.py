"""The one rule of every fast path: it serves a network and an optimiser only while they are as they were built.

The compiled kernels read a layer's weights and never call it. A tape and a CUDA graph replay what ran once. Each would
pass over a hook, a parametrisation, pruning or a wrapped optimiser, so an agent asks its guard before it acts or
learns, and goes on in plain torch once anything has changed.
"""

from itertools import chain
from operator import attrgetter, is_

from torch import Tensor, nn
from torch.nn.modules import module as every_module
from torch.utils.hooks import RemovableHandle

from retune.compute.adam import Adam

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_STEP = Adam.step
_requires_grad = attrgetter("requires_grad")


class Guard:
    """It is asked at every step, so each question is one pass of a built-in over a list that was made beforehand."""

    def __init__(self, networks: list[nn.Module], optimiser: Adam, *others: object) -> None:
        """others: further objects whose methods a replay would not call again."""
        self._modules = list(dict.fromkeys(chain.from_iterable(network.modules() for network in networks)))
        self._parameters = [parameter for module in self._modules for parameter in module.parameters(recurse=False)]
        self._attributes = [vars(part) for part in (*self._modules, optimiser, *others)]
        slots = (part for module in self._modules for part in (module._modules, module._parameters, module._buffers))
        self._slots = [part.values() for part in slots if part]
        self._members, self._outline = list(chain.from_iterable(self._slots)), self._describe()
        self._hooks, self._handles = self._list_hooks(), RemovableHandle.next_id
        self.changed = any(getattr(every_module, f"_global{kind}") for kind in _HOOKS)

    def _describe(self) -> tuple[object, ...]:
        """A parametrisation changes a module's class, and a method that is wrapped adds an attribute."""
        classes, attributes = list(map(type, self._modules)), sum(map(len, self._attributes))
        memory, learning = list(map(Tensor.data_ptr, self._parameters)), list(map(_requires_grad, self._parameters))
        return classes, attributes, memory, learning, Adam.step is _STEP

    def _list_hooks(self) -> list[int]:
        tables = [getattr(module, kind) for module in self._modules for kind in _HOOKS]
        tables += [getattr(every_module, f"_global{kind}") for kind in _HOOKS]
        tables += [parameter._backward_hooks or {} for parameter in self._parameters]
        return list(chain.from_iterable(tables))

    def holds(self) -> bool:
        """Whether nothing has changed yet."""
        if self._handles != RemovableHandle.next_id:  # torch numbers every hook, so some hook is new
            self._handles = RemovableHandle.next_id
            self.changed |= self._list_hooks() != self._hooks
        if not self.changed:
            same_members = all(map(is_, chain.from_iterable(self._slots), self._members))
            self.changed = not same_members or self._describe() != self._outline
        return not self.changed
