"""On an island, where the hosts that the README names are mocks."""

import pytest

from harness import island as islands
from harness import oci, projects, readme, registries
from harness.settings import SYSTEM_PATH, need

pytestmark = [pytest.mark.as_root, pytest.mark.one_tier, pytest.mark.unsanitized]

# Those that test_hutch_installs_anywhere.py and `make test` itself stand for.
BUILDING = ("make ", "sudo make ", "pip install ")
# These need a model, a large image or a browser, and have tests of their own. Here they are parsed.
ONLY_PARSED = ("hutch agent ", "hutch create --profile ", "hutch dashboard")
# A part of a command, and what it must print.
PRINTS = {
    "6 * 7": "42\n",
    "@pip": "Successfully installed requests",
    "--secret": "Hello, owner of the token",
    "--image": "ID=mock",
    "--isolation gvisor": "contained",
    "make test": "tested",
    "hutch diff": "+made in the box",
    "hutch events": "box.forked",
    "--budget": "the agent ran",
}


@pytest.fixture
def reader(hutch, world, busybox_image):
    """Has the files, the variable and the hosts that the examples take for granted."""
    need("runsc", "make")
    hutch.env |= {"PATH": f"{hutch.programs}:{SYSTEM_PATH}", "API_TOKEN": "the-real-token"}
    makefile = "test:\n\t@echo made in the box >log; echo tested\n"
    project = projects.make_repository(hutch, "project", {"Makefile": makefile})
    hutch.plant("project/sales.csv", "b\na\n")
    hutch.plant("project/untrusted", "#!/bin/sh\necho contained\n", 0o755)
    hutch.plant("project/tools.yaml", "version: 1\nprofiles: {triager: {tools: {}}}\n")
    hutch.plant("project/agent.py", "print('the agent ran')\n")
    tls = world.authority.context("api.example.com")

    def greet(client):
        with tls.wrap_socket(client, server_side=True) as secured, secured.makefile("rb") as lines:
            head = list(iter(lambda: lines.readline().strip(), b""))
            known = b"Authorization: Bearer the-real-token" in head
            body = b"Hello, owner of the token" if known else b"Who are you?"
            secured.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    with islands.strand(hutch) as island:
        island.dns.names["api.example.com"] = [islands.PUBLIC]
        island.serve(island.far, 443, greet)
        index = island.near.make(lambda: registries.Mirror(world, "127.0.0.1", tls=False))
        index.add("", registries.python_index("requests"))
        hutch.env["PIP_INDEX_URL"] = f"{index.url}/simple"
        image = busybox_image.plus([oci.file("etc/os-release", "ID=mock\n")])
        hutch("image", "import", image.archive(hutch.top / "image.tar"), "debian:12")
        yield project


def test_each_command_works_in_its_turn(hutch, reader):
    checked = set()
    for command in readme.commands():
        if command.startswith(BUILDING):
            continue
        if command.startswith(ONLY_PARSED):
            command = command.partition("#")[0] + " --help"  # noqa: PLW2901
        done = hutch.program(*hutch.wrapper, "bash", "-ec", f"cd project\n{command}")
        assert done.code == 0, f"{command}\n{done.out}{done.err}"
        for part in (part for part in PRINTS if part in command):
            assert PRINTS[part] in done.out, command
            checked.add(part)
    assert checked == PRINTS.keys()
    assert (reader / "results/sorted.csv").read_text() == "a\nb\n"
    assert (reader / "log").read_text() == "made in the box\n"
    hutch.refused("run", "--workflow", "triage", "--", "true", mentions="stop")
