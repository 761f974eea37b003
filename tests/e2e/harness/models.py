"""A provider of models that charges round sums, and what tests of budgets share."""

import gzip
import json
import threading
from collections.abc import Iterator
from typing import Any

from .box import Box
from .install import Hutch
from .mocks import Request
from .remote import manifest
from .settings import DEADLINE

# With USAGE, a call to `penny` costs a cent. Input is free, so that a reservation is a round sum
# too: a cent for every 100 of max_tokens.
PRICES = """
prices:
  models:
    penny: {input: 0, output: 100}
    dear: {input: 1000, output: 2000, cache_read: 100, cache_write: 1250, cache_write_long: 2000,
           max_input: 100000, max_output: 500}
  hosts:
    llm.test: {models_at: /v1}
    search.test: {per_request: 0.004}
"""
INPUT, OUTPUT, READ, WRITE = 7, 100, 20, 8


def price(hutch: Hutch, more: str = "") -> None:
    manifest(hutch, PRICES + more)


def events(*items: Any) -> Iterator[bytes]:
    for item in items:
        name = f"event: {item['type']}\n" if isinstance(item, dict) and "type" in item else ""
        yield f"{name}data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()


def messages(asked: Any) -> tuple[Any, list[Any]]:
    usage = {
        "input_tokens": INPUT,
        "cache_read_input_tokens": READ,
        "cache_creation_input_tokens": WRITE,
        "output_tokens": OUTPUT,
    }
    block = {"type": "text", "text": 'Said: "usage": {"output_tokens": 0}'}
    whole = {"id": "m", "type": "message", "role": "assistant", "model": asked["model"]}
    start = whole | {"content": [], "usage": usage | {"output_tokens": 1}}
    return whole | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def chat(asked: Any) -> tuple[Any, list[Any]]:
    usage = {
        "prompt_tokens": INPUT + READ + WRITE,
        "completion_tokens": OUTPUT,
        "prompt_tokens_details": {"cached_tokens": READ, "cache_write_tokens": WRITE},
    }
    whole, said = {"id": "c", "model": asked["model"]}, {"role": "assistant", "content": "Said"}
    chunks = [whole | {"choices": [{"index": 0, "delta": said}], "usage": None}]
    if (asked.get("stream_options") or {}).get("include_usage"):
        chunks.append(whole | {"choices": [], "usage": usage})
    return whole | {"choices": [{"index": 0, "message": said}], "usage": usage}, [*chunks, "[DONE]"]


def responses(asked: Any) -> tuple[Any, list[Any]]:
    usage = {
        "input_tokens": INPUT + READ + WRITE,
        "output_tokens": OUTPUT,
        "input_tokens_details": {"cached_tokens": READ, "cache_write_tokens": WRITE},
    }
    whole = {"id": "r", "model": asked["model"], "output": [], "metadata": asked.get("metadata")}
    return whole | {"usage": usage}, [
        {"type": "response.created", "response": whole | {"usage": None}},
        {"type": "response.completed", "response": whole | {"usage": usage}},
    ]


def reply_to(target: str, body: bytes) -> tuple[str, list[bytes]]:
    asked = json.loads(body)
    api = {"messages": messages, "completions": chat, "responses": responses}
    whole, stream = api[target.partition("?")[0].rpartition("/")[2]](asked)
    if asked.get("stream"):
        return "text/event-stream", list(events(*stream))
    return "application/json", [json.dumps(whole).encode()]


def answer(request: Request) -> None:
    """Compressed, if the client can take that."""
    if request.method == "GET" or request.target.endswith("/count_tokens"):
        request.reply("{}")
        return
    kind, parts = reply_to(request.target, request.body)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        headers = {"Content-Type": kind, "Content-Encoding": "gzip"}
        request.reply(gzip.compress(b"".join(parts)), headers=headers)
    else:
        request.reply(iter(parts), headers={"Content-Type": kind})


class Stalling:
    """An answer that sends the first event of a stream, and the rest once it is released."""

    def __init__(self) -> None:
        self.released = threading.Event()

    def __call__(self, request: Request) -> None:
        kind, parts = reply_to(request.target, request.body)

        def slowly() -> Iterator[bytes]:
            yield parts[0]
            self.released.wait(DEADLINE)
            yield from parts[1:]

        request.reply(slowly(), headers={"Content-Type": kind})


def asking(**members: Any) -> str:
    said = [{"role": "user", "content": "Hello"}]
    return json.dumps({"model": "penny", "max_tokens": 100, "messages": said} | members)


def curl(url: str, body: str, *options: str) -> list[str]:
    """Prints the reply, and its status on a last line."""
    return ["curl", "-sSN", "-w", r"\n%{http_code}", "--data-binary", body, *options, url]


def status_of(result: Any) -> int:
    return int(result["stdout"].rpartition("\n")[2])


def budget(box: Box) -> Any:
    return box.api.get("/v1/budget", box=box.id)


def spent(box: Box) -> float:
    return float(budget(box)["usd"]["used"])


def calls(box: Box) -> list[Any]:
    return [event["data"] for event in box.events("model.called")]
