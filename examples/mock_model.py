#!/usr/bin/env python3
"""A scripted stand-in for the model APIs, on loopback: Anthropic Messages and OpenAI Responses.

    mock_model.py SCRIPT.json --key KEY [--log FILE] [--port N] [--cert FILE --cert-key FILE]

It prints its address, such as http://127.0.0.1:40123, and serves until it is ended. Give that to a
client as ANTHROPIC_BASE_URL, or with /v1 as OPENAI_BASE_URL. With --cert it speaks TLS. A request
without KEY, in x-api-key or as a bearer token, gets 401. --log appends a line of JSON for each
request: method, path, headers, body and status.

The script maps a phrase of the user's prompt to the model's turns:

    {"first 50 primes": [
        {"text": "I will run it.", "calls": [{"name": "Bash", "input": {"command": "./primes"}}]},
        {"expect": "229", "text": "It printed: {result}"}]}

The latest user message that holds a phrase chooses the list, and the number of the model's turns
since that message chooses the turn. So the mock keeps no state, and retries and resumed sessions
work. A turn may have:

    text     what the model says; {result} stands for the results of the previous turn's calls
    calls    the tools that it calls; an `input` that is a string is for a free-form OpenAI tool
    expect   text that those results must hold, or the reply is an error, 400

A request with no phrase gets the reply "OK". So does one that offers no tools to a list that calls
some, which is how agents ask for a title or a summary.
"""

import argparse
import contextlib
import json
import ssl
import sys
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
LARGEST_REQUEST = 64 << 20
USAGE = {"input_tokens": 10, "output_tokens": 10}


class RefusedError(Exception):
    def __init__(self, status: int, kind: str, message: str) -> None:
        super().__init__(message)
        self.status, self.kind = status, kind


@dataclass
class Turn:
    text: str = ""
    calls: list[Json] = field(default_factory=list)
    expect: str = ""


Script = dict[str, list[Turn]]
History = list[tuple[str, str]]  # who spoke (user, model or tool), and the text


def next_turn(script: Script, history: History, has_tools: bool) -> Turn:
    for start, (speaker, said) in reversed(list(enumerate(history))):
        phrases = [phrase for phrase in script if speaker == "user" and phrase in said]
        if phrases:
            turns = script[max(phrases, key=said.rfind)]
            if not has_tools and any(turn.calls for turn in turns):
                break
            return play(turns, history[start:])
    return Turn("OK")


def play(turns: list[Turn], history: History) -> Turn:
    played, results, previous = 0, list[str](), "user"
    for speaker, said in history:
        if speaker == "model" and previous != "model":
            played, results = played + 1, []
        if speaker == "tool":
            results.append(said)
        previous = speaker
    if played >= len(turns):
        raise RefusedError(400, "invalid_request_error", f"the script has only {len(turns)} turns")
    turn, result = turns[played], "\n".join(results)
    if turn.expect not in result:
        raise RefusedError(400, "invalid_request_error", f"expected {turn.expect!r} in {result!r}")
    return Turn(turn.text.replace("{result}", result), turn.calls)


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or [] if "text" in part)


def offers_tools(request: Json) -> bool:
    """Codex lists them in an item of its input."""
    items = [item for item in request.get("input", []) if isinstance(item, dict)]
    return any(holder.get("tools") for holder in [request, *items])


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def pieces(text: str) -> list[str]:
    return [text[at : at + 24] for at in range(0, len(text), 24)]


class Messages:
    """Anthropic's API."""

    @staticmethod
    def history(request: Json) -> History:
        history: History = []
        for message in request["messages"]:
            content = message["content"]
            for block in [] if isinstance(content, str) else content:
                if block["type"] == "tool_result":
                    history.append(("tool", text_of(block.get("content"))))
            role = message["role"]
            history.append(("model" if role == "assistant" else role, text_of(content)))
        return history

    @staticmethod
    def reply(request: Json, turn: Turn) -> Json:
        said = [{"type": "text", "text": turn.text}] if turn.text else []
        calls = [{"type": "tool_use", "id": new_id("toolu"), **call} for call in turn.calls]
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": said + calls,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": USAGE,
        }

    @staticmethod
    def events(reply: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}
        for index, block in enumerate(reply["content"]):
            if block["type"] == "text":
                kind, member, whole = "text_delta", "text", block["text"]
                start = block | {"text": ""}
            else:
                kind, member, whole = "input_json_delta", "partial_json", json.dumps(block["input"])
                start = block | {"input": {}}
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for piece in pieces(whole):
                delta = {"type": kind, member: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        end = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": end, "usage": USAGE}
        yield {"type": "message_stop"}


class Responses:
    """OpenAI's API, for clients that send the whole conversation each time."""

    @staticmethod
    def history(request: Json) -> History:
        if isinstance(request["input"], str):
            return [("user", request["input"])]
        history: History = []
        for item in request["input"]:
            kind, role = item.get("type", "message"), item.get("role", "")
            if kind.endswith("_call_output"):
                history.append(("tool", text_of(item["output"])))
            elif kind.endswith("_call") or role == "assistant":
                history.append(("model", ""))
            elif kind == "message":
                history.append((role, text_of(item["content"])))
        return history

    @staticmethod
    def reply(request: Json, turn: Turn) -> Json:
        output: list[Json] = []
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            output.append({"type": "message", "role": "assistant", "content": content})
        for call in turn.calls:
            item = {**call, "type": "custom_tool_call", "call_id": new_id("call")}
            if not isinstance(call["input"], str):
                item |= {"type": "function_call", "arguments": json.dumps(item.pop("input"))}
            output.append(item)
        return {
            "id": new_id("resp"),
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": request["model"],
            "output": [{"id": new_id("item"), "status": "completed", **item} for item in output],
            "usage": USAGE | {"total_tokens": sum(USAGE.values())},
        }

    @staticmethod
    def events(reply: Json) -> Iterator[Json]:
        begun = reply | {"status": "in_progress", "output": []}
        yield {"type": "response.created", "response": begun}
        for index, item in enumerate(reply["output"]):
            start = item | {"content": []} if "content" in item else item
            yield {"type": "response.output_item.added", "output_index": index, "item": start}
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            for part in item.get("content", []):
                yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
                for piece in pieces(part["text"]):
                    yield {"type": "response.output_text.delta", **place, "delta": piece}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": reply}


APIS: dict[str, type[Messages] | type[Responses]] = {"messages": Messages, "responses": Responses}


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, script: Script, key: str, log: Path | None) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.key, self.log = script, key, log
        self.log_lock = threading.Lock()

    def record(self, entry: Json) -> None:
        if self.log:
            with self.log_lock, self.log.open("a") as log:
                print(json.dumps(entry), file=log)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # clients may hang up when they like
            super().handle()

    def do_POST(self) -> None:
        request: Json = {}
        try:
            request = self.read_request()
            status, (kind, parts) = 200, self.answer(request)
        except RefusedError as refused:
            error = {"type": "error", "error": {"type": refused.kind, "message": str(refused)}}
            status, kind, parts = refused.status, "application/json", [json.dumps(error)]
        headers = {name.lower(): value for name, value in self.headers.items()}
        line = {"method": self.command, "path": self.path, "status": status}
        self.server.record(line | {"headers": headers, "body": request})
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(sum(map(len, parts))))  # the JSON is ASCII
        self.end_headers()
        for part in parts if self.command != "HEAD" else []:
            self.wfile.write(part.encode())

    def do_GET(self) -> None:
        self.do_POST()

    def do_HEAD(self) -> None:
        self.do_POST()

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(min(int(self.headers["Content-Length"] or 0), LARGEST_REQUEST))
        body = b""
        while len(body) < LARGEST_REQUEST and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def read_request(self) -> Json:
        try:
            return dict(json.loads(self.read_body() or b"{}"))
        except (TypeError, ValueError) as error:
            self.close_connection = True
            raise RefusedError(
                400, "invalid_request_error", f"not a JSON object: {error}"
            ) from error

    def answer(self, request: Json) -> tuple[str, list[str]]:
        key = self.server.key
        if self.headers["X-Api-Key"] != key and self.headers["Authorization"] != f"Bearer {key}":
            raise RefusedError(401, "authentication_error", "the mock expects another key")
        api = APIS.get(self.path.partition("?")[0].rpartition("/")[2])
        if self.headers["Upgrade"]:
            raise RefusedError(426, "invalid_request_error", "the mock has no WebSockets")
        if not api or self.command != "POST":
            raise RefusedError(404, "not_found_error", f"the mock does not serve {self.path}")
        try:
            has_tools = offers_tools(request)
            reply = api.reply(
                request, next_turn(self.server.script, api.history(request), has_tools)
            )
        except (AttributeError, KeyError, TypeError) as error:
            raise RefusedError(400, "invalid_request_error", f"malformed: {error!r}") from error
        if not request.get("stream"):
            return "application/json", [json.dumps(reply)]
        events = api.events(reply)
        return "text/event-stream", [
            f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events
        ]

    def log_message(self, *_: object) -> None:
        pass


def read_script(path: Path) -> Script:
    try:
        lists = json.loads(path.read_bytes())
        return {phrase: [Turn(**turn) for turn in turns] for phrase, turns in lists.items()}
    except (AttributeError, OSError, TypeError, ValueError) as error:
        sys.exit(f"{path} is not a script: {error}. See --help for the format.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("script", type=Path)
    parser.add_argument("--key", required=True, help="the API key to expect")
    parser.add_argument("--log", type=Path, help="where to record the requests")
    parser.add_argument("--port", type=int, default=0, help="by default, a free one")
    parser.add_argument("--cert", help="a PEM certificate, to serve TLS")
    parser.add_argument("--cert-key", help="its private key, unless that is in the same file")
    options = parser.parse_args()
    server = Server(options.port, read_script(options.script), options.key, options.log)
    if options.cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.cert, options.cert_key)
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    print(f"{'https' if options.cert else 'http'}://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
