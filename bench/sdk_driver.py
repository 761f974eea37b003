"""sdk_driver.py ROUNDS CROWDS SIZE: prints the times of boxes that run one command, as JSON."""

import asyncio
import http.client
import json
import os
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from hutch import AsyncSandbox, Sandbox

from startup import interleave

COMMAND = ["/usr/bin/true"]


def check(is_right: bool, what: object) -> None:
    if not is_right:
        sys.exit(f"unexpected: {what}")


def with_raw_api(connection: http.client.HTTPConnection) -> None:
    def call(method: str, target: str, request: object = None) -> Any:  # noqa: ANN401
        connection.request(
            method, target, None if request is None else json.dumps(request).encode()
        )
        response = connection.getresponse()
        body = response.read()
        check(response.status < 300, body)
        return json.loads(body or b"null")

    box = f"/v1/boxes/{call('POST', '/v1/boxes', {})['id']}"
    result = call("POST", f"{box}/exec", {"argv": COMMAND})
    check(result["exit_code"] == 0, result)
    call("DELETE", box)


def with_sandbox() -> None:
    with Sandbox.create() as box:
        result = box.exec(COMMAND)
        check(result.exit_code == 0, result)


async def with_async_sandbox() -> None:
    async with AsyncSandbox.create() as box:
        result = await box.exec(COMMAND)
        check(result.exit_code == 0, result)


async def crowd(size: int) -> None:
    """No box runs its command until all exist."""
    boxes = await asyncio.gather(*(AsyncSandbox.create() for _ in range(size)))
    results = await asyncio.gather(*(box.exec(["echo", box.id]) for box in boxes))
    check([each.stdout for each in results] == [f"{box.id}\n" for box in boxes], results)
    await asyncio.gather(*(box.kill() for box in boxes))


def time_ms(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def main() -> None:
    rounds, crowds, size = map(int, sys.argv[1:])
    Sandbox.list()  # starts the daemon
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(f"{os.environ['HUTCH_HOME']}/hutch.sock")
    loop = asyncio.new_event_loop()
    contenders: dict[str, Callable[[], float]] = {
        "raw": partial(time_ms, partial(with_raw_api, connection)),
        "blocking": partial(time_ms, with_sandbox),
        "asyncio": partial(time_ms, lambda: loop.run_until_complete(with_async_sandbox())),
    }
    samples = {series.name: series.samples for series in interleave(contenders, rounds)}
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()
    samples["crowd"] = [time_ms(lambda: asyncio.run(crowd(size))) for _ in range(crowds)]
    print(json.dumps(samples))


if __name__ == "__main__":
    main()
