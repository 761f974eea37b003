"""The README, and the pages on boxes, projects and the record."""

# ruff: noqa: F811

import re

import pytest

from harness import oci, registries
from harness.pages import blocks
from harness.pages.reader import MARKS, reader, reads  # noqa: F401
from harness.settings import need, until

pytestmark = MARKS

UNTRUSTED = "#!/bin/sh\necho it ran\n"
CHANGE = "echo new >a.md; mkdir src; echo new >src/b; git add .; git commit -qm New"


def last_tier(hutch):
    return re.findall(r"isolation=(\w+)", hutch("events", "--type", "box.created").out)[-1]


@reads("README.md", "6 * 7")
def test_the_readmes_tour(reader, hutch, busybox_image):
    need("runsc", "make")
    hutch.env["API_TOKEN"] = "the-real-token"
    reader.plant("sales.csv", "b\na\n")
    reader.plant("untrusted", UNTRUSTED)
    reader.plant("Makefile", "test:\n\t@echo made in the box >log; echo tested\n")
    reader.internet.publish("pip", registries.python_index("requests"))
    reader.internet.publish_image("12", busybox_image.plus([oci.file("etc/os-release", "ID=mock")]))

    assert reader.run("6 * 7") == "42\n"
    reader.run("--in sales.csv")
    assert (reader.project / "results/sorted.csv").read_text() == "a\nb\n"
    reader.run("@pip", "Successfully installed requests")
    reader.run("--secret", "Hello from api.example.com")
    (request,) = reader.internet.sent_to("api.example.com")
    assert request.headers["Authorization"] == "Bearer the-real-token"
    reader.run("--image", "ID=mock")
    reader.run("gvisor", "it ran")
    assert last_tier(hutch) == "gvisor"
    reader.run("create")
    reader.run("exec", "tested")
    assert len(reader.run("fork").split()) == 3
    reader.run("shell", "made in the box", stdin="cat log\n")
    assert not (reader.project / "log").exists()
    reader.run("apply", "+made in the box")
    assert (reader.project / "log").exists()
    reader.run("events", "box.forked")
    reader.run("rm")
    hutch.refused("inspect", "work")


@reads("README.md", "--workflow triage")
def test_the_readmes_governed_run(reader, hutch):
    reader.plant("tools.yaml", "version: 1\nprofiles: {triager: {tools: {}}}\n")
    reader.plant("agent.py", "print('the agent ran')\n")
    reader.run("--budget", "the agent ran")
    reader.run("approvals")
    reader.run("stop")
    hutch.refused("run", "--workflow", "triage", "--", "true", mentions="stop")
    reader.run("cost", "triage")


@reads("cli.md", "hutch wait")
def test_background_commands(reader):
    reader.run("run -d")
    assert reader.run("logs") == reader.run("wait") == "done\n"
    assert (reader.project / "results/when").read_text()


@reads("isolation.md", "hutch doctor")
@pytest.mark.full
def test_isolation(reader, hutch):
    need("runsc")
    reader.plant("untrusted", UNTRUSTED)
    has_kvm = re.search(r"^ok +microvm  ", reader.run("doctor", "gvisor"), re.M)
    if has_kvm:
        hutch.isolation("microvm")  # which supplies the kernel
    reader.run("gvisor", "it ran")
    assert last_tier(hutch) == "gvisor"
    reader.run("strongest", "it ran")
    assert last_tier(hutch) == ("microvm" if has_kvm else "gvisor")


@reads("selftest.md", "$ hutch selftest")
@pytest.mark.full
def test_the_drill(reader):
    sample = blocks.find("selftest.md", "$ hutch selftest").text.splitlines()
    shown = [line.split() for line in reader.run("selftest", " 0 failed").splitlines()]
    assert [line for line in sample[1:-1] if line != "…" and line.split() not in shown] == []


@reads("projects.md", "Fix a typo")
def test_projects(reader):
    reader.plant(".env", "KEY=private\n")
    said = reader.shell(reader.take("--project")).notes
    box = re.search(r"box (\w+) changed", said[-1])[1]
    sample = blocks.find("projects.md", "Fix a typo").text.replace("3f9c01d2ab47", box)
    assert said == sample.splitlines()[1:]


@reads("review.md", "--stat")
def test_review(reader, hutch):
    hutch("create", "--name", "work", "--project", ".")
    hutch("exec", "work", "-c", f"echo the plan >README.md; {CHANGE}")
    reader.run("diff", "work")
    reader.run("--stat", "src/b")
    reader.run("diff work", "+the plan")
    reader.run("src/ a.md")
    assert reader.shell("cat a.md src/b README.md").out == "new\nnew\nteh plan\n"
    reader.run("apply work")
    assert reader.shell("cat README.md; git log -1 --format=%s hutch/work").out == "the plan\nNew\n"


@reads("toolchains.md", "--toolchain auto")
@pytest.mark.full
def test_toolchains(reader, hutch):
    need("cargo", "node")
    reader.plant("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n')
    reader.plant("src/lib.rs", "#[test]\nfn works() {}\n")
    node = hutch.plant(".nvm/versions/node/v99.0.0/bin/node", "#!/bin/sh\necho v99.0.0\n", 0o755)
    hutch.plant("opt/zig/zig", "#!/bin/sh\n", 0o755)
    hutch.env["PATH"] = f"{node.parent}:{hutch.env['PATH']}"
    reader.run("cargo test", "1 passed")
    assert reader.run("~/.nvm") == "v99.0.0\n"


@reads("snapshots.md", "rollback")
@pytest.mark.full
def test_snapshots(reader, hutch):
    reader.internet.publish("pip", registries.python_index("greet"))
    reader.plant("requirements.txt", "greet\n")
    reader.plant(
        "test_app.py", "import greet, unittest\nclass T(unittest.TestCase):\n def test(_): 0"
    )
    reader.run("create")
    reader.run("pip install", "Successfully installed greet")
    reader.run("snapshot")
    assert len(reader.run("fork").split()) == 3
    hutch("exec", "work", "--", "rm", "test_app.py")
    reader.run("rollback")
    hutch("exec", "work", "--", "test", "-e", "test_app.py")
    reader.run("--image prepared", "Ran 1 test")


@reads("snapshots.md", "--files-only", "snapshots export")
@pytest.mark.full
def test_snapshots_with_memory(reader, hutch):
    need("runsc")

    def has_server(box):
        return "server.py" in hutch("ps", box.strip()).out

    reader.plant("server.py", "import signal\nsignal.pause()\n")
    reader.run("create")
    assert reader.run("server.py") == "1\n"
    assert [has_server(box) for box in reader.run("-n 5").split()] == [True] * 5
    clean = reader.run("--files-only").strip()
    assert not has_server(clean)
    hutch("exec", clean, "--", "test", "-e", "server.py")
    hutch("snapshot", "work", "warm")
    reader.run("export")
    hutch("snapshots", "rm", "warm")
    reader.run("import")
    assert has_server(reader.run("--image warm"))


@reads("stopping.md", "hutch unstop")
def test_stopping(reader, hutch):
    def states():
        return [box.show()["state"] for box in boxes]

    scopes = ("--name", "work"), ("--session", "run-42"), ("--workflow", "nightly")
    boxes = [hutch.create(*scope) for scope in scopes]
    for selector in "stop work", "--session", "--freeze", "--tool":
        reader.run(selector)
    assert states() == ["ended", "ended", "paused"]
    reader.run("stops", "odd traffic")
    reader.run("unstop")
    assert states() == ["ended", "ended", "running"]


@reads("stopping.md", "evidence")
def test_frozen_boxes(reader, hutch):
    hutch("create", "--name", "work", "--project", ".")
    hutch("exec", "work", "-c", "echo odd >clue")
    hutch("stop", "work", "--freeze")
    reader.run("cp")
    assert (reader.project / "evidence/clue").read_text() == "odd\n"
    reader.run("diff", "+odd")
    reader.run("snapshot", "evidence")
    reader.run("events", "snapshot=evidence")


@reads("drive.md", "drive put")
def test_the_drive(reader):
    reader.plant("sales.csv", "a,b\n")
    reader.run("put", "data/sales.csv: version 1")
    reader.run("ls", "sales.csv")
    assert reader.run("get") == "a,b\n"
    reader.run("log")
    assert reader.run("--version 1") == "a,b\n"
    reader.run("rm")
    assert "sales.csv" not in reader.shell("hutch drive ls").out
    assert reader.shell("hutch drive get data/sales.csv --version 1").out == "a,b\n"


@reads("memory.md", "memory add")
def test_memory(reader, hutch):
    reader.fill["ID"] = reader.run("add").strip()
    reader.run("ls", "Tuesdays")
    reader.run("search", "Tuesdays")
    reader.run("show", "Tuesdays")
    reader.run("memory rm")
    assert hutch("memory", "ls", "--json").json == []
    reader.run("purge")


@reads("cost.md", "hutch outcome")
def test_cost(reader):
    reader.run("create")
    reader.run("outcome")
    reader.run("cost", "triage")


@reads("timeline.md", "hutch replay work", "--head")
def test_the_timeline(reader, hutch):
    need("jq")
    hutch("create", "--name", "work")
    hutch("exec", "work", "--", "echo", "again")
    reader.run("events work", "box.created")
    assert reader.run("--type") == ""
    reader.run("verify")
    reader.run("replay", "different: 0")
    reader.fill["1204:9f2c…"] = reader.run("jq").strip()
    reader.run("--head")


@reads("telemetry.md", "curl")
def test_metrics(reader, hutch):
    hutch.daemon()
    reader.run("curl", "# TYPE hutch_")


@reads("dashboard.md", "--no-open")
def test_the_dashboard(reader, hutch):
    opened = hutch.work / "opened"
    hutch.plant("bin/xdg-open", f'#!/bin/sh\necho "$1" >>{opened}\n', 0o755)
    hutch.env["DISPLAY"] = ":0"
    reader.run("dashboard", "http://")
    until("a link is opened", lambda: opened.exists() and "http://" in opened.read_text())
    reader.run("--no-open", "http://")
    assert len(opened.read_text().split()) == 1


@reads("images.md", "image import")
def test_images(reader, hutch, busybox_image):
    reader.internet.publish_image("12", busybox_image.plus([oci.file("etc/os-release", "ID=mock")]))
    reader.plant("rootfs.tar.gz", busybox_image.layers[0].blob)
    reader.run("--image", "ID=mock")
    reader.run("import")
    assert {"debian:12", "tools:latest"} <= set(reader.run("ls").split())
