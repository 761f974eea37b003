"""The daemon's side of the Kubernetes back end, as far as it goes without a cluster."""

import base64
import json
import re
import socket

import pytest

from harness.remote import manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]


def choose(hutch, backend="kubernetes", more=None, **section):
    """The kubeconfig does not exist, so a box that passes every check is refused for that."""
    usual = {"namespace": "boxes", "runtime_image": "hutch.test/hutch", "image": "hutch.test/box"}
    usual["kubeconfig"] = str(hutch.top / "absent")
    whole = {"version": 1, "backend": backend, "kubernetes": usual | section} | (more or {})
    manifest(hutch, json.dumps(whole))


def assert_reaches_the_cluster(hutch, *options, **spawning):
    hutch("create", *options, code=125, **spawning).assert_refusal("kubeconfig")


def test_the_section_is_read_strictly(hutch):
    exists = {"key": "pool", "operator": "Exists"}
    for section, mention in (
        ({"namespaec": "a"}, "namespace"),
        ({"namespace": "Boxes"}, "lowercase"),
        ({"image": "UPPER/Case"}, "UPPER"),
        ({"kubeconfig": "relative"}, "absolute"),
        ({"pull_policy": "always"}, "Always"),
        ({"isolation": {"gvisor": {}}}, "runtime_class"),
        ({"isolation": {"gvisor": None}}, "runtime_class"),
        ({"isolation": {"container": {"node_selector": {"pool": True}}}}, "quotes"),
        ({"isolation": {"container": {"tolerations": [exists | {"value": "x"}]}}}, "Exists"),
        ({"labels": {"hutch/role": "control"}}, "hutch/role"),
        ({"warm": {"nobody": 1}}, "nobody"),
        ({"canary": {"address": "hutch.test"}}, "IP address"),
        ({"start_deadline": "1h"}, "start_deadline"),
    ):
        choose(hutch, **section)
        hutch.refused("policy", "check", mentions=mention)
    manifest(hutch, "backend: kubernetes")
    hutch.refused("policy", "check", mentions="section")
    choose(hutch, isolation={"container": {"tolerations": [exists]}}, warm={"default": 1})
    hutch("policy", "check")


def test_each_refusal_names_what_was_asked_for(hutch):
    choose(hutch, more={"profiles": {"nested": {"nesting": True}}})
    hutch.plant("tree/Dockerfile", "FROM host\nRUN true\n")
    for options, mention in (
        (["--root"], "--root"),
        (["--mount", f"{hutch.work}/tree:/data"], "--mount"),
        (["--persistent"], "--persistent"),
        (["--ttl", "31d"], "30 days"),
        (["--profile", "nested"], "nesting"),
        (["--image", "host"], "`host`"),
        (["--image", "base"], "kubernetes.images.base"),
        (["--isolation", "gvisor"], "kubernetes.isolation.gvisor"),
    ):
        hutch.refused("create", *options, mentions=mention)
    hutch.refused("run", "--entrypoint", mentions="--entrypoint")
    hutch.refused("image", "pull", "hutch.test/box", mentions="cannot be pulled")
    hutch.refused("image", "import", "tree/Dockerfile", "x", mentions="cannot be imported")
    assert "cannot be built" in hutch("image", "build", "tree", code=125).err
    assert_reaches_the_cluster(hutch, "--in", "tree", "--image", "hutch.test/other:1", "--ttl=30d")
    assert hutch.api.get("/v1/baselines")["ids"] == hutch.boxes("--all") == []

    tiers = {tier["name"]: tier for tier in hutch.api.items("/v1/tiers")}
    assert [tier["usable"] for tier in tiers.values()] == [False] * 3
    assert "kubeconfig" in tiers["container"]["cause"]
    assert "no node pool" in tiers["microvm"]["cause"]


def test_risk_is_never_met_with_less(hutch):
    risky = {"risk": {"high": "gvisor"}, "profiles": {"default": {"risk": "high"}}}
    choose(hutch, more=risky)
    hutch.refused("create", "--isolation", "strongest", mentions="at least gvisor")
    hutch.refused("create", "--isolation", "gvisor", mentions="no node pool")
    choose(hutch, more=risky, isolation={"container": {}, "gvisor": {"runtime_class": "runsc"}})
    hutch.refused("create", "--isolation", "container", mentions="at least gvisor")
    assert_reaches_the_cluster(hutch, "--isolation", "strongest")


def test_a_key_pulls_only_what_the_manifest_offers(hutch):
    choose(hutch, images={"small": "hutch.test/small"}, key_images=["hutch.test/public/*"])
    env = remote(hutch, "--principal", "alice").env
    for image in "hutch.test/private", "hutch.test/public/a/b", "other.test/public/a":
        hutch("create", "--image", image, env=env, code=125).assert_refusal("key_images")
    assert_reaches_the_cluster(hutch, env=env)
    for image in "small", "hutch.test/public/a:1":
        assert_reaches_the_cluster(hutch, "--image", image, env=env)


def test_an_exec_plugin_is_told_of_the_cluster_if_it_asks(hutch):
    hutch.plant("ca.crt", "the authority")
    hutch.plant("plugin", '#!/bin/sh\necho "$1 was told $KUBERNETES_EXEC_INFO" >&2', 0o755)
    extensions = [
        {"name": "other", "extension": {"for": "another program"}},
        {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "boxes"}},
    ]

    def told(name, cluster, **plugin):
        plugin |= {"command": "./plugin", "args": [name]}
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": {"exec": plugin}}],
        }
        choose(hutch, kubeconfig=str(hutch.plant("kubeconfig", json.dumps(config))))
        hutch.daemon()
        log, said = hutch.home / "daemon.log", f"{name} was told (.*)\n"
        found = until("the plugin has run", lambda: re.search(said, log.read_text()))
        hutch.stop_daemon()
        return json.loads(found[1])["spec"]

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = {"server": f"https://127.0.0.1:{deaf.getsockname()[1]}"}
        cluster = server | {"certificate-authority": "ca.crt", "extensions": extensions}
        assert told("quiet", cluster) == {"interactive": False}
        assert told("bare", server, provideClusterInfo=True)["cluster"] == server
        assert told("whole", cluster, provideClusterInfo=True)["cluster"] == server | {
            "certificate-authority-data": base64.b64encode(b"the authority").decode(),
            "config": {"audience": "boxes"},
        }


def test_local_boxes_and_snapshots_outlast_a_switch(hutch):
    box = hutch.create()
    box.write("/workspace/f", b"kept")
    hutch("snapshot", box.id, "saved")
    choose(hutch)
    hutch.crash()
    assert hutch("exec", box.id, "--", "cat", "f").out == "kept"
    hutch.refused("create", "--image", "saved", mentions="change the manifest's `backend` back")
    choose(hutch, backend="local")
    assert hutch("run", "--image", "saved", "--", "cat", "f").out == "kept"
