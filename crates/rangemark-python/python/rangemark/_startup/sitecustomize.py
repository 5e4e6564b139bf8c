"""`rangemark run --torch` puts this directory first on `PYTHONPATH`, so each Python runs this.

It only arranges for PyTorch to be annotated if that is ever imported.
"""

import os
import sys

_HERE = os.path.dirname(__file__)
_PACKAGE = os.path.dirname(_HERE)


def _annotate() -> None:
    # The program's own copy of the package comes first, if it has one.
    sys.path.append(os.path.dirname(_PACKAGE))
    try:
        import rangemark.torch

        rangemark.torch.annotate()
    except Exception as error:
        print(f"rangemark: PyTorch is not annotated: {error!r}", file=sys.stderr)
    finally:
        sys.path.pop()


def _watch() -> None:
    # To import that file as a part of the package would load the native module.
    path = os.path.join(_PACKAGE, "_imports.py")
    names = {"__name__": "rangemark._imports"}
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), names)
    names["after_import"]("torch", _annotate)  # type: ignore[operator]


def _run_the_users_own() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_watch()
_run_the_users_own()
