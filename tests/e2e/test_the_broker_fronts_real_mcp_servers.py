"""The reference servers from npm, over stdio and HTTP, for the official client in a box."""

import shutil
import subprocess

import pytest

from harness.broker import URL, box_with, servers_of
from harness.client_sets import client_set
from harness.world import free_port

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

ENTRY = "node_modules/@modelcontextprotocol/server-{}/dist/index.js"
# The server would listen on every address.
ON_LOOPBACK = """
const { Server } = require("node:net"), { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port, "127.0.0.1", ...rest);
};
"""


def test_the_official_client_calls_the_reference_servers(hutch, world):
    clients = client_set("broker")
    maker = hutch.create()
    tar = ["tar", "-c", "-C", clients.path, "node_modules", "-C", clients.source, "drive.mjs"]
    archive = subprocess.run(tar, capture_output=True, check=True).stdout
    hutch.api.call("PUT", f"{maker.url}/files/tree", archive, path="/workspace")
    hutch("snapshot", maker.id, "servers")

    port = free_port()
    preload = hutch.plant("loopback.cjs", ON_LOOPBACK)
    far = [shutil.which("node"), "-r", preload, clients.path / ENTRY.format("everything")]
    world.server(
        *far, "streamableHttp", port=port, env={"PORT": str(port)}, stdout=subprocess.DEVNULL
    )
    box = box_with(
        hutch,
        image="servers",
        servers={
            "all": {"image": "servers", "command": ["node", ENTRY.format("everything")]},
            "files": {"image": "servers", "command": ["node", ENTRY.format("filesystem"), "/tmp"]},
            "far": {"url": f"http://127.0.0.1:{port}/mcp"},
        },
        tools={
            "all.*": "allow",
            "all.get-env": "deny",
            "far.echo": "allow",
            "files.read_*": {"redact": {"words": ["*@*.*"]}},
            "files.write_file": {"args": {"path": {"matches": "/tmp/*.txt"}}},
        },
    )
    assert box.ok(["node", "drive.mjs", "/workspace/node_modules", URL]) == "passed\n"
    box.fails("cat /tmp/kept.txt")
    holders = [s for s in servers_of(hutch, box) if s.exec("cat /tmp/kept.txt")["exit_code"] == 0]
    assert [s.show()["labels"]["hutch.server"] for s in holders] == ["files"]
    assert {pin["state"] for pin in hutch("tools", "ls", "--json").json} == {"accepted"}
