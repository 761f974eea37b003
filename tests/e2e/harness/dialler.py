"""Plain sockets in a box."""

from typing import Any

from .box import Box

RESET = "<reset>"
PRELUDE = f"""
import socket, sys, time

def dial(host, port):
    s = socket.create_connection((host, port))
    s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return s

def rest(s):
    heard = b""
    try:
        while part := s.recv(1 << 16):
            heard += part
    except ConnectionError:
        heard += b"{RESET}"
    return heard.decode("latin-1")

def talk(host, port, *pieces, pause=0):
    '''Says each piece, and returns all that it hears.'''
    try:
        with dial(host, port) as s:
            for piece in pieces:
                s.sendall(piece)
                time.sleep(pause)
            return rest(s)
    except ConnectionError:
        return "{RESET}"
    except socket.gaierror:
        return "<unknown>"
"""


def program(code: str) -> list[str]:
    return ["python3", "-ISuc", PRELUDE + code]


def run(box: Box, code: str) -> tuple[str, list[Any]]:
    """What it printed, and its denials."""
    result = box.exec(program(code))
    assert result["exit_code"] == 0, result
    return result["stdout"].removesuffix("\n"), result["denied"]


def talk(box: Box, host: str, port: int, *pieces: bytes, pause: float = 0) -> tuple[str, list[str]]:
    """What it heard, and the reasons of its denials."""
    heard, denied = run(box, f"print(talk({host!r}, {port}, *{pieces!r}, pause={pause}))")
    return heard, [denial["reason"] for denial in denied]
