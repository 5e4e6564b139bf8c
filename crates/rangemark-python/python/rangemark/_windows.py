"""The parts of a run that are to be profiled, or are not."""

from . import _compiler, _native


class capture:
    """The part of the run to profile, for a profiler that was told to wait for it."""

    def __enter__(self) -> None:
        _native.capture_start()

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        _native.capture_stop()


class paused:
    """A part of the run in which no thread sends new events."""

    def __enter__(self) -> None:
        _native.pause()

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        _native.resume()


_compiler.leave_uncompiled(globals())
