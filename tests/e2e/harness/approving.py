"""Boxes whose hosts need approval, and their requests."""

from typing import Any

from .box import Box
from .install import Hutch
from .mocks import HttpMock, TcpMock
from .remote import manifest
from .settings import until


def ask_about(hutch: Hutch, *mocks: TcpMock, members: str = "", more: str = "") -> None:
    """Gives the default profile a pin for each mock, beneath an `ask` for its name."""
    rules = ", ".join(mock.rule(members) for mock in mocks)
    asks = ", ".join(f'"{mock.name}:{mock.public_port}"' for mock in mocks)
    network = f"{{allow: [{rules}], ask: [{asks}]}}"
    manifest(
        hutch, f"version: 1\nprofiles:\n  default: {{image: host, network: {network}}}\n{more}"
    )


def waiting(hutch: Hutch, count: int = 1) -> list[Any]:
    def listed() -> list[Any] | None:
        requests = hutch.api.items("/v1/approvals")
        return requests if len(requests) == count else None

    return until(f"{count} requests wait", listed) or []


def state_of(hutch: Hutch, request: Any) -> str:
    return str(hutch.api.get(f"/v1/approvals/{request['id']}")["state"])


def start_fetch(hutch: Hutch, box: Box, mock: HttpMock, options: str = "") -> tuple[str, Any]:
    """The process, and the one request that waits."""
    process = box.start(f"curl -fsS {options} {mock.url}/")
    return process, waiting(hutch)[0]
