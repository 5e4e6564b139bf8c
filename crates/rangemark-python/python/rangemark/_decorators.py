"""`@rangemark.range`. The wrappers are real functions, so they bind, pickle and inspect as usual."""

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from . import _compiler
from ._native import Call, Range, Template, close_scope, enabled, open_scope, start_call, template

Function = Callable[..., Any]


def decorate(given: Range, function: Any) -> Any:
    """Has each call of `function` be a range, with the options of `given`."""
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(given, function.__func__))
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"rangemark.range decorates a function or a method, not {function!r}")
    if not enabled():
        return function
    name = getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
    described = template(given, name, getattr(inspect.unwrap(function), "__code__", None))
    if inspect.iscoroutinefunction(function):
        wrap = _coroutine
    elif inspect.isasyncgenfunction(function):
        wrap = _async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _generator
    else:
        wrap = _plain
    return functools.wraps(function)(wrap(function, described))


def _plain(function: Function, described: Template) -> Function:
    def annotated(*args: Any, **kwargs: Any) -> Any:
        scope = open_scope(described)
        try:
            return function(*args, **kwargs)
        finally:
            close_scope(scope)

    return annotated


def _coroutine(function: Function, described: Template) -> Function:
    async def annotated(*args: Any, **kwargs: Any) -> Any:
        coroutine = function(*args, **kwargs)
        call = start_call(described, False)
        try:
            return await _drive(call, coroutine.send, coroutine.throw)
        finally:
            call.end()

    return annotated


def _generator(function: Function, described: Template) -> Function:
    def annotated(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        # That is false for the compiler, which follows generators too.
        if not enabled():
            return (yield from generator)
        call = start_call(described, True)
        try:
            return (yield from _drive(call, generator.send, generator.throw))
        finally:
            call.end()

    return annotated


def _async_generator(function: Function, described: Template) -> Function:
    async def annotated(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        call = start_call(described, True)
        try:
            step = generator.asend(None)
            while True:
                try:
                    item = await _drive(call, step.send, step.throw)
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield item))
                except BaseException as error:
                    step = generator.athrow(error)
        finally:
            call.end()

    return annotated


@types.coroutine
def _drive(call: Call, send: Function, throw: Function) -> Any:
    """Does what `yield from` does, and tells `call` when its function runs."""
    advance, value = send, None
    while True:
        call.resume()
        try:
            yielded = advance(value)
        except StopIteration as stop:
            return stop.value
        finally:
            call.suspend()
            # An exception would otherwise be kept alive by its own traceback.
            value = None
        try:
            advance, value = send, (yield yielded)
        except BaseException as error:
            advance, value = throw, error


_compiler.leave_uncompiled(globals())
