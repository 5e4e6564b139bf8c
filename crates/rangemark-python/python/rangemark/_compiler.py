"""Keeps `torch.compile` from breaking a graph at an annotation.

Its tracer cannot look into native functions, so it is given stand-ins that do nothing. A compiled
graph has no Python left in it to annotate.
"""

from __future__ import annotations

import sys
import types

from . import _native
from ._imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TRACER = "torch._dynamo"


class _Nothing:
    """Stands for a range, an interval and a parent."""

    def __enter__(self) -> _Nothing:
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        pass

    def __call__(self, function: object) -> object:
        return function

    def enter(self) -> _Nothing:
        return self

    def end(self) -> None:
        pass

    def record(self, **fields: object) -> None:
        pass


def _range(name: object = None, /, **keywords: object) -> object:
    return name if callable(name) else _Nothing()


def _nothing(*arguments: object, **keywords: object) -> None:
    pass


def _no() -> bool:
    return False


def _substitute() -> None:
    substitute = getattr(sys.modules[_TRACER], "substitute_in_graph", None)
    if substitute is None:  # Before PyTorch 2.5.
        return
    silent = "mark counter push pop name_thread pause resume capture_start capture_stop flush"
    silent += " open_scope close_scope"
    stand_ins: dict[object, Any] = {getattr(_native, name): _nothing for name in silent.split()}
    stand_ins |= dict.fromkeys([_native.range, _native.start, _native.current], _range)
    stand_ins[_native.enabled] = _no
    for function, stand_in in stand_ins.items():
        # The tracer wants a function of its own for each.
        copy = types.FunctionType(stand_in.__code__, globals(), argdefs=stand_in.__defaults__)
        substitute(function, skip_signature_check=True)(copy)


def prepare() -> None:
    """Has the stand-ins registered, if the program ever loads the compiler."""
    after_import(_TRACER, _substitute)


def leave_uncompiled(namespace: dict[str, Any]) -> None:
    """Keeps the compiler from starting a graph in any function of a module of ours.

    All that a wrapper wraps share its code, and would soon use up that code's recompilations.
    """

    def skip(it: object) -> None:
        if isinstance(it, types.CodeType):
            sys.modules[f"{_TRACER}.eval_frame"].skip_code(it)
            inner = list(it.co_consts)
        elif getattr(it, "__module__", None) != namespace["__name__"]:
            return
        else:
            inner = (
                list(vars(it).values()) if isinstance(it, type) else [getattr(it, "__code__", 0)]
            )
        for part in inner:
            skip(part)

    def skip_all() -> None:
        for it in list(namespace.values()):
            skip(it)

    after_import(_TRACER, skip_all)
