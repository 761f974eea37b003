"""All that differs between the two APIs.

The rest of the package is coroutines that wait only through an `Io`. `Blocking` never suspends, so
`drive` runs them to their end without an event loop, also in a thread that has one.
"""

import asyncio
import atexit
import contextlib
import os
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import IO, Any, Generic, TypeVar

import httpx

from ._daemon import Address

T = TypeVar("T")
Transport = TypeVar("Transport")
Body = bytes | IO[bytes]
Job = Coroutine[Any, Any, None]

CHUNK = 1024 * 1024
MOST_IDLE = 64
LIMITS = httpx.Limits(keepalive_expiry=120)


def drive(coroutine: Awaitable[T]) -> T:
    steps = coroutine.__await__()
    try:
        next(steps)
    except StopIteration as stop:
        result: T = stop.value
        return result
    steps.close()
    raise TypeError("a callback of the blocking API cannot await: use AsyncSandbox")


class Io(ABC, Generic[Transport]):
    """A transport serves one call at a time, and a call that finds none idle makes another.

    So no call waits for a connection, as it would in a bounded pool that long commands have filled.
    """

    @abstractmethod
    def connect(self, address: Address) -> Transport: ...

    @abstractmethod
    async def idle(self, address: Address) -> list[Transport]: ...

    @abstractmethod
    async def close(self, transport: Transport) -> None: ...

    @abstractmethod
    def content(self, file: IO[bytes]) -> Any: ...  # noqa: ANN401

    @abstractmethod
    async def send(self, transport: Transport, request: httpx.Request) -> httpx.Response: ...

    @abstractmethod
    def receive(self, response: httpx.Response) -> AsyncGenerator[bytes, None]: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def offload(self, work: Callable[[], T]) -> T:
        """For work that blocks on this machine."""

    @abstractmethod
    async def run(self, argv: list[str], env: dict[str, str]) -> tuple[int, bytes, bytes]:
        """A program's status, stdout and stderr."""

    @abstractmethod
    def beside(self, job: Job) -> contextlib.AbstractAsyncContextManager[None]:
        """Runs a job meanwhile, and awaits it unless the block fails."""

    async def take(self, address: Address) -> Transport:
        try:
            return (await self.idle(address)).pop()
        except IndexError:
            return self.connect(address)

    async def give_back(self, address: Address, transport: Transport) -> None:
        idle = await self.idle(address)
        if len(idle) < MOST_IDLE:
            idle.append(transport)
        else:
            await self.close(transport)


class Blocking(Io[httpx.HTTPTransport]):
    def __init__(self) -> None:
        self._idle: defaultdict[Address, list[httpx.HTTPTransport]] = defaultdict(list)
        atexit.register(self._close_idle)
        os.register_at_fork(after_in_child=self._idle.clear)

    def _close_idle(self) -> None:
        for transports in list(self._idle.values()):
            while transports:
                transports.pop().close()

    def connect(self, address: Address) -> httpx.HTTPTransport:
        return httpx.HTTPTransport(limits=LIMITS, **address.transport_options())

    async def idle(self, address: Address) -> list[httpx.HTTPTransport]:
        return self._idle[address]

    async def close(self, transport: httpx.HTTPTransport) -> None:
        transport.close()

    def content(self, file: IO[bytes]) -> object:
        return iter(lambda: file.read(CHUNK), b"")

    async def send(self, transport: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
        return transport.handle_request(request)

    async def receive(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_raw():
            yield chunk

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def run(self, argv: list[str], env: dict[str, str]) -> tuple[int, bytes, bytes]:
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        return done.returncode, done.stdout, done.stderr

    @contextlib.asynccontextmanager
    async def beside(self, job: Job) -> AsyncIterator[None]:
        outcome: Future[None] = Future()

        def work() -> None:
            try:
                outcome.set_result(drive(job))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        yield
        outcome.result()


Idle = defaultdict[Address, list[httpx.AsyncHTTPTransport]]


class Asyncio(Io[httpx.AsyncHTTPTransport]):
    def __init__(self) -> None:
        self._loops: dict[asyncio.AbstractEventLoop, tuple[Idle, AsyncGenerator[Idle, None]]] = {}

    def connect(self, address: Address) -> httpx.AsyncHTTPTransport:
        return httpx.AsyncHTTPTransport(limits=LIMITS, **address.transport_options())

    async def idle(self, address: Address) -> list[httpx.AsyncHTTPTransport]:
        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            for closed in filter(lambda other: other.is_closed(), list(self._loops)):
                self._loops.pop(closed, None)
            keeper = self._keep(loop)
            self._loops[loop] = await anext(keeper), keeper
        return self._loops[loop][0][address]

    async def _keep(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[Idle, None]:
        """Connections belong to one loop, which finishes its generators before it closes."""
        idle: Idle = defaultdict(list)
        try:
            yield idle
        finally:
            self._loops.pop(loop, None)
            for transports in [] if loop.is_closed() else idle.values():
                for transport in transports:
                    await transport.aclose()

    async def close(self, transport: httpx.AsyncHTTPTransport) -> None:
        await transport.aclose()

    async def content(self, file: IO[bytes]) -> AsyncIterator[bytes]:
        while chunk := await asyncio.to_thread(file.read, CHUNK):
            yield chunk

    async def send(
        self, transport: httpx.AsyncHTTPTransport, request: httpx.Request
    ) -> httpx.Response:
        return await transport.handle_async_request(request)

    async def receive(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_raw():
            yield chunk

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def run(self, argv: list[str], env: dict[str, str]) -> tuple[int, bytes, bytes]:
        child = await asyncio.create_subprocess_exec(
            *argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        try:
            stdout, stderr = await child.communicate()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            await child.wait()
            raise
        return await child.wait(), stdout, stderr

    @contextlib.asynccontextmanager
    async def beside(self, job: Job) -> AsyncIterator[None]:
        task = asyncio.create_task(job)
        try:
            yield
            await task
        finally:
            task.cancel()


BLOCKING = Blocking()
ASYNCIO = Asyncio()
