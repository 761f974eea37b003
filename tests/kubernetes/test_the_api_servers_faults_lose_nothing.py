"""Throttling, lost answers, expired watches, rotated tokens and restarts of the API server."""

import base64
import json
import threading

import pytest
import yaml

from harness.settings import until
from testbed.boxes import assert_lost, busy, create, pod_names, pod_of

EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}


def tier(hutch):
    hutch.daemon()
    return hutch.api.items("/v1/tiers")[0]


def admitting(*tokens):
    return lambda x: x.forward() if x.asked.token in tokens else x.refuse(401, "Unauthorized")


def test_boxes_outlast_the_faults(meddler, hutch, namespace):
    token = hutch.plant("token", "first\n")
    (hutch.top / "kubeconfig").write_text(meddler.kubeconfig(tokenFile=str(token)))
    tries = {}

    def throttle_then_lose_the_answer(x):
        earlier = tries.setdefault(x.asked.pod, []) if x.asked.creates_box else [None] * 2
        earlier.append(x.asked)
        if len(earlier) == 1:
            x.refuse(429, "Too many requests", Retry_After="1")
        else:
            x.forward(unheard=len(earlier) == 2)

    with meddler.ruling(throttle_then_lose_the_answer):
        kept, missed, removed = create(hutch, 3)
    assert pod_names(namespace) == set(tries) == {pod_of(x) for x in (kept, missed, removed)}
    assert all(asked[1].at - asked[0].at >= 1 for asked in tries.values())

    # The server is away. Boxes run and can be removed, and one pod is deleted unseen.
    process, gone = busy(missed), pod_of(removed)
    with meddler.ruling(lambda x: None) as seen:
        meddler.cut_watches()
        until("the watch is tried again", lambda: seen)
        assert kept.ok("echo alive") == "alive\n"
        removal = hutch.spawn("rm", removed.id)
        namespace.kubectl("delete", "pod", pod_of(missed), "--force", "--wait=false")
        until("the deletion is tried", lambda: any(x.verb == "delete" for x in seen))

        # It comes back with another token, without its history, and with tiny pages.
        has_listed, may_delete = threading.Event(), threading.Event()

        def forgetful(x):
            if x.asked.token != "second":
                token.with_suffix(".new").write_text("second\n")
                token.with_suffix(".new").replace(token)
                x.refuse(401, "Unauthorized")
            elif x.asked.verb == "watch" and not has_listed.is_set():
                x.answer(200, EXPIRED)
            elif x.asked.verb == "list":
                has_listed.set()
                x.asked.target = x.asked.target.replace("limit=200", "limit=1")
                x.forward()
            elif x.asked.verb != "delete" or may_delete.wait():
                x.forward()

        meddler.rule = forgetful
        assert_lost(missed, process, "deleted")
        assert any("continue=" in x.target for x in seen)
        may_delete.set()
        until("the removed box's pod is deleted", lambda: gone not in pod_names(namespace))
        assert hutch.finish(removal).code == 0
        assert kept.ok("echo alive") == "alive\n"


def test_an_exec_plugin_is_run_again_when_its_token_is_rejected(meddler, hutch):
    source = hutch.plant("token", "first")
    hutch.plant(
        "plugin",
        "#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *ExecCredential*) ;; *) exit 9 ;; esac\n"
        'token=$(cat "$SOURCE") && echo "{\\"status\\": {\\"token\\": \\"$1$token\\"}}"\n',
        0o755,
    )
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "work/plugin",
        "args": ["the-"],
        "env": [{"name": "SOURCE", "value": str(source)}],
    }
    (hutch.top / "kubeconfig").write_text(meddler.kubeconfig(exec=plugin))
    with meddler.ruling(admitting("the-first")):
        assert tier(hutch)["version"].startswith("Kubernetes v1.")
    source.write_text("second")
    with meddler.ruling(admitting("the-second")):
        assert tier(hutch)["usable"]


def test_a_kubeconfig_is_used_as_written_or_refused(hutch, namespace):
    path, pki = hutch.top / "kubeconfig", namespace.cluster.state / "pki"
    config = yaml.safe_load(path.read_text())
    server = config["clusters"][0]["cluster"]

    def tier_with(cluster=server, **user):
        config["clusters"][0]["cluster"], config["users"][0]["user"] = cluster, user
        path.write_text(json.dumps(config))
        found = tier(hutch)
        hutch.stop_daemon()
        return found

    def data(name):
        return base64.b64encode((pki / name).read_bytes()).decode()

    hutch.plant("ca.crt", (pki / "ca.crt").read_bytes())
    by_file = {"server": server["server"], "certificate-authority": "work/ca.crt"}
    pair = {"client-certificate-data": data("client.crt"), "client-key-data": data("client.key")}
    assert tier_with(by_file, **pair)["usable"]
    assert "certificate" in tier_with({"server": server["server"]}, **pair)["cause"]
    assert "insecure-skip" in tier_with(server | {"insecure-skip-tls-verify": True})["cause"]
    assert "https://" in tier_with(server | {"server": "http://127.0.0.1:1"})["cause"]
    assert "auth-provider" in tier_with(**{"auth-provider": {"name": "oidc"}})["cause"]
    assert "work/absent" in tier_with(tokenFile="work/absent")["cause"]
    powerless = tier_with(token=namespace.kubectl("create", "token", "default").strip())
    assert "cannot create resource" in powerless["cause"]
    assert "create, list, watch and delete pods" in powerless["remedy"]


@pytest.mark.full
def test_a_restart_of_the_real_server_loses_nothing(hutch, namespace):
    kept, deleted = create(hutch, 2)
    process, starting = busy(deleted), hutch.spawn("create")
    namespace.cluster.restart_api_server()
    assert hutch.finish(starting).code == 0
    assert len(pod_names(namespace)) == 3
    assert kept.ok("echo alive") == "alive\n"
    namespace.kubectl("delete", "pod", pod_of(deleted), "--wait=false")
    assert_lost(deleted, process, "deleted")
