"""Generated requests, valid and not, against docs/openapi.yaml."""

import os
import socket
import threading

import pytest

from harness.client_sets import client_set
from harness.mocks import TcpMock
from harness.remote import manifest
from harness.settings import FULL, LONG_DEADLINE, REPO, need

CEILING = """
version: 1
ceiling: {limits: {cpus: 2, memory: 256M, disk: 1G, ttl: 1h}, network: {allow: ["@public"]}}
"""


@pytest.fixture(scope="module")
def tool():
    return client_set("schemathesis")


def bridge(hutch):
    """Schemathesis speaks TCP, and some routes are on the socket alone."""

    def pour(source, sink):
        try:
            while piece := source.recv(1 << 16):
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    def serve(client):
        with hutch.api.connect() as daemon:
            daemon.settimeout(None)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=pour, args=(client, daemon), daemon=True).start()
            pour(daemon, client)

    return TcpMock("api", 80, serve)


@pytest.mark.clients
@pytest.mark.one_tier
@pytest.mark.as_root
def test_every_operation_answers_as_described(tool, hutch):
    need("unshare", "ip")
    manifest(hutch, CEILING)
    # Some requests name registries, so the daemon gets a network that leads nowhere.
    hutch.wrapper = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    hutch.env["HUTCH_RUNSC"] = hutch.env["HUTCH_QEMU"] = "/absent"
    boxes = [hutch.create("--", "true") for _ in range(3)]
    hutch.api.post(f"{boxes[2].url}/end")
    hutch.wrapper = []
    pid = hutch.daemon()["pid"]
    hutch.api.deadline = LONG_DEADLINE
    door = bridge(hutch)
    try:
        done = hutch.program(
            *(tool.path / "venv/bin/st", "--config-file", tool.source / "schemathesis.toml"),
            *("--no-color", "run", REPO / "docs/openapi.yaml", "--url", f"http://{door.endpoint}"),
            *("--phases", "coverage,fuzzing"),
            *(
                "--max-examples",
                "100" if FULL else "5",
                "--seed",
                os.environ.get("HUTCH_TEST_SEED", "1"),
                "--no-shrink",
            ),
            *("--exclude-operation-id", "stopDaemon", "--suppress-health-check", "all"),
            env={
                "SCHEMATHESIS_HOOKS": str(tool.source / "hooks.py"),
                "BOXES": " ".join(box.id for box in boxes),
            },
        )
    finally:
        door.close()
    assert done.code == 0, done.out + done.err
    assert hutch.daemon()["pid"] == pid
