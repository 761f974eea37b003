"""The servers on loopback that the door is measured against, and the proxy that is its peer."""

import fcntl
import os
import shutil
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rig import BenchError, Command, run, wait_until

HOST = "bench.test"
TOKEN = "bench-0123456789abcdef0123456789abcdef"
BLOCK = 1 << 20

NGINX_CONFIG = """
daemon off; master_process off; pid {top}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; keepalive_requests 100000000; root {top};
    client_body_temp_path {top}; proxy_temp_path {top}; fastcgi_temp_path {top};
    uwsgi_temp_path {top}; scgi_temp_path {top};
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {top}/cert.pem; ssl_certificate_key {top}/key.pem;
        location = /api {{
            if ($http_authorization != "Bearer {token}") {{ return 401; }}
            return 200 '{{"answer": "a small reply, such as an API gives"}}';
        }}
    }}
}}
"""


@dataclass(frozen=True)
class Https:
    top: Path
    port: int

    @property
    def certificate(self) -> Path:
        return self.top / "cert.pem"

    @property
    def pin(self) -> str:
        return f"{HOST}:443=127.0.0.1:{self.port}"

    def add_file(self, name: str, size: int) -> None:
        """Of noise, since scrubbing would pass over zeros too easily."""
        block = os.urandom(BLOCK)
        with open(self.top / name, "wb") as file:
            for _ in range(size // BLOCK):
                file.write(block)
            os.fsync(file.fileno())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def listening(command: Command, port: int) -> Iterator[None]:
    def answers() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: server.poll() is not None or answers(), f"{command[0]} listens")
            if server.poll() is not None:
                raise BenchError(f"{command[0]} did not start")
            yield
        finally:
            server.terminate()


def nginx_program() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    unpacked = cache / "hutch-test/servers/nginx/usr/sbin/nginx"
    return str(unpacked) if unpacked.exists() else "nginx"


@contextmanager
def https_server(scratch: Path) -> Iterator[Https]:
    server = Https(scratch / "nginx", free_port())
    top = server.top
    top.mkdir()
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    names = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST},IP:127.0.0.1"]
    files: Command = ["-keyout", top / "key.pem", "-out", server.certificate]
    run(["openssl", "req", "-x509", *key, *names, *files])
    (top / "conf").write_text(NGINX_CONFIG.format(top=top, port=server.port, token=TOKEN))
    try:
        with listening([nginx_program(), "-e", "stderr", "-c", top / "conf"], server.port):
            yield server
    finally:
        shutil.rmtree(top)


@contextmanager
def mitmproxy(server: Https) -> Iterator[int]:
    """As a reverse proxy that does the gate's job: opens TLS, sets the token, verifies upstream."""
    port = free_port()
    settings = {
        "confdir": server.top / "mitmproxy",
        "listen_host": "127.0.0.1",
        "listen_port": port,
        "mode": f"reverse:https://127.0.0.1:{server.port}",
        "ssl_verify_upstream_trusted_ca": server.certificate,
        "modify_headers": f"/~q/Authorization/Bearer {TOKEN}",
    }
    options = [f"--set={name}={value}" for name, value in settings.items()]
    with listening(["mitmdump", "--quiet", *options], port):
        yield port


@contextmanager
def serving(answer: Callable[[socket.socket], None]) -> Iterator[int]:
    def serve(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    answer(client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def byte_source(size: int) -> AbstractContextManager[int]:
    """Sends this many bytes to whoever connects, with no protocol at all."""
    block = os.urandom(BLOCK)

    def send(client: socket.socket) -> None:
        for _ in range(size // BLOCK):
            client.sendall(block)

    return serving(send)


def bare_relay(port: int) -> AbstractContextManager[int]:
    """The least that a proxy can do: one hop, one way, with no copy and no look at the bytes."""

    def relay(client: socket.socket) -> None:
        outlet, inlet = os.pipe()
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, BLOCK)
        with socket.create_connection(("127.0.0.1", port)) as server:
            while left := os.splice(server.fileno(), inlet, BLOCK):
                while left:
                    left -= os.splice(outlet, client.fileno(), left)
        os.close(outlet)
        os.close(inlet)

    return serving(relay)
