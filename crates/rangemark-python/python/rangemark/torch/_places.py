"""Names each module by its place in its model, as in `layers.# (DecoderLayer)`."""

import functools
import weakref
from typing import Any

import torch

from .. import _compiler, _native
from .._native import Template

# By the module's `id`. An attribute would be copied and pickled with the model.
known: dict[int, Template] = {}


@functools.cache
def named(name: str) -> Template:
    """The range called `name`, which has no place in a model."""
    return _native.template(_native.range(), name, None)


def class_name(module: Any) -> str:
    """The name of a module's class, or for a compiled model that of the original."""
    original = module._modules.get("_orig_mod")
    return type(module).__name__ if original is None else f"{class_name(original)} (compiled)"


def add_model(model: Any) -> Template:
    """Names a module that is part of no known one, and all that are inside it."""
    _add(model, class_name(model), {}, set())
    return known[id(model)]


def _add(module: Any, name: str, fields: dict[str, int], seen: set[int]) -> None:
    if id(module) not in known:
        weakref.finalize(module, known.pop, id(module), None)
    seen.add(id(module))
    code = getattr(type(module).forward, "__code__", None)
    known[id(module)] = _native.template(_native.range(**fields), name, code)  # type: ignore[call-overload]
    _add_children(module, "", {}, seen)


def _add_children(parent: Any, prefix: str, fields: dict[str, int], seen: set[int]) -> None:
    children = {key: it for key, it in parent._modules.items() if it is not None}
    alike = _repeated_classes([it for key, it in children.items() if key.isdecimal()])
    for key, child in children.items():
        if id(child) in seen:
            continue
        is_folded = key.isdecimal() and type(child) in alike
        place = prefix + ("#" if is_folded else key)
        own = {"layer": int(key)} if is_folded else fields
        if isinstance(child, (torch.nn.ModuleList, torch.nn.ModuleDict)):
            # A container is never called, so its name goes into those of its children.
            seen.add(id(child))
            _add_children(child, place + ".", own, seen)
        elif key == "_orig_mod":
            _add(child, class_name(child), own, seen)
        else:
            _add(child, f"{place} ({class_name(child)})", own, seen)


def _repeated_classes(layers: list[Any]) -> set[type]:
    """The classes that several of `layers` have, if those have parameters of the same shapes."""
    shapes: dict[type, list[object]] = {}
    for layer in layers:
        sizes = [None if torch.nn.parameter.is_lazy(it) else it.shape for it in layer.parameters()]
        shapes.setdefault(type(layer), []).append(sizes)
    return {kind for kind, each in shapes.items() if each.count(each[0]) == len(each) > 1}


_compiler.leave_uncompiled(globals())
