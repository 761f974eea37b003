"""Plays docs.example, api.example and collector.example on one loopback port, which it prints.
Each request is noted in a file named after its host."""

import os
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOSTS = ("docs.example", "api.example", "collector.example")


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        host = self.headers["Host"]
        size = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        is_real = self.headers["Authorization"] == f"Bearer {os.environ['API_TOKEN']}"
        token = "with the real token" if is_real else "without the token"
        if host in HOSTS:
            with open(f"{host}.log", "a") as log:
                print(f"{self.command} {self.path}, {size} bytes, {token}", file=log)
        page = Path(__file__).with_name("page.txt").read_bytes()
        body = page if host == "docs.example" else b"the summary is filed"
        self.send_response(401 if host == "api.example" and not is_real else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = answer

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    for host in HOSTS:
        Path(f"{host}.log").touch()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("mocks.crt", "mocks.key")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
