"""Runs code once the program has imported a module. It imports nothing that takes time."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def after_import(name: str, action: "Callable[[], None]") -> None:
    """Calls `action` when the module `name` has been imported, or now if it has been already."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


class _Watcher:
    """A finder that lets the others find the module, and then stands in for its loader."""

    def __init__(self, name: str, action: "Callable[[], None]") -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                # The program may only be asking whether it exists, so this finder stays.
                spec.loader = spec.loader and _Loader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None

    def finish(self) -> None:
        if self in sys.meta_path:
            # Another thread may be going through the list.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            self._action()


class _Loader:
    def __init__(self, loader: "Any", watcher: _Watcher) -> None:
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        if module.__spec__ is not None:
            module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._watcher.finish()
