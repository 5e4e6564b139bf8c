"""Puts each part of a backward pass under the modules whose forward pass made it.

Autograd numbers its nodes as it makes them, and runs them in the opposite order. So the forward pass
only notes the number at which each module begins and ends. The backward pass then hooks the nodes at
which the module changes. The hooks return nothing, so no gradient changes.
"""

import collections
import functools
import threading
from typing import Any

import torch

from .. import _compiler
from .._native import Template, close_scope, current, open_scope

# The modules that are running, from the outside in.
Path = tuple[Template, ...]

# The number that this thread's next node will get.
sequence = torch.autograd._get_sequence_nr

# The number of a node that stores a gradient. It runs right after the one that has made that.
_ACCUMULATES = 2**64 - 1
# The nodes that may move a gradient to another device.
_TRANSFERS = {"ToCopyBackward0", "CopyBackwards", "ScatterBackward", "GatherBackward"}

_has_trained = False


class _Forward:
    __slots__ = ("log", "path")

    def __init__(self) -> None:
        self.path: Path = ()
        # Since which number each path has been running. Older nodes count for no module.
        self.log: collections.deque[tuple[int, Path]] = collections.deque(maxlen=1 << 16)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.forward = _Forward()


thread = _Thread()


def phase() -> str:
    """What sets validation apart from training, so that it does not count among the steps."""
    return " (no grad)" if _has_trained and not torch.is_grad_enabled() else ""


class Pass:
    """The hooks of one backward pass. It `is_partial` if some of its graph's nodes may not run."""

    def __init__(self, outputs: Any, is_partial: bool) -> None:
        global _has_trained
        _has_trained = True
        self._parent, self._caller = current(), threading.get_ident()
        # By thread: the modules whose ranges are open, and their scopes.
        self._open: dict[int, tuple[Path, list[Any]]] = {}
        self._entered: set[int] = set()
        self._hooks: list[Any] = []
        running: Path | None = ()
        node = None
        for node, path in _owned(_nodes(outputs)):
            if path != running:
                self._hooks.append(node.register_prehook(functools.partial(self._switch, path)))
            running = path
            if is_partial or type(node).__name__ in _TRANSFERS:
                leave = functools.partial(self._switch, ()) if is_partial else self._after_transfer
                self._hooks.append(node.register_hook(leave))
                running = None
        if node is not None:
            self._hooks.append(node.register_hook(functools.partial(self._switch, ())))

    def _after_transfer(self, results: Any, gradients: Any) -> None:
        """Leaves all ranges if the pass goes on on another device, and so on another thread."""
        if len({it.device for it in (*results, *gradients) if it is not None}) > 1:
            self._switch(())

    def _switch(self, path: Path, *gradients: object) -> None:
        """Closes and opens ranges, until this thread is in those of `path`."""
        ident = threading.get_ident()
        before, scopes = self._open.get(ident, ((), []))
        while before != path[: len(before)]:
            before = before[:-1]
            close_scope(scopes.pop())
        if ident != self._caller:
            if path and ident not in self._entered:
                self._entered.add(ident)
                self._parent.__enter__()
            elif not path and ident in self._entered:
                self._entered.remove(ident)
                self._parent.__exit__(None, None, None)
        scopes.extend(map(open_scope, path[len(before) :]))
        self._open[ident] = path, scopes

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        self._switch(())
        # After an exception, a thread of the engine's is still in its ranges. It closes them late.
        for _, scopes in self._open.values():
            for scope in reversed(scopes):
                close_scope(scope)
        # The graph may be kept for another pass.
        for hook in self._hooks:
            hook.remove()


def _nodes(outputs: Any) -> dict[int, Any]:
    """The graph behind `outputs`, by number. It is empty if several threads have made it."""
    waiting = [getattr(it, "grad_fn", None) or getattr(it, "node", None) for it in outputs]
    nodes: dict[int, Any] = {}
    for node in waiting:
        if node is None or (number := node._sequence_nr()) == _ACCUMULATES:
            continue
        if number not in nodes:
            nodes[number] = node
            for following, _ in node.next_functions:
                waiting.append(following)
        elif nodes[number] is not node:
            return {}
    return nodes if max(nodes, default=0) < sequence() else {}


def _owned(nodes: dict[int, Any]) -> list[tuple[Any, Path]]:
    """The nodes in the order in which they will run, each with the modules that made it."""
    log = reversed(thread.forward.log)
    since: int = _ACCUMULATES
    path: Path = ()
    owned = []
    for number in sorted(nodes, reverse=True):
        while since > number:
            since, path = next(log, (0, ()))
        owned.append((nodes[number], path))
    return owned


_compiler.leave_uncompiled(globals())
