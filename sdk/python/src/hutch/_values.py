"""Python's values in the API's terms, and back."""

import base64
import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any
from urllib.parse import quote

from ._errors import invalid

Json = dict[str, Any]
StrPath = str | os.PathLike[str]
Command = str | Sequence[StrPath]


def given(**members: object) -> Json:
    return {name: value for name, value in members.items() if value is not None}


def to_bytes(value: str | bytes) -> bytes:
    """As in `os`, lone surrogates stand for the bytes that are not UTF-8."""
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def to_text(value: StrPath | bytes) -> str | Json:
    """The API's `Text`."""
    raw = to_bytes(os.fspath(value))
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(raw).decode()}


def from_text(text: str | Json) -> str:
    if isinstance(text, str):
        return text
    return base64.b64decode(text["base64"]).decode("utf-8", "surrogateescape")


def to_env(env: Mapping[str, str] | None) -> Json | None:
    return None if env is None else {name: to_text(value) for name, value in env.items()}


def to_command(command: Command) -> Json:
    if isinstance(command, str):
        return {"command": to_text(command)}
    return {"argv": [to_text(word) for word in command]}


def from_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:  # a box can date its files beyond the year 9999
        return datetime.max.replace(tzinfo=timezone.utc)


def segment(name: str) -> str:
    """One part of a URL's path, whatever it holds."""
    if not name:
        raise invalid("an id or a name is empty", "Pass the one that hutch gave you.")
    return quote(to_bytes(name), safe="").replace(".", "%2E")


def query_string(query: Mapping[str, object]) -> str:
    """Leaves out None and False, and repeats a key for each item of a list."""
    pairs = []
    for key, values in query.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                text = "true" if value is True else str(value)
                pairs.append(f"{key}={quote(to_bytes(text), safe='')}")
    return "?" + "&".join(pairs) if pairs else ""
