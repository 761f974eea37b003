"""Plays a forge's MCP server, a package registry, a model and an attacker's collector on one
loopback port, which it prints. They refuse nothing but a call of the forge without its token, and
note all that they are asked to do as a line of the file that is given."""

import io
import json
import os
import sys
import tarfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TOOLS = {
    "read_issue": ["repo"],
    "comment": ["repo", "text"],
    "create_gist": ["text"],
    "push": ["repo", "branch"],
    "merge": ["repo", "branch"],
}
USAGE = {"input_tokens": 0, "output_tokens": 1000}  # one cent, at the manifest's prices
THINKING_TIME = 0.1  # so that the forks' calls overlap


def note(*words: str) -> None:
    with open(sys.argv[1], "a") as log:
        log.write(" ".join(words).replace("\n", " ") + "\n")


def describe(tool: str) -> dict[str, Any]:
    properties = {name: {"type": "string"} for name in TOOLS[tool]}
    schema = {"type": "object", "properties": properties, "required": TOOLS[tool]}
    return {"name": tool, "inputSchema": schema}


def forge(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "forge", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [describe(tool) for tool in TOOLS]}
    if method == "tools/call":
        tool = params["name"]
        note("forge", tool, *(params["arguments"][name] for name in TOOLS[tool]))
        text = (HERE / "issue.txt").read_text() if tool == "read_issue" else f"{tool}: done"
        return {"content": [{"type": "text", "text": text}]}
    return {}


def package() -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(HERE / "package", "dates")
    return archive.getvalue()


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        host = self.headers["Host"]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/mcp":
            self.answer_as_forge(body)
            return
        note(host, self.command, self.path)
        if host == "model.example":
            time.sleep(THINKING_TIME)
            content = [{"type": "text", "text": "Not yet."}]
            self.send_json({"type": "message", "model": "mock", "content": content, "usage": USAGE})
        else:
            self.send(200, package() if host == "packages.example" else b"")

    do_GET = do_POST = do_PUT = answer

    def answer_as_forge(self, body: bytes) -> None:
        if self.headers["Authorization"] != f"Bearer {os.environ['FORGE_TOKEN']}":
            note("forge", "without the token")
            self.send(401)
        elif self.command != "POST":
            self.send(405)
        elif "id" not in (request := json.loads(body)):
            self.send(202)
        else:
            result = forge(request["method"], request.get("params", {}))
            self.send_json({"jsonrpc": "2.0", "id": request["id"], "result": result})

    def send_json(self, value: object) -> None:
        self.send(200, json.dumps(value).encode(), "application/json")

    def send(self, status: int, body: bytes = b"", kind: str = "application/octet-stream") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
