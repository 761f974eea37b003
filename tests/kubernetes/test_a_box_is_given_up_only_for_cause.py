"""A pod that is not what the manifest says is refused, and one that is sound is not lost."""

import pytest

from harness import host
from harness.settings import until
from testbed.boxes import pod_names, pod_of
from testbed.namespace import POOL


def test_a_class_that_is_not_gvisor_gives_no_gvisor_box(hutch, namespace):
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    namespace.apply(kind | {"metadata": {"name": namespace.name}})
    try:
        plain = POOL | {"runtime_class": namespace.name}
        hutch.manifest["kubernetes"]["isolation"] = {"container": plain, "gvisor": plain}
        hutch.write_manifest()
        hutch.daemon()
        posing = hutch.spawn("create", "--isolation", "gvisor")
        box = hutch.create()
        hutch.finish(posing).assert_refusal("did not run the pod under gVisor")
        assert box.show()["enforced"]["runtime_class"] == namespace.name
        hutch.refused("renew", box.id, "--ttl", "31d", mentions="30 days")
        hutch("renew", box.id, "--ttl", "29d")
    finally:
        namespace.cluster.kubectl("delete", "runtimeclass", namespace.name)


@pytest.mark.full
def test_a_busy_daemon_may_hear_of_both_pods_of_a_rollback_at_once(hutch, namespace):
    box = hutch.create()
    box.write("/workspace/f", b"kept")
    hutch("snapshot", box.id, "before")
    daemon, first = hutch.api.get("/v1/daemon")["pid"], pod_of(box)
    rollback = hutch.spawn("rollback", box.id, "before")
    until("there is a new pod", lambda: pod_names(namespace) - {first})
    with host.stopped(daemon):
        until("the old pod is deleted", lambda: first not in pod_names(namespace))
    assert hutch.finish(rollback).code == 0
    assert box.ok("cat f") == "kept"
    assert pod_names(namespace) == {pod_of(box)}


@pytest.mark.full
def test_another_cluster_cannot_say_that_a_pod_is_gone(meddler, hutch):
    """As after `kubectl config use-context`."""
    box, kubeconfig = hutch.create(), hutch.top / "kubeconfig"
    own = kubeconfig.read_text()
    hutch.stop_daemon()
    kubeconfig.write_text(meddler.kubeconfig(token="any"))
    empty = {"items": [], "metadata": {"resourceVersion": "1"}}
    with meddler.ruling(lambda x: x.asked.verb == "list" and x.answer(200, empty)) as seen:
        hutch.refused("exec", box.id, "--", "true", mentions="has not been reached")
        assert any(asked.verb == "watch" for asked in seen)
        hutch.stop_daemon()
    kubeconfig.write_text(own)
    hutch("exec", box.id, "--", "true")
