"""Pools hide a pod's start, and no crash lets a pod serve twice or loses a box."""

import threading

import pytest

from harness import host
from harness.box import Box
from harness.settings import DEADLINE, settles, until
from testbed.boxes import pod_names, pod_of


def stray(name, installation):
    """A pod that stays pending, as some hutch might have left it."""
    security = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {"name": "box", "image": "localhost/absent:1", "securityContext": confined}
    spec = {"schedulerName": "nobody", "securityContext": security, "containers": [container]}
    metadata = {"name": name, "labels": {"hutch/installation": installation}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def test_a_pool_is_used_refilled_and_forgotten_in_a_crash(meddler, hutch, namespace):
    (hutch.top / "kubeconfig").write_text(meddler.kubeconfig(token="any"))
    hutch.manifest["kubernetes"]["warm"] = {"default": 1}
    hutch.write_manifest()
    hutch.daemon()
    (warm,) = until("the pool has a pod", lambda: pod_names(namespace))
    other_shape = hutch.spawn("create", "--memory", "300M")
    cold = Box(hutch.api, hutch.finish(other_shape).out.strip())
    assert pod_of(cold) != warm
    namespace.kubectl("wait", f"pod/{warm}", "--for=condition=Ready")

    # While the API server answers nothing, only a pod that is there already can become a box.
    released = threading.Event()
    with meddler.ruling(lambda x: released.wait() and x.forward()) as seen:
        box = hutch.create()
        assert pod_of(box) == warm
        box.ok("echo used > /workspace/mark")
        (refill,) = until("the pool is refilled", lambda: [x for x in seen if x.creates_box])
        (program,) = host.named("hutch-cluster")
        status = host.status(program)
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
        assert "0" not in status["Uid"].split()
        host.kill(program)

    installation = (hutch.home / "cluster/installation").read_text()
    namespace.apply(stray("orphan", installation), stray("foreign", "0123456789abcdef"))
    until("the boxes are adopted", lambda: hutch("exec", box.id, "--", "true", code=None).code == 0)
    assert box.ok("cat /workspace/mark") == "used\n"
    cold.ok("true")

    # The request of the process that died arrives only now.
    with meddler.ruling(lambda x: x.forward()) as seen:
        released.set()
        until("its pod is deleted", lambda: [x for x in seen if refill.pod in x.target])
    fresh = hutch.create()
    assert pod_of(fresh) not in (warm, pod_of(cold), refill.pod)
    fresh.ok("test ! -e /workspace/mark")

    hutch("rm", cold.id, fresh.id)
    hutch.stop_daemon()
    left = {warm, "foreign"}
    until("the pool is gone", lambda: pod_names(namespace, "hutch/installation") == left)
    hutch.manifest["kubernetes"]["warm"] = {}
    hutch.write_manifest()
    hutch("rm", box.id)
    until("its pod is gone", lambda: pod_names(namespace, "hutch/installation") == {"foreign"})


@pytest.mark.full
def test_a_warm_pod_that_has_lost_its_policy_is_not_handed_out(hutch, namespace):
    hutch.manifest["kubernetes"]["warm"] = {"default": 2}
    hutch.write_manifest()
    hutch("run", "--", "true")
    warm = until("the pool is full", lambda: len(x := pod_names(namespace)) == 2 and x)
    namespace.kubectl("wait", "pods", *warm, "--for=condition=Ready")
    namespace.kubectl("delete", "networkpolicies", "--all")
    assert settles(lambda: not warm & pod_names(namespace), 2 * DEADLINE)
    hutch.refused("create", mentions="NetworkPolicy is not enforced")
