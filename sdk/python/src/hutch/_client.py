"""Calls to the native API: errors become exceptions, and what is safe to repeat is repeated."""

import contextlib
import json
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from . import _cli
from ._daemon import Address, Daemon, Local, locate
from ._errors import DaemonError, HutchError, error_of, invalid
from ._io import Body, Io
from ._values import Json, query_string

CONNECT_SECONDS = 15
MOST_FAILURES = 12
BACK_OFF_SECONDS = 0.05
HEALTHY_AFTER_SECONDS = 5
RATE_PATIENCE_SECONDS = 30


@dataclass
class Call:
    method: str
    path: str
    query: Mapping[str, object] = field(default_factory=dict)
    json: Json | None = None
    body: Body = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = False  # as every GET is
    # A longer silence, before the answer's head or within its body, raises TimeoutError.
    head_seconds: float | None = None
    quiet_seconds: float | None = None


class Patience:
    """Decides whether one call is tried again, and prepares for that."""

    def __init__(self, client: "Client", *, resumes: bool = False) -> None:
        self._client = client
        self._resumes = resumes
        self._failures = 0
        self._began = self._last_failure = time.monotonic()

    async def after(self, error: HutchError, *, repeatable: bool) -> None:
        """Returns when it is time for the next try, or raises the error."""
        io, address, now = self._client.io, self._client.address, time.monotonic()
        if error.code == "rate_limited" and now - self._began < RATE_PATIENCE_SECONDS:
            return await io.sleep(random.uniform(0.2, 1))
        is_unsent = error.code == "daemon_unreachable"
        is_lost = error.code == "daemon_lost"
        # A quiet stream shows no progress, so a connection that lasted counts as some.
        if self._resumes and now - self._last_failure > HEALTHY_AFTER_SECONDS:
            self._failures = 0
        self._last_failure = now
        # A remote daemon that has answered before may be starting again.
        may_come = isinstance(address, Local) or self._client.was_reached
        is_worth_it = (is_unsent and may_come) or (is_lost and repeatable)
        if not is_worth_it or self._failures == MOST_FAILURES:
            raise error
        await io.sleep(self._failures * BACK_OFF_SECONDS)
        self._failures += 1
        if is_unsent and isinstance(address, Local):
            await io.offload(lambda: _cli.start_daemon(address))


class Reply:
    """A response whose body is still to be read. Leaving its block early hangs up."""

    def __init__(self, client: "Client", transport: object, response: httpx.Response) -> None:
        self._client = client
        self._transport = transport
        self._chunks = client.io.receive(response)
        self._is_complete = False

    async def __aenter__(self) -> "Reply":
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._is_complete:
            await self._client.io.give_back(self._client.address, self._transport)
        else:
            await self._client.io.close(self._transport)
            await self._chunks.aclose()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        with _translating(self._client.address):
            chunk = await anext(self._chunks, None)
        if chunk is None:
            self._is_complete = True
            raise StopAsyncIteration
        return chunk

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self])

    async def lines(self) -> AsyncGenerator[Json, None]:
        """Each line's JSON. One that holds an error is raised."""
        pending = bytearray()
        async for chunk in self:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line = json.loads(pending + end)
                pending.clear()
                if "error" in line:
                    raise error_of(line["error"])
                yield line
            pending += rest


class Client:
    def __init__(self, io: Io[Any], daemon: Daemon | None) -> None:
        self.io = io
        self.address = locate(daemon)
        self.was_reached = False

    async def open(self, call: Call) -> Reply:
        """Returns at the head of a successful response."""
        patience = Patience(self)
        file = None if isinstance(call.body, bytes) else call.body
        start = file.tell() if file and file.seekable() else None
        while True:
            try:
                return await self._try(call)
            except HutchError as error:
                if file and start is None and error.code != "daemon_unreachable":
                    raise
                await patience.after(error, repeatable=call.repeatable or call.method == "GET")
            if file and start is not None:
                file.seek(start)

    async def ask(self, call: Call) -> Json:
        """The answer's JSON, which is empty if it has no body."""
        patience = Patience(self)
        while True:
            async with await self.open(call) as reply:
                try:
                    answer: Json = json.loads(await reply.read() or b"{}")
                    return answer
                except DaemonError as error:
                    is_safe = call.repeatable or call.method == "GET"
                    await patience.after(error, repeatable=is_safe and isinstance(call.body, bytes))
                except ValueError as error:
                    raise _stranger(self.address, "something other than JSON") from error

    async def items(self, path: str, query: Mapping[str, object]) -> AsyncGenerator[Json, None]:
        """Those of every page."""
        query = {**query, "limit": 1000}
        while True:
            page = await self.ask(Call("GET", path, query))
            for item in page["items"]:
                yield item
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def _request(self, call: Call) -> httpx.Request:
        headers = {**self.address.headers, **call.headers}
        content = call.body if isinstance(call.body, bytes) else self.io.content(call.body)
        try:
            if call.json is not None:
                headers["Content-Type"] = "application/json"
                content = json.dumps(call.json, ensure_ascii=False, allow_nan=False).encode()
            url = httpx.URL(self.address.origin + call.path + query_string(call.query))
        except (ValueError, httpx.InvalidURL) as error:
            reason = "it is not Unicode" if isinstance(error, UnicodeError) else error
            raise invalid(f"an argument cannot be sent: {reason}", "Correct it.") from None
        timeout = {"connect": CONNECT_SECONDS, "read": call.head_seconds}
        return httpx.Request(
            call.method, url, headers=headers, content=content, extensions={"timeout": timeout}
        )

    async def _try(self, call: Call) -> Reply:
        request = self._request(call)
        transport = await self.io.take(self.address)
        try:
            with _translating(self.address):
                response = await self.io.send(transport, request)
        except BaseException:
            await self.io.close(transport)
            raise
        self.was_reached = True
        reply = Reply(self, transport, response)
        if response.is_success:
            request.extensions["timeout"]["read"] = call.quiet_seconds
            return reply
        async with reply:
            body = await reply.read()
        try:
            error = error_of(json.loads(body)["error"])
        except (ValueError, KeyError, TypeError):
            error = _stranger(self.address, f"the status {response.status_code}")
        raise error


def _stranger(address: Address, what: str) -> DaemonError:
    return DaemonError(
        "bad_answer",
        f"{address} answered with {what}, and not as hutch does",
        "Check HUTCH_URL, and any proxy in front of the daemon.",
    )


@contextlib.contextmanager
def _translating(address: Address) -> Iterator[None]:
    try:
        yield
    except httpx.ReadTimeout:
        raise TimeoutError from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        remedy = (
            "Read daemon.log there, or run `hutch doctor`."
            if isinstance(address, Local)
            else "Check HUTCH_URL and HUTCH_CA, and that `hutch serve --listen` runs there."
        )
        message = f"cannot reach the daemon at {address}: {str(error) or type(error).__name__}"
        raise DaemonError("daemon_unreachable", message, remedy) from error
    except httpx.TransportError as error:
        raise DaemonError(
            "daemon_lost",
            f"the connection to the daemon at {address} was lost in mid-call",
            "Boxes live on. See whether the call took effect before you repeat it.",
        ) from error
