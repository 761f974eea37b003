"""Blocking methods made from asynchronous ones, with the same parameters and documentation.

Each takes an object whose `_inner` is its asynchronous twin, on a client with blocking I/O.
"""

import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._io import drive

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


def adapted(
    method: Callable[Concatenate[Any, P], T], adapt: Callable[[T], U]
) -> Callable[Concatenate[Any, P], U]:
    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def mirror(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> U:  # noqa: ANN401
        return adapt(method(self._inner, *args, **kwargs))

    return mirror


def blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Any, P], T]:
    return adapted(method, drive)


def wrapping(
    method: Callable[Concatenate[Any, P], Awaitable[T]], wrap: Callable[[T], U]
) -> Callable[Concatenate[Any, P], U]:
    return adapted(method, lambda pending: wrap(drive(pending)))


def wrapping_each(
    method: Callable[Concatenate[Any, P], Awaitable[list[T]]], wrap: Callable[[T], U]
) -> Callable[Concatenate[Any, P], list[U]]:
    return adapted(method, lambda pending: [wrap(each) for each in drive(pending)])


def iterating(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    def closing(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        try:
            yield from _each(items)
        finally:
            drive(items.aclose())

    return adapted(method, closing)


def iterating_within(
    method: Callable[Concatenate[Any, P], contextlib.AbstractAsyncContextManager[AsyncIterator[T]]],
) -> Callable[Concatenate[Any, P], contextlib.AbstractContextManager[Iterator[T]]]:
    @contextlib.contextmanager
    def block(
        manager: contextlib.AbstractAsyncContextManager[AsyncIterator[T]],
    ) -> Iterator[Iterator[T]]:
        items = drive(manager.__aenter__())
        try:
            yield _each(items)
        finally:
            drive(manager.__aexit__(None, None, None))

    return adapted(method, block)


def _each(items: AsyncIterator[T]) -> Iterator[T]:
    with contextlib.suppress(StopAsyncIteration):
        while True:
            yield drive(_next(items))


async def _next(items: AsyncIterator[T]) -> T:
    return await anext(items)
