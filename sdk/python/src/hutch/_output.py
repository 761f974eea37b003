"""What commands and cells share: callbacks, and output of a bounded size."""

import inspect
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
Callback = Callable[[T], object] | None

KEPT_AT_EACH_END = 512 * 1024


async def tell(callback: Callback[T], value: T) -> None:
    if callback and inspect.isawaitable(outcome := callback(value)):
        await outcome


class Capture:
    """The first and the last of a stream, as the daemon keeps them for a result."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self.truncated = False

    def add(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > 2 * KEPT_AT_EACH_END:
            del self._kept[KEPT_AT_EACH_END:-KEPT_AT_EACH_END]
            self.truncated = True

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")
