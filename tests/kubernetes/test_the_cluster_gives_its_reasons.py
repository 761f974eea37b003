"""A pod that cannot start, or that the cluster ends, fails in the cluster's own words."""

import json

import pytest

from harness.settings import SLOWDOWN, until
from testbed.boxes import assert_lost, busy, create, pod_names, pod_of
from testbed.namespace import POOL


def configure(hutch, **settings):
    hutch.manifest["kubernetes"] |= settings
    hutch.write_manifest()


def set_quota(namespace, pods):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}}
    namespace.apply(quota | {"spec": {"hard": {"pods": str(pods)}}})
    counted = ("get", "quota/few", "--output=jsonpath={.status.used.pods}")
    until("the quota is in force", lambda: namespace.kubectl(*counted))


def test_refusals_and_evictions_leave_other_boxes_alone(hutch, namespace):
    isolation = {"container": POOL, "gvisor": POOL | {"runtime_class": "absent"}}
    configure(hutch, pull_policy="Never", isolation=isolation)
    hutch.daemon()
    without_image = hutch.spawn("create", "--image", "localhost/absent:1")
    evicted, deleted, spared = create(hutch, 3)
    hutch.finish(without_image).assert_refusal("ErrImageNeverPull", "localhost/absent:1")
    hutch.refused("create", "--isolation", "gvisor", mentions='RuntimeClass "absent" not found')

    set_quota(namespace, 1)
    over_quota = hutch.spawn("create")
    commands = busy(evicted), busy(deleted)
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod_of(evicted)},
    }
    route = f"/api/v1/namespaces/{namespace.name}/pods/{pod_of(evicted)}/eviction"
    namespace.cluster.kubectl("create", "--raw", route, "-f", "-", stdin=json.dumps(eviction))
    namespace.kubectl("delete", "pod", pod_of(deleted), "--wait=false")
    assert_lost(evicted, commands[0], "evicted", "EvictionByEvictionAPI")
    assert_lost(deleted, commands[1], "deleted")
    hutch.finish(over_quota).assert_refusal("exceeded quota: few", "ResourceQuota")

    assert spared.ok("echo alive") == "alive\n"
    ours = "hutch/installation"
    until("only one pod is left", lambda: pod_names(namespace, ours) == {pod_of(spared)})


def test_a_pod_that_no_node_takes_is_given_up(hutch, namespace):
    nowhere = POOL | {"node_selector": {"hutch/pool": "absent"}}
    configure(hutch, isolation={"container": nowhere}, start_deadline="1s")

    def names_the_cause():
        """The scheduler may take longer than that to say so."""
        return "didn't match Pod's node affinity/selector" in hutch.refused("create").err

    until("the scheduler's reason is given", names_the_cause)
    until("no pod is left", lambda: not pod_names(namespace, "hutch/installation"))


@pytest.mark.full
def test_a_canary_that_nothing_reaches_proves_nothing(hutch, namespace):
    policies = namespace.cluster.get("networkpolicies", "--namespace", namespace.name)["items"]
    (opening,) = [policy for policy in policies if policy["spec"].get("egress")]
    namespace.kubectl("delete", "networkpolicy", opening["metadata"]["name"])
    hutch.refused("create", mentions="cannot tell whether NetworkPolicy is enforced")
    namespace.apply(opening | {"metadata": {"name": opening["metadata"]["name"]}})
    assert hutch.create().show()["enforced"]["network_policy"] == "canary unreachable"


@pytest.mark.full
def test_an_image_that_cannot_be_pulled_is_given_up(hutch):
    """The node asks its own loopback, where no registry listens."""
    done = hutch.refused("create", "--image", "localhost/absent:1", mentions="ErrImagePull")
    assert "connection refused" in done.err
    hutch("run", "--", "true")


@pytest.mark.full
def test_a_runtime_that_the_node_lacks_is_named(hutch, namespace):
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "absent"}
    namespace.apply(kind | {"metadata": {"name": namespace.name}})
    try:
        isolation = {"container": POOL, "microvm": POOL | {"runtime_class": namespace.name}}
        configure(hutch, isolation=isolation, start_deadline=f"{8 * SLOWDOWN:.0f}s")
        hutch.refused("create", "--isolation", "microvm", mentions='no runtime for "absent"')
    finally:
        namespace.cluster.kubectl("delete", "runtimeclass", namespace.name)


@pytest.mark.full
def test_a_quota_of_one_pod_suffices_for_one_box(hutch, namespace):
    set_quota(namespace, 1)
    for _ in range(2):
        hutch("run", "--", "true")


@pytest.mark.full
def test_a_lost_node_ends_its_boxes_alone(hutch, namespace):
    by_node = {}
    while len(by_node) < 2:
        by_node |= {box.show()["enforced"]["node"]: box for box in create(hutch, 2)}
        assert len(hutch.boxes()) < 12, "every pod goes to one node"
    lost, spared = by_node["n2"], by_node["n1"]
    process, pod = busy(lost), pod_of(lost)
    # A box works before its kubelet has said so, and until then only silence shows the loss.
    namespace.kubectl("wait", f"pod/{pod}", "--for=condition=Ready")
    with namespace.cluster.unplugged("n2"):
        assert_lost(lost, process, "node is lost", "n2")
        until("its pod is deleted", lambda: pod not in namespace.kubectl("get", "pods"))
        assert spared.ok("echo alive") == "alive\n"


@pytest.mark.full
def test_a_container_that_is_killed_for_memory_says_so(hutch):
    """Under gVisor the kernel's victim is the whole sandbox."""
    box = hutch.create("--isolation", "gvisor", "--memory", "200M")
    box.python("x = b'x' * (20 << 20)")
    process = box.start(["python3", "-c", "x = b'x' * (600 << 20)"])
    assert_lost(box, process, "OOMKilled")
