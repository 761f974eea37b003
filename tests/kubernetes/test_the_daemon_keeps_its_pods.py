"""What the daemon itself does for boxes on a cluster: policy, crashes, and a changed manifest."""

import signal

import pytest

from harness import host
from harness.box import Box
from harness.remote import Remote, serve
from harness.settings import until


def cluster_program():
    (pid,) = host.named("hutch-cluster")
    return pid


def test_boxes_outlive_hutch_cluster_and_a_changed_manifest(hutch, namespace):
    server, url = serve(hutch, "--listen", "0")
    far = Remote(hutch, url, hutch("key", "create").out.strip())
    box = far.create()
    enforced = box.show()["enforced"]
    (pod,) = namespace.pods()
    assert (box.show()["backend"], enforced["runtime_class"]) == ("kubernetes", None)
    assert (enforced["pod"], enforced["node"]) == (pod["metadata"]["name"], pod["spec"]["nodeName"])

    waits = "echo before; until [ -e go ]; do sleep 0.1; done; echo after"
    client = hutch.spawn("exec", box.id, "-c", waits, env=far.env)
    assert client.stdout.readline() == b"before\n"
    daemon, first = hutch.api.get("/v1/daemon")["pid"], cluster_program()
    host.kill(first)
    until("there is another", lambda: host.named("hutch-cluster") - {first})
    box.write("/workspace/go", b"")
    assert hutch.finish(client).out == "after\n"
    assert hutch.api.get("/v1/daemon")["pid"] == daemon
    hutch("snapshot", box.id, "saved")
    hutch.refused("pause", "--to-disk", box.id, mentions="--to-disk")
    hutch.refused("snapshots", "export", "saved", "x.tar", mentions="cannot be exported")
    server.send_signal(signal.SIGTERM)
    hutch.finish(server)

    box, whole = Box(hutch.api, box.id), hutch.manifest
    hutch.manifest = {"version": 1}
    hutch.write_manifest()
    hutch.refused("exec", box.id, "--", "true", mentions="`kubernetes` section")
    hutch.refused("create", "--image", "saved", mentions="Kubernetes")
    assert "has not been reached" in box.show()["warnings"][-1]

    hutch.manifest = whole | {"kubernetes": whole["kubernetes"] | {"namespace": "elsewhere"}}
    hutch.write_manifest()
    hutch.refused("create", mentions="`kubernetes.namespace` has changed")
    until("it is adopted", lambda: hutch("exec", box.id, "--", "ls", code=None).out == "go\n")

    hutch.manifest = whole | {"backend": "local"}
    hutch.write_manifest()
    hutch.stop_daemon()
    assert hutch("exec", box.id, "--", "ls").out == "go\n"
    hutch("rm", box.id)
    assert namespace.pods() == []


@pytest.mark.full
def test_strongest_is_what_the_manifest_maps_and_doctor_says_so(hutch):
    box = hutch.create("--isolation", "strongest").show()
    assert (box["isolation"], box["enforced"]["runtime_class"]) == ("gvisor", "gvisor")
    checks = {check["name"]: check for check in hutch("doctor", "--json").json["checks"]}
    statuses = [checks[name]["status"] for name in ("box", "container", "gvisor", "microvm")]
    assert statuses == ["ok", "ok", "ok", "warn"]
    assert "canary" in checks["network policy"]["detail"]
    assert "user namespaces" not in checks


@pytest.mark.full
def test_a_pod_that_goes_takes_its_out_along_and_says_so(hutch, namespace):
    box = hutch.detach("--out", "out", "-c", "touch /out/f; sleep 1000")
    namespace.kubectl("delete", "pod", box.show()["enforced"]["pod"], "--wait=false")
    until("it has ended", lambda: box.show()["state"] == "ended")
    ended = box.show()
    assert (ended["reason"], ended["out"]) == ("infrastructure", "lost")
    assert "pod" in ended["detail"]


@pytest.mark.full
def test_root_opens_a_private_kubeconfig_for_a_program_that_is_not_root(hutch):
    (hutch.top / "kubeconfig").chmod(0o600)
    assert hutch("run", "--", "echo", "yes").out == "yes\n"
    pids = cluster_program(), hutch.api.get("/v1/daemon")["pid"]
    owners = {host.read(f"/proc/{pid}/status").split("Uid:")[1].split()[0] for pid in pids}
    assert len(owners - {"0"}) == 2
