"""Lets one tour drive both of the Python SDK's clients, by waiting for whatever they return."""

import asyncio
import inspect
from typing import Any

LOOP = asyncio.new_event_loop()
WITH_CALLS = ("Daytona", "Client", "Sandbox", "Process", "FileSystem", "Git", "SnapshotService")


async def _gather(items: Any) -> list[Any]:
    return [item async for item in items]


def settle(value: Any) -> Any:
    if inspect.isawaitable(value):
        return settle(LOOP.run_until_complete(value))
    if inspect.isasyncgen(value) or inspect.isgenerator(value):
        items = settle(_gather(value)) if inspect.isasyncgen(value) else value
        return [settle(item) for item in items]
    return Blocking(value) if type(value).__name__.endswith(WITH_CALLS) else value


class Blocking:
    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.inner, name)
        if not callable(member):
            return settle(member)

        def call(*args: Any, **options: Any) -> Any:
            return settle(member(*args, **options))

        return call
