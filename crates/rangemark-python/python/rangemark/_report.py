"""`rangemark.read`."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def read(*paths: str | os.PathLike[str], **options: object) -> dict[str, Any]:
    """The tables of a trace, as `rangemark report --format json` has them.

    Each table is a list of rows, so `pandas.DataFrame(rangemark.read(path)["ranges"])` works.
    The options are the command's flags, as in `steady=True`, `under="step"` or `sum=["rows"]`.
    Write `from_` for `--from`. A trace that cannot be read raises `ValueError`.
    """
    import json
    import subprocess
    import warnings

    flags = []
    for key, given in options.items():
        flag = "--" + key.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is not None and value is not False:
                flags.append(flag if value is True else f"{flag}={value}")
    line = [_command(), "report", "--format=json", *flags, "--", *(os.fspath(it) for it in paths)]
    run = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if run.returncode != 0:
        raise ValueError(run.stderr.strip().removeprefix("rangemark: ").removeprefix("error: "))
    for warning in run.stderr.splitlines():
        warnings.warn(warning.removeprefix("rangemark: warning: "), stacklevel=2)
    tables: dict[str, Any] = json.loads(run.stdout)
    return tables


def _command() -> str:
    """The command that was installed with this package. Its environment need not be active."""
    import pathlib

    beside = (it / "bin" / "rangemark" for it in pathlib.Path(__file__).parents)
    return str(next((path for path in beside if path.is_file()), "rangemark"))
