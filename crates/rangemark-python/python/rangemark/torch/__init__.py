"""Annotates an unchanged PyTorch program: its modules, loaders, backward passes and optimizers."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data import dataloader

from .. import _compiler
from .._native import close_scope, enabled, open_scope
from . import _backward, _places

__all__ = ["annotate"]

Function = Callable[..., Any]


def annotate() -> None:
    """Has PyTorch send ranges from now on, as `rangemark run --torch` does.

    It changes nothing if nobody listens, or if it has been called before.
    """
    if enabled():
        _patch()


@functools.cache
def _patch() -> None:
    module, optimizer = torch.nn.Module, torch.optim.Optimizer
    # Unlike hooks, a wrapper leaves no mark on a model, and PyTorch keeps to its fast paths.
    module._call_impl = _module(module._call_impl)
    torch.autograd._engine_run_backward = _pass(torch.autograd._engine_run_backward)
    batches, loader = dataloader._BaseDataLoaderIter, dataloader.DataLoader
    batches.__next__ = _ranged(batches.__next__, _name_of_wait)
    loader.__iter__ = _ranged(loader.__iter__, lambda _: "DataLoader start")

    # PyTorch wraps a class's `step` as it makes the first optimizer of that class.
    hook = optimizer.profile_hook_step
    optimizer.profile_hook_step = staticmethod(lambda step: _ranged(hook(step), _name_of_step))
    classes = optimizer.__subclasses__()
    for each in classes:
        classes.extend(it for it in each.__subclasses__() if it not in classes)
        if getattr(vars(each).get("step"), "hooked", False):
            each.step = _ranged(each.step, _name_of_step)


def _name_of_step(optimizer: object) -> str:
    return f"{type(optimizer).__name__}.step"


def _name_of_wait(batches: Any) -> str:
    # The call that ends an epoch gets no batch, and must not count as a step.
    try:
        is_done = batches._num_yielded >= len(batches) and batches._dataset_kind == 0
    except Exception:
        is_done = False
    return "DataLoader end" if is_done else "DataLoader" + _backward.phase()


def _ranged(method: Function, name: Callable[[Any], str]) -> Function:
    @functools.wraps(method)
    def annotated(self: Any, *args: Any, **kwargs: Any) -> Any:
        # That is false for the compiler, which so sees only the method.
        if not enabled():
            return method(self, *args, **kwargs)
        scope = open_scope(_places.named(name(self)))
        try:
            return method(self, *args, **kwargs)
        finally:
            close_scope(scope)

    return annotated


def _module(call: Function) -> Function:
    thread, known, sequence = _backward.thread, _places.known, _backward.sequence

    @functools.wraps(call)
    def annotated(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not enabled():
            return call(self, *args, **kwargs)
        forward = thread.forward
        outer = forward.path
        place = known.get(id(self)) or _places.add_model(self)
        if not outer and _backward.phase():
            place = _places.named(_places.class_name(self) + _backward.phase())
        forward.path = path = (*outer, place)
        forward.log.append((sequence(), path))
        scope = open_scope(place)
        try:
            return call(self, *args, **kwargs)
        finally:
            close_scope(scope)
            forward.path = outer
            forward.log.append((sequence(), outer))

    return annotated


def _pass(run: Function) -> Function:
    @functools.wraps(run)
    def annotated(outputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not enabled():
            return run(outputs, *args, **kwargs)
        scope = open_scope(_places.named("backward"))
        # The arguments are the gradients, two flags, and the inputs if only some are wanted.
        is_partial = bool(args[3] if len(args) > 3 else kwargs.get("inputs"))
        try:
            with _backward.Pass(outputs, is_partial):
                return run(outputs, *args, **kwargs)
        finally:
            close_scope(scope)

    return annotated


_compiler.leave_uncompiled(globals())
