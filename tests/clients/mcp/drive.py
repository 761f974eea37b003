"""Every tool through the official Python client: drive.py HUTCH URL ENDPOINT TOKEN.

It prints the protocol version of each connection that passed.
"""

import base64
import os
import re
import sys

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

HUTCH, URL, ENDPOINT, TOKEN = sys.argv[1:]
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PLOT = f"""
class Plot:
    def _repr_png_(self): return {base64.b64decode(PNG)!r}
Plot()"""


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text


async def until(client, command):
    while (await client.call_tool("run", {"command": command})).is_error:
        await anyio.sleep(0.02)


async def check_tools(client):
    assert client.server_info.name == "hutch"
    assert "sandbox" in client.instructions
    assert len((await client.list_tools()).tools) == 10
    await use(client, "write", path="d/é.txt", content="one ☃\n")
    await use(client, "snapshot", name="first")
    await use(client, "edit", path="d/é.txt", old_text="one", new_text="two")
    fork = re.search(r"fork (\w{12})", await use(client, "fork"))[1]
    await use(client, "restore", snapshot="first")
    assert await use(client, "read", path="d/é.txt") == "     1\tone ☃\n"
    assert await use(client, "run", command="cat d/*", box=fork) == "two ☃\n"
    assert await use(client, "list", path="d") == "é.txt\t8 bytes\n"
    await use(client, "discard", box=fork)
    await use(client, "discard", snapshot="first")
    await use(client, "run_code", code="x = 6")
    assert await use(client, "run_code", code="x * 7") == "42"
    image = (await client.call_tool("run_code", {"code": PLOT})).content[1]
    assert (image.type, image.mime_type, image.data) == ("image", "image/png", PNG)
    assert (await client.call_tool("read", {"path": "missing"})).is_error
    try:
        await client.call_tool("allow", {})
    except MCPError as error:
        code = error.code
    assert code == -32602


async def check_progress_and_cancellation(client):
    progressed = anyio.Event()

    async def on_progress(*_):
        progressed.set()

    async def wait():
        await client.call_tool("run", {"command": "sleep 86400"}, progress_callback=on_progress)

    async with anyio.create_task_group() as group:
        group.start_soon(wait)
        await progressed.wait()
        await until(client, "pgrep -xf 'sleep 86400'")
        group.cancel_scope.cancel()
    await until(client, "! pgrep -xf 'sleep 86400'")


async def check(name, server, mode):
    async with Client(server, mode=mode) as client:
        await check_tools(client)
        await check_progress_and_cancellation(client)
        print(name, client.protocol_version)


async def main():
    stdio = StdioServerParameters(command=HUTCH, args=["mcp"], env=dict(os.environ))
    await check("stdio", stdio, "legacy")
    await check("stdio", stdio, "auto")
    await check("http", URL, "legacy")
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as http:
        await check("http", streamable_http_client(ENDPOINT, http_client=http), "auto")


anyio.run(main)
