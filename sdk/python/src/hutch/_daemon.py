"""Where a daemon is, and how a connection to it is made."""

import functools
import ipaddress
import os
import re
import socket
import ssl
import stat
import urllib.request
from dataclasses import dataclass, field
from typing import Any

import httpx

from ._errors import AuthenticationError, DaemonError, ForbiddenError, invalid
from ._values import StrPath

LONGEST_SOCKET_PATH = 107
# Calls have no deadline of their own, so TCP has to notice a peer that has vanished.
KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
if hasattr(socket, "TCP_KEEPIDLE"):
    KEEP_ALIVE += [
        (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60),
        (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10),
    ]


@dataclass(frozen=True)
class Daemon:
    """Which daemon to use: a remote one by `url`, or the local one of `home`.

    What is left out comes from HUTCH_URL, HUTCH_API_KEY, HUTCH_CA and HUTCH_HOME.
    """

    url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    ca: StrPath | None = field(default=None, kw_only=True)
    home: StrPath | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Local:
    home: str
    origin = "http://localhost"

    def __str__(self) -> str:
        return self.home

    @property
    def headers(self) -> dict[str, str]:
        return {}

    def transport_options(self) -> dict[str, Any]:
        """Refuses a home in which another user could have put the socket, as the CLI does."""
        try:
            status = os.stat(self.home)
        except OSError as error:
            raise DaemonError("daemon_unreachable", str(error), "Check HUTCH_HOME.") from error
        group_writes = status.st_mode & stat.S_IWGRP and status.st_gid != os.getegid()
        if status.st_uid != os.geteuid() or status.st_mode & stat.S_IWOTH or group_writes:
            raise ForbiddenError(
                "forbidden",
                f"the state directory {self.home} belongs to, or is writable by, another user",
                "Set HUTCH_HOME to a directory that is yours alone.",
            )
        path = f"{self.home}/hutch.sock"
        if len(os.fsencode(path)) > LONGEST_SOCKET_PATH:
            path = f"/proc/self/fd/{_held_open(self.home, status.st_ino)}/hutch.sock"
        return {"uds": path, "verify": _trusting_nobody()}


@dataclass(frozen=True)
class Remote:
    origin: str
    key: str = field(repr=False)
    ca: str | None
    proxy: str | None = field(repr=False)

    def __str__(self) -> str:
        return self.origin

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}

    def transport_options(self) -> dict[str, Any]:
        verify = _trusting(self.ca) if self.origin.startswith("https:") else _trusting_nobody()
        return {"verify": verify, "proxy": self.proxy, "socket_options": KEEP_ALIVE}


Address = Local | Remote


def locate(daemon: Daemon | None) -> Address:
    daemon = daemon or Daemon()
    if daemon.home is not None and (daemon.url or daemon.api_key):
        raise invalid("a daemon has either a home, or a URL and a key", "Leave one of them out.")
    url = daemon.url or os.environ.get("HUTCH_URL")
    if daemon.home is None and url:
        return _remote(url, daemon)
    # Falling back to the local daemon would give the owner's rights to who asked for a key's.
    if daemon.api_key is not None or daemon.url is not None:
        raise invalid("the daemon's URL is missing", "Give `url`, or set HUTCH_URL.")
    return Local(os.path.abspath(daemon.home or _default_home()))


def _default_home() -> str:
    if chosen := os.environ.get("HUTCH_HOME"):
        return chosen
    if os.geteuid() == 0:
        return "/var/lib/hutch"
    state = os.environ.get("XDG_STATE_HOME", "")
    return f"{state}/hutch" if state.startswith("/") else os.path.expanduser("~/.local/state/hutch")


def _remote(text: str, daemon: Daemon) -> Remote:
    url = _parse(text)
    is_loopback = _is_loopback(url.host)
    if url.scheme == "http" and not is_loopback:
        raise invalid(
            "the daemon's URL would send the key over the network in plain text",
            "Use https://, or a tunnel to a port of this machine.",
        )
    key = os.environ.get("HUTCH_API_KEY", "") if daemon.api_key is None else daemon.api_key
    if not re.fullmatch(r"[!-~]+", key):
        raise AuthenticationError(
            "bad_key",
            "a remote daemon is chosen, but its key is missing or malformed",
            "Put one from `hutch key create` in HUTCH_API_KEY, or unset HUTCH_URL.",
        )
    ca = daemon.ca or os.environ.get("HUTCH_CA")
    authority = url.netloc.decode()
    is_direct = is_loopback or urllib.request.proxy_bypass(authority)
    proxy = None if is_direct else urllib.request.getproxies().get("https")
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    return Remote(f"{url.scheme}://{authority}", key, os.path.abspath(ca) if ca else None, proxy)


def _parse(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        is_bare = url.raw_path == b"/" and not url.userinfo and not url.fragment
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536 and is_bare:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise invalid(
        "HUTCH_URL, or `url`, is not the address of a daemon",
        "Write https://HOST[:PORT], with no path and no login.",
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@functools.cache
def _held_open(directory: str, inode: int) -> int:
    """The inode tells a directory from an earlier one of the same name."""
    return os.open(directory, os.O_RDONLY | os.O_DIRECTORY)


@functools.cache
def _trusting_nobody() -> ssl.SSLContext:
    """For connections without TLS, for which httpx would otherwise load every authority."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@functools.cache
def _trusting(ca: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise invalid(
            f"cannot read certificates from {ca}: {error}",
            "Let HUTCH_CA name a PEM file with the daemon's authority.",
        ) from error
