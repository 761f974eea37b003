"""What calls return. `raw` is the API's own object, which docs/openapi.yaml describes."""

import base64
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, TypeVar

from ._values import Json, from_text, from_time

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    id: str
    name: str | None
    state: str
    image: str
    isolation: str
    labels: dict[str, str]
    session: str
    workflow: str
    parent: str | None
    allow: list[str]
    warnings: list[str]
    created_at: datetime
    expires_at: datetime | None
    reason: str | None
    raw: Json = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Denial:
    """A destination that was refused. `grant` is the CLI option that would have allowed it."""

    host: str | None
    port: int | None
    grant: str | None
    message: str
    raw: Json = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a command ended. For any `reason` but `exited`, `message` says what happened."""

    exit_code: int
    reason: str
    message: str | None
    stdout: str
    stderr: str
    truncated: bool
    duration_ms: int
    peak_memory: int | None
    isolation: str
    denied: list[Denial]
    raw: Json = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Output:
    """A piece of a command's output. `text` never splits a character; `data` is exact."""

    stream: Literal["stdout", "stderr"]
    offset: int
    data: bytes
    text: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    """`type` is `file`, `directory`, `symlink` or `other`."""

    name: str
    type: str
    size: int
    mode: int
    uid: int
    gid: int
    modified_at: datetime
    target: str | None


@dataclass(frozen=True, kw_only=True)
class Change:
    """`type` is `created`, `modified`, `removed`, or `overflowed` if some were missed."""

    type: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Event:
    seq: int
    time: datetime
    type: str
    source: str
    data: Json
    raw: Json = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    name: str
    box: str | None
    processes: bool
    created_at: datetime
    raw: Json = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Preview:
    """`url` is `origin` with the token in it: whoever has it can reach the port."""

    origin: str
    url: str = field(repr=False)
    token: str = field(repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class RichResult:
    """One value in each of its forms, by media type. `main` marks a cell's last expression."""

    main: bool
    data: Json

    def __repr__(self) -> str:
        return f"RichResult({self.text!r:.200}, forms={list(self.data)})"

    def _string(self, media_type: str) -> str | None:
        form = self.data.get(media_type)
        return form if isinstance(form, str) else None

    @property
    def text(self) -> str | None:
        return self._string("text/plain")

    @property
    def html(self) -> str | None:
        return self._string("text/html")

    @property
    def png(self) -> bytes | None:
        try:
            return base64.b64decode(self._string("image/png") or "", validate=True) or None
        except ValueError:
            return None

    @property
    def table(self) -> Json | None:
        """A data frame's `columns`, `index`, `data` and `total_rows`."""
        form = self.data.get("application/vnd.hutch.table+json")
        return form if isinstance(form, dict) else None


@dataclass(frozen=True, kw_only=True)
class CodeError:
    name: str
    value: str
    traceback: str


@dataclass(frozen=True, kw_only=True)
class Execution:
    """How a cell ended: `finished`, `error`, `timeout`, `interrupted` or `died`."""

    reason: str
    stdout: str
    stderr: str
    results: list[RichResult]
    error: CodeError | None
    truncated: bool
    state_lost: bool
    execution_count: int
    duration_ms: int

    @property
    def text(self) -> str | None:
        """The value of the cell's last expression."""
        return next((result.text for result in self.results if result.main), None)


def build(kind: type[R], raw: Json, **converted: object) -> R:
    """Takes the fields that are not given from the members of the same name."""
    untyped: Any = kind
    copied = {
        each.name: raw if each.name == "raw" else raw.get(each.name) for each in fields(untyped)
    }
    return kind(**(copied | converted))


def info_of(raw: Json) -> SandboxInfo:
    return build(
        SandboxInfo,
        raw,
        allow=[rule["rule"] for rule in raw["network"]["allow"]],
        created_at=from_time(raw["created_at"]),
        expires_at=raw["expires_at"] and from_time(raw["expires_at"]),
    )


def result_of(raw: Json) -> Result:
    return build(Result, raw, denied=[build(Denial, denial) for denial in raw["denied"]])


def entry_of(raw: Json, name: str = "") -> Entry:
    return build(
        Entry,
        raw,
        name=from_text(raw.get("name", name)),
        mode=int(raw["mode"], 8),
        modified_at=from_time(raw["modified_at"]),
        target=from_text(raw["target"]) if "target" in raw else None,
    )


def event_of(raw: Json) -> Event:
    return build(Event, raw, time=from_time(raw["time"]))


def snapshot_of(raw: Json) -> Snapshot:
    return build(Snapshot, raw, created_at=from_time(raw["created_at"]))
