"""What Helm makes of values, with no cluster."""

import json
import subprocess

import pytest
import yaml

from harness.settings import BUILD
from testbed.cluster import tools
from testbed.namespace import CHART


def helm(*args):
    env = {"KUBECONFIG": "/dev/null", "HOME": "/nonexistent"}
    return subprocess.run([tools() / "helm", *args], env=env, capture_output=True, text=True)


def template(*settings):
    options = [f"--set={each}" for each in ("image.repository=example.com/hutch", *settings)]
    return helm("template", "hutch", CHART, "--namespace=system", *options)


def rendered(*settings):
    done = template(*settings)
    assert done.returncode == 0, done.stderr
    return {x["kind"]: x for x in yaml.safe_load_all(done.stdout) if x}


def test_it_passes_helms_lint_and_has_hutchs_version():
    done = helm("lint", "--strict", CHART, "--set=image.repository=example.com/hutch")
    assert done.returncode == 0, done.stdout
    version = subprocess.check_output([BUILD / "hutch", "--version"], text=True).split()[-1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("setting", "mention"),
    [
        ("image.repository=", "image.repository"),
        ("replicas=2", "replicas"),
        ("canary.port=7443", "canary"),
        ("boxes.namespace=system", "daemon's own"),
        ("daemon.enabled=false", "daemon.addresses"),
        ("manifest.backend=local", "backend"),
        ("manifest.kubernetes.namespace=other", "boxes.namespace"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting, mention):
    done = template(setting)
    assert done.returncode != 0
    assert mention in done.stderr


def test_each_isolation_gets_the_pool_unless_it_has_its_own(tmp_path):
    isolation = "manifest.kubernetes.isolation"
    text = rendered(
        f"{isolation}.gvisor.runtime_class=gvisor",
        f"{isolation}.microvm.runtime_class=kata-qemu",
        f"{isolation}.microvm.node_selector.metal=kvm",
        "image.pullSecrets={login}",
    )["ConfigMap"]["data"]["manifest.yaml"]
    section = json.loads(text)["kubernetes"]
    pool = {
        "node_selector": {"hutch/pool": "boxes"},
        "tolerations": [{"key": "hutch/pool", "value": "boxes"}],
    }
    assert section["isolation"] == {
        "container": pool,
        "gvisor": pool | {"runtime_class": "gvisor"},
        "microvm": {"runtime_class": "kata-qemu", "node_selector": {"metal": "kvm"}},
    }
    assert section["pull_secrets"] == ["login"]
    (tmp_path / "manifest.yaml").write_text(text)
    check = [BUILD / "hutch", "policy", "check", tmp_path / "manifest.yaml"]
    subprocess.run(check, env={"HUTCH_HOME": str(tmp_path / "home")}, check=True)


def test_plain_containers_can_be_withdrawn():
    isolation = "manifest.kubernetes.isolation"
    objects = rendered(f"{isolation}.container=null", f"{isolation}.gvisor.runtime_class=gvisor")
    manifest = json.loads(objects["ConfigMap"]["data"]["manifest.yaml"])
    assert list(manifest["kubernetes"]["isolation"]) == ["gvisor"]


def test_the_options_add_and_remove_their_objects():
    usual = rendered().keys()
    changed = rendered("tls.secret=mine", "boxes.quota.pods=5", "metrics.keySecrets={scraper}")
    assert changed.keys() ^ usual == {"Secret", "ResourceQuota", "ServiceMonitor"}
    volumes = changed["StatefulSet"]["spec"]["template"]["spec"]["volumes"]
    assert [x["secret"]["secretName"] for x in volumes if "secret" in x] == ["mine"]
    outside = rendered("daemon.enabled=false", "daemon.addresses={192.0.2.0/24}")
    assert usual - outside.keys() == {"ConfigMap", "Secret", "Service", "StatefulSet"}
