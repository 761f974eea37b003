"""What the browser's actions return, and raise."""

from dataclasses import dataclass, field
from typing import Any

from ._errors import HutchError
from ._records import Denial
from ._values import Json


@dataclass(frozen=True, kw_only=True)
class Tab:
    id: int
    url: str
    title: str
    current: bool


@dataclass(frozen=True, kw_only=True)
class Download:
    """`path` is in the box. One that failed has a `failure` instead."""

    url: str
    path: str | None
    size: int | None
    failure: str | None


@dataclass(frozen=True, kw_only=True)
class Dialog:
    type: str
    message: str
    accepted: bool


@dataclass(frozen=True, kw_only=True)
class BrowserResult:
    """Where an action has left the browser, and what it gave. A page's words are a stranger's."""

    url: str | None
    title: str | None
    tab: int | None
    status: int | None
    text: str | None = field(repr=False)
    next_offset: int | None
    image: bytes | None = field(repr=False)
    value: Any
    downloads: list[Download]
    dialogs: list[Dialog]
    denied: list[Denial]
    started: bool
    duration_ms: int
    raw: Json = field(repr=False)


class BrowserError(HutchError):
    """An action failed, or the browser has crashed. `result.denied` may hold the cause."""

    def __init__(self, code: str, message: str, remedy: str, result: BrowserResult) -> None:
        super().__init__(code, message, remedy)
        self.args = (code, message, remedy, result)
        self.result = result

    def __str__(self) -> str:
        denials = (
            f"\n{denial.message}" + (f" Grant: {denial.grant}" if denial.grant else "")
            for denial in self.result.denied
        )
        return super().__str__() + "".join(denials)
