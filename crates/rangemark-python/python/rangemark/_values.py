"""What the native module asks about Python's objects, when somebody listens."""

import numbers
import operator
import reprlib
import threading

from . import _compiler


class _Brief(reprlib.Repr):
    """Shows the start of a container, however large that is."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = 16
        self.maxstring = self.maxother = self.maxlong = 256

    def repr_instance(self, x: object, level: int) -> str:
        # To print a tensor would wait for its GPU.
        shape = getattr(x, "shape", None)
        if isinstance(shape, tuple) and not isinstance(x, numbers.Number):
            return f"{type(x).__name__}{list(shape)}"
        return str(x)


def describe(value: object) -> bool | int | float | str:
    """The value of a field that is not a plain number or a `str`."""
    try:
        if isinstance(value, numbers.Integral) and abs(whole := operator.index(value)) < 2**63:
            return whole
        if isinstance(value, numbers.Real):
            return float(value)
        if getattr(getattr(value, "dtype", None), "kind", "") == "b" and not hasattr(
            value, "__len__"
        ):
            return bool(value)
        return _Brief().repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def thread_name() -> str | None:
    """The name of this thread, if `threading` has started it."""
    # `current_thread` would register a thread that it has not started.
    own = (it for it in threading.enumerate() if it.ident == threading.get_ident())
    return next((it.name for it in own if it is not threading.main_thread()), None)


_compiler.leave_uncompiled(globals())
