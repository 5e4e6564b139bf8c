"""Profiling annotations for Nsight, rocprof, Caliper and `rangemark run`.

    import rangemark

    @rangemark.range
    def solve(): ...

    with rangemark.range("load", domain="io", rows=5) as load:
        load.record(status=200)

With nobody listening, an annotation only checks its arguments.
"""

# `_values` must not wait until it is needed, which may be in the middle of a compiled function.
from . import _compiler, _values  # noqa: F401
from ._native import (
    Interval,
    Parent,
    Range,
    counter,
    current,
    enabled,
    flush,
    mark,
    name_thread,
    pause,
    pop,
    push,
    range,
    resume,
    start,
    status,
)
from ._report import read
from ._windows import capture, paused

__all__ = [
    "Interval",
    "Parent",
    "Range",
    "capture",
    "counter",
    "current",
    "enabled",
    "flush",
    "mark",
    "name_thread",
    "pause",
    "paused",
    "pop",
    "push",
    "range",
    "read",
    "resume",
    "start",
    "status",
]

_compiler.prepare()


def __getattr__(name: str) -> object:
    # `rangemark.torch` imports PyTorch, so it is loaded only when it is asked for.
    if name == "torch":
        import importlib

        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
