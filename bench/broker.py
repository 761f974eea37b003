"""A call of an MCP server through the broker, beside the same call on the server's own stdio."""

import json

from rig import Rig
from table import Row, Series

SERVER = """
import json, sys
tool = {"name": "echo", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}}
for message in map(json.loads, sys.stdin):
    text = json.dumps(message.get("params", {}).get("arguments"))
    result = {
        "initialize": {"protocolVersion": "2025-11-25"},
        "tools/list": {"tools": [tool]},
    }.get(message["method"], {"content": [{"type": "text", "text": text}]})
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
# It runs in the box, and takes the two ways in turn.
CLIENT = r"""
import json, socket, subprocess, sys, time
server = subprocess.Popen(["python3", "-c", sys.argv[1]], stdin=-1, stdout=-1)
door = socket.create_connection(("hutch.internal", 80))
door.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
replies = door.makefile("rb")

def direct(body):
    server.stdin.write(body + b"\n")
    server.stdin.flush()
    return server.stdout.readline()

def brokered(body):
    head = b"POST /mcp HTTP/1.1\r\nHost: hutch.internal\r\nContent-Length: %d\r\n\r\n" % len(body)
    door.sendall(head + body)
    while line := replies.readline().strip().lower():
        if line.startswith(b"content-length:"):
            size = int(line.split()[1])
    return replies.read(size)

samples = {direct: [], brokered: []}
for n in range(20 + int(sys.argv[2])):
    params = {"name": "s.echo", "arguments": {"n": n}}
    body = json.dumps({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params})
    for way, times in samples.items():
        started = time.perf_counter()
        reply = json.loads(way(body.encode()))
        times.append((time.perf_counter() - started) * 1000)
        assert json.loads(reply["result"]["content"][0]["text"]) == {"n": n}, reply
print(json.dumps([times[20:] for times in samples.values()]))
"""


def measure(rig: Rig) -> list[Row]:
    profile = {
        "servers": {"s": {"command": ["python3", "-c", SERVER]}},
        "tools": {"s.echo": {"args": {"n": {"min": 0}}}},
        "budget": {"tool_calls": 100_000},
    }
    policy = rig.scratch / "broker.yaml"
    policy.write_text(json.dumps({"profiles": {"default": profile}}))
    rounds = str(50 if rig.quick else 1000)
    with rig.home() as home:
        said = home.hutch("run", "--policy", policy, "--", "python3", "-c", CLIENT, SERVER, rounds)
        home.wait_for_no_boxes()
    direct, brokered = json.loads(said)
    plain, checked = Series("direct MCP call", direct), Series("brokered MCP call", brokered)
    return [
        Row(plain, notes="stdio, within one box"),
        Row(checked, notes="from one box to a server in another, checked, counted and recorded"),
        Row(Series("added by the broker", [checked.median - plain.median]), at_most=1),
    ]
