"""The chart on the real cluster, used as its notes say. The tests share one release."""

import contextlib
import importlib
import os
import re
import socket
import subprocess
import threading

import pytest

from harness.authority import Authority
from harness.box import Box, output_of
from harness.client_sets import client_set
from harness.mocks import HttpMock
from harness.settings import DEADLINE, REPO, until
from testbed.cluster import API_SERVICE, DNS_SERVICE, NODES, OUTSIDE
from testbed.release import ADDRESS, KeyedApi, Release

NO_WARM_POD_HAS = {"memory": 300 << 20}
# The shared suite's smoke tests that hold for a pod and need only a box, not a daemon of their own.
SHARED = {
    "directory_variables_and_functions_persist": "a_persistent_shell_survives_ordinary_text",
    "a_command_takes_argv_or_text_with_cwd_env_and_stdin": "commands_end_when_and_how_they_should",
    "a_timeout_kills_all_that_the_command_started_and_nothing_else": (
        "commands_end_when_and_how_they_should"
    ),
    "a_file_is_written_described_moved_and_removed": "files_travel_intact",
}
REACHES = """
import socket, sys
for target in sys.argv[1:]:
    kind, address, port = target.split(":")
    with socket.socket(type=socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM) as sock:
        sock.settimeout(3)
        try:
            sock.connect((address, int(port)))
            if kind == "udp":
                sock.send(b"?")
                sock.recv(1)
            print(target)
        except OSError:
            pass
"""


@pytest.fixture(scope="module")
def release(cluster, runtime_image, box_image, tmp_path_factory):
    made = Release(cluster, runtime_image, box_image, tmp_path_factory.mktemp("release"))
    try:
        made.install()
        yield made
    finally:
        made.remove()


@pytest.fixture(scope="module")
def api(release):
    return release.key()


@pytest.fixture(scope="module")
def pair(release, api):
    """A box on each node."""
    first = api.create()
    with release.cluster.cordoned(node_of(first)):
        return first, api.create(limits=NO_WARM_POD_HAS)


def node_of(box):
    return box.show()["enforced"]["node"]


def pod_of(box):
    return box.show()["enforced"]["pod"]


def test_the_notes_lead_to_a_first_box(release, api, programs):
    (command,) = re.findall(r"kubectl (.* hutch run .*)", release.notes)
    assert release.cluster.kubectl(*command.split()) == "hello\n"
    argv = [programs / "hutch", "run", "--", "sh", "-c", "id -u; exit 7"]
    done = subprocess.run(argv, env=api.env, capture_output=True, text=True, timeout=api.deadline)
    assert (done.returncode, done.stdout) == (7, "1000\n"), done.stderr


def test_the_daemon_has_no_rights_that_it_does_not_need(release):
    def may(namespace, *action):
        account = f"--as=system:serviceaccount:{release.namespace}:hutch"
        argv = ("kubectl", "auth", "can-i", "-n", namespace, account, *action)
        return release.cluster.run(*argv, check=False).stdout.strip() == "yes"

    boxes = release.boxes_namespace
    assert may(boxes, "create", "pods")
    assert not may(boxes, "create", "pods", "--subresource=exec")
    assert not may(boxes, "get", "secrets")
    assert not may(boxes, "delete", "networkpolicies")
    assert not may(release.namespace, "create", "pods")
    facts = release.shell("id -u; grep -E 'CapEff|NoNewPrivs|Seccomp:' /proc/1/status | cut -f2")
    assert facts.split() == ["10001", "0" * 16, "1", "2"]
    labels = release.cluster.get(f"namespace/{boxes}")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"


def test_boxes_land_on_both_nodes_of_the_pool(release, pair):
    assert set(map(node_of, pair)) == NODES.keys()
    pods = release.pods()
    for box in pair:
        spec = pods[pod_of(box)]["spec"]
        assert (spec["nodeName"], spec["nodeSelector"]) == (node_of(box), {"hutch/pool": "boxes"})
        assert box.ok("echo $((6 * 7))") == "42\n"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnknownMarkWarning")
@pytest.mark.parametrize("promise", SHARED)
def test_the_shared_suite_holds_through_it(api, promise):
    box = api.create()
    getattr(importlib.import_module(f"test_{SHARED[promise]}"), f"test_{promise}")(box)
    api.call("DELETE", box.url)


def test_metrics_take_a_key(release, api, pair):
    assert re.search(rb'hutch_boxes\{.*state="running".*\} [1-9]', api.get("/v1/metrics"))
    assert KeyedApi(release, "wrong").refused("GET", "/v1/metrics")[0] == 401


def test_a_fork_crosses_nodes(release, api, pair):
    parent, sums = pair[0], "sha256sum /workspace/data ~/note"
    before = parent.ok(f"head -c 3M /dev/urandom >/workspace/data; echo a >~/note; {sums}")
    with release.cluster.cordoned(node_of(parent)):
        (made,) = api.post(f"{parent.url}/fork", {"limits": NO_WARM_POD_HAS})["boxes"]
    fork = Box(api, made["id"])
    assert node_of(fork) == node_of(pair[1])
    assert fork.ok(f"{sums}; echo b >~/note") == before
    assert parent.ok(sums) == before
    api.call("DELETE", fork.url)


@pytest.fixture(scope="module")
def door(release, tmp_path_factory):
    """A server beyond the cluster, and a box that has a secret for it."""
    authority = Authority(tmp_path_factory.mktemp("door"))
    with contextlib.closing(
        HttpMock("api.test", 443, None, authority.context("api.test"), OUTSIDE)
    ) as server:
        key = release.shell(
            'cat >/tmp/ca.pem; TOKEN=s3cret-value hutch key create --ca /tmp/ca.pem "$@"',
            *("--principal=door", f"--allow={server.pin}", "--secret=TOKEN@api.test"),
            stdin=authority.file.read_text(),
        )
        yield server, KeyedApi(release, key.strip()).create()


def assert_the_secret_is_sent(server, box):
    server.requests.clear()
    said = box.ok('echo $TOKEN; curl -sS -H "Authorization: Bearer $TOKEN" https://api.test/')
    assert said == "hutch-secret-TOKEN-placeholder\nhello from api.test"
    assert [x.headers["Authorization"] for x in server.requests] == ["Bearer s3cret-value"]


def test_the_door_adds_a_secret_that_the_cluster_never_sees(release, door):
    server, box = door
    assert_the_secret_is_sent(server, box)
    box.fails("curl -sSf https://other.test/")
    assert "s3cret-value" not in repr(release.pods())


@pytest.mark.clients("e2b")
def test_an_e2b_script_works(release):
    key = release.key("--principal=e2b").key.replace("hutch_", "e2b_", 1)
    env = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), release.url)
    env |= {"E2B_DOMAIN": ADDRESS, "E2B_API_KEY": key, "SSL_CERT_FILE": str(release.ca)}
    argv = [client_set("e2b").python, "-B", REPO / "tests/kubernetes/e2b_script.py"]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=4 * DEADLINE)
    expected = ["42", "user", "/home/user", "echoed", "['chart']", "False"]
    assert done.stdout.split() == expected, done.stderr


def test_a_box_runs_under_gvisor(release, api, pair):
    box = api.create(isolation="gvisor")
    assert (box.show()["isolation"], box.show()["enforced"]["runtime_class"]) == ("gvisor",) * 2
    assert release.pods()[pod_of(box)]["spec"]["runtimeClassName"] == "gvisor"
    assert box.ok("uname -r") == "4.4.0\n"  # what gVisor's kernel calls itself
    assert pair[0].ok("uname -r") == f"{os.uname().release}\n"
    api.call("DELETE", box.url)


@pytest.fixture
def dns(release):
    """Something that answers at the address of the cluster's DNS, since this one has none."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((OUTSIDE, 0))

        def answer():
            while (query := server.recvfrom(512))[0]:
                server.sendto(*query)

        thread = threading.Thread(target=answer, daemon=True)
        thread.start()
        service = {"clusterIP": DNS_SERVICE, "ports": [{"protocol": "UDP", "port": 53}]}
        behind = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "dns", "labels": {"kubernetes.io/service-name": "dns"}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [OUTSIDE]}],
            "ports": [{"name": "", "protocol": "UDP", "port": server.getsockname()[1]}],
        }
        front = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}}
        release.cluster.apply(front | {"spec": service}, behind, namespace=release.namespace)
        yield f"udp:{DNS_SERVICE}:53"
        release.kubectl("delete", "service/dns")
        server.sendto(b"", server.getsockname())
        thread.join()


def test_boxes_are_shut_in_or_else_the_canary_refuses_them(release, api, pair, dns):
    box, other = pair
    neighbour = release.pods()[pod_of(other)]["status"]["podIP"]
    targets = [dns, f"tcp:{API_SERVICE}:443", f"tcp:{OUTSIDE}:6443", f"tcp:{neighbour}:4817"]

    def reached():
        return box.python(REACHES, *targets).split()

    assert reached() == []
    assert box.show()["enforced"]["network_policy"] == "canary unreachable"
    with release.cluster.unenforced():
        until("the box reaches them all", lambda: reached() == targets)
        with api.open("POST", "/v1/boxes", {"limits": NO_WARM_POD_HAS}) as reply:
            assert reply.status >= 400
            assert "NetworkPolicy" in reply.body()["error"]["message"]
    until("the box is shut in again", lambda: reached() == [])
    accepted = api.create(limits=NO_WARM_POD_HAS)
    assert accepted.python(REACHES, *targets) == ""
    api.call("DELETE", accepted.url)


def delete_the_pod(release):
    release.kubectl("delete", "pod/hutch-0")
    until("there is another", lambda: release.kubectl("get", "pod/hutch-0", "--ignore-not-found"))
    release.until_serving()


def upgrade_the_release(release):
    release.values["manifest"]["profiles"] = {"added": {"limits": {"memory": "256M"}}}
    release.upgrade()
    release.key("--profile=added")


@pytest.mark.parametrize("replace", [delete_the_pod, upgrade_the_release])
def test_no_box_is_lost_with_the_daemons_pod(release, pair, door, replace):
    boxes = [*pair, door[1]]
    pods, daemon = list(map(pod_of, boxes)), release.get("pod/hutch-0")["metadata"]["uid"]
    waits = "echo before; until rm /tmp/go 2>/dev/null; do sleep 0.2; done; echo after; exit 3"
    running = [(box, box.start(waits)) for box in boxes]
    for box, process in running:
        box.until_printed(process, b"before")

    replace(release)

    assert release.get("pod/hutch-0")["metadata"]["uid"] != daemon
    for box, process in running:
        box.ok("touch /tmp/go")
        assert box.result(process)["exit_code"] == 3
        assert output_of(box.api.get(f"{process}/output")) == b"before\nafter\n"
    assert list(map(pod_of, boxes)) == pods
    assert_the_secret_is_sent(*door)
