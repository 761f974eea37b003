"""Trying a box's grants, and looking for secrets where they must not be."""

import json
from pathlib import Path
from typing import Any

from .box import Box
from .install import Hutch
from .mocks import HttpMock


def fetch(box: Box, mock: HttpMock, options: str = "") -> Any:
    return box.exec(f"curl -fsS {options} {mock.url}/")


def reaches(box: Box, mock: HttpMock) -> bool:
    """A refusal must be the door's, and the mock must have seen nothing of it."""
    before = len(mock.requests)
    result = fetch(box, mock)
    reached = result["exit_code"] == 0
    assert len(mock.requests) - before == reached, result
    assert [denial["host"] for denial in result["denied"]] == [mock.name] * (not reached), result
    return bool(reached)


def token_sent(box: Box, mock: HttpMock, name: str = "TOKEN") -> str | None:
    """What the mock gets when the box sends this variable, or None if it gets no request."""
    before = len(mock.requests)
    fetch(box, mock, f'-H "Authorization: Bearer ${name}"')
    if len(mock.requests) == before:
        return None
    return str(mock.requests[-1].headers["Authorization"]).removeprefix("Bearer").strip()


def rules_of(box: Box) -> list[str]:
    return [item["rule"] for item in box.show()["network"]["allow"]]


def files_holding(hutch: Hutch, data: bytes) -> list[Path]:
    files = [hutch.home / "daemon.log", *(hutch.home / "state").rglob("*")]
    return [path for path in files if path.is_file() and data in path.read_bytes()]


def assert_unreadable(hutch: Hutch, *values: str) -> None:
    """Neither the daemon's files nor anything that its API shows has them."""
    boxes = hutch.api.items("/v1/boxes", all=True)
    policies = [hutch.api.get(f"/v1/boxes/{box['id']}/policy") for box in boxes]
    listings = [hutch.api.items(route, limit=1000) for route in ("/v1/events", "/v1/secrets")]
    shown = json.dumps([boxes, policies, listings])
    for value in values:
        assert value not in shown
        assert files_holding(hutch, value.encode()) == []
