"""What a box can see and do in its pod, and who can speak to the pod."""

import datetime
import os
import shutil
import signal
import socket
import ssl
import struct
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness import oci
from harness.settings import DEADLINE, SLOWDOWN, until

PORT = 4817
PLACES = ["/home/user", "/in", "/out", "/tmp", "/var/tmp", "/workspace"]

# Each line is something that the box must not be able to do to the pod's two programs.
REACH_FOR_THE_POD = f"""
import ctypes, os, resource, socket
libc = ctypes.CDLL(None, use_errno=True)
guest = int(open(f"/proc/{{os.getppid()}}/stat").read().split()[3])

def trace(pid):
    if libc.ptrace(16, pid, 0, 0) < 0:
        raise OSError(ctypes.get_errno(), "ptrace")
    os.waitpid(pid, 0)

def bind(port):
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.bind((socket.gethostname(), port))
        listener.listen()

def works(deed):
    try:
        deed()
    except OSError:
        return False
    return True

child = os.fork() or os.execvp("sleep", ["sleep", "600"])
for name, pid in ("own", child), ("pod", 1), ("guest", guest):
    deeds = {{
        "memory": lambda: open(f"/proc/{{pid}}/mem", "rb").close(),
        "limits": lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (64, 64)),
        "trace": lambda: trace(pid),
    }}
    print(name, *(deed for deed in deeds if works(deeds[deed])))
    os.kill(pid, 9)
print("ports", *(port for port in (80, {PORT}) if works(lambda: bind(port))))
"""


def pod_of(box, namespace):
    name = box.show()["enforced"]["pod"]
    return namespace.cluster.get("pod", name, "--namespace", namespace.name)


def stat_of(pid):
    """From the state on: the next is the parent."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def seen_from_node(last_argument):
    """The test's nodes share its kernel."""
    found = subprocess.run(["pgrep", "-f", f" {last_argument}$"], capture_output=True, text=True)
    return stat_of(int(found.stdout))


def as_client(key, directory):
    """TLS settings that show this key, or none, and take the pod's on trust."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if key:
        now, nobody = datetime.datetime.now(datetime.UTC), x509.Name([])
        builder = x509.CertificateBuilder(nobody, nobody, key.public_key(), 1, now, now)
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (directory / "client.pem").write_bytes(builder.sign(key, None).public_bytes(pem) + secret)
        context.load_cert_chain(directory / "client.pem")
    return context


def dial(pod, context):
    plain = socket.create_connection((pod["status"]["podIP"], PORT), DEADLINE)
    return context.wrap_socket(plain)


def greeting():
    """The HELLO of src/wire/lanes.h."""
    fields = [(1, b"a test's session"), (2, (1).to_bytes(8, "big")), *[(3, bytes(8))] * 3]
    payload = b"".join(struct.pack(">BI", tag, len(value)) + value for tag, value in fields)
    return struct.pack(">BBII", 1, 0, 0, len(payload)) + payload + b"\xa5"


def is_answered(pod, context):
    try:
        with dial(pod, context) as connection:
            connection.sendall(greeting())
            return b"a test's session" in connection.recv(4096)
    except (ssl.SSLError, ConnectionError):
        return False


def assert_walls(box):
    assert box.ok("id -u; whoami; echo $HOME") == "1000\nuser\n/home/user\n"
    status = box.ok("cat /proc/self/status")
    assert "CapBnd:\t0000000000000000" in status
    assert "Seccomp:\t2" in status
    assert box.show()["enforced"]["seccomp"] == "allow-list"
    assert "KUBERNETES" not in box.ok("env; cat /proc/[0-9]*/environ 2>/dev/null; true")
    assert box.ok("ls -A /.hutch/key; cat /etc/resolv.conf") == "nameserver 127.0.0.1\n"
    box.fails("ls /run/secrets/kubernetes.io")
    box.ok(f"for place in {' '.join(PLACES)} /dev/shm; do echo x >$place/f || exit; done")
    for path in "/f", "/etc/passwd", "/.hutch/guest", "/.hutch/f", "/.hutch/sealed/message":
        box.fails(f"echo x >>{path}")
    box.fails("chmod 700 /.hutch/sealed")
    assert box.python(REACH_FOR_THE_POD).splitlines() == [
        "own memory limits trace",
        "pod",
        "guest",
        "ports 80",
    ]
    box.exec("kill -KILL -1; pkill -KILL -f /.hutch/")
    assert box.ok("echo alive") == "alive\n"


def test_only_hutch_reaches_a_pod_and_the_box_cannot_touch_it(hutch, namespace, tmp_path):
    box = hutch.create()
    pod = pod_of(box, namespace)
    assert_walls(box)

    # Whoever has hutch's key takes the line over, so this also breaks it under a running command.
    hutchs = Ed25519PrivateKey.from_private_bytes((hutch.home / "cluster/line.key").read_bytes())
    counting = box.start("seq 100000; until [ -e go ]; do sleep 0.05; done; seq 100000")
    box.until_printed(counting, b"100000\n")
    for stranger in None, Ed25519PrivateKey.generate():
        assert not is_answered(pod, as_client(stranger, tmp_path))
    with dial(pod, as_client(hutchs, tmp_path)) as connection:
        shown = x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))
        assert connection.version() == "TLSv1.3"
        assert connection.recv(1) == b"", "hutch dials again, and the pod hangs up on us"
    raw = shown.public_key().public_bytes(
        serialization.Encoding.Raw, serialization.PublicFormat.Raw
    )
    assert pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"] == raw.hex()
    box.ok("touch go")
    assert box.result(counting)["exit_code"] == 0
    numbers = "".join(f"{n}\n" for n in range(1, 100001))
    assert hutch("logs", box.id, counting.rsplit("/", 1)[1]).out == 2 * numbers

    hutch.stop_daemon()
    assert is_answered(pod, as_client(hutchs, tmp_path))
    hutch("renew", box.id, "--ttl", f"{3 * SLOWDOWN:.0f}s")
    box.ok("true")  # after which the pod has heard of it
    hutch.crash()
    until("the pod ends itself", lambda: namespace.pods()[0]["status"]["phase"] == "Succeeded")
    assert hutch.boxes() == []


def test_an_image_keeps_its_settings_and_a_dead_guest_is_noticed(hutch, cluster):
    files = [
        oci.directory("app"),
        oci.directory("workspace"),
        oci.file("workspace/given", "from the image\n"),
        oci.file("workspace/private", "root's\n", 0o600),
    ]
    image = oci.busybox().plus(files, Env=["PATH=/bin", "COLOUR=green"], WorkingDir="/app")
    box = hutch.create("--image", cluster.load(image, "settled"))
    assert box.ok("echo $COLOUR; pwd; ls /workspace") == "green\n/app\ngiven\n"
    assert box.ok("echo more >>/workspace/given; cat /workspace/given") == "from the image\nmore\n"

    running, stopped = f"{box.id}-running", f"{box.id}-stopped"
    sleeping = box.start(["sh", "-c", "sleep 600; :", running])
    box.start(["sh", "-c", "kill -STOP $$; :", stopped])
    until("one has stopped itself", lambda: seen_from_node(stopped)[0] == "T")
    hutch("pause", box.id)
    assert seen_from_node(running)[0] == "T"
    hutch("resume", box.id)
    assert box.ok("echo on") == "on\n"
    assert [seen_from_node(name)[0] for name in (running, stopped)] == ["S", "T"]

    supervisor = seen_from_node(running)[1]
    os.kill(int(stat_of(supervisor)[1]), signal.SIGKILL)
    assert box.result(sleeping)["reason"] == "infrastructure"
    assert "guest was killed by signal 9" in box.wait()["detail"]


@pytest.mark.full
def test_an_image_may_be_one_static_program(hutch, cluster):
    program = oci.file("busybox", Path(shutil.which("busybox")).read_bytes(), 0o755)
    box = hutch.create("--image", cluster.load(oci.Image([program]), "bare"))
    box.write("note", b"kept\n")
    assert box.ok(["/busybox", "cat", "/workspace/note"]) == "kept\n"
    assert box.ok(["/busybox", "whoami"]) == "user\n"


@pytest.mark.full
@pytest.mark.parametrize("options", [[], ["--disk-in-memory"]], ids=["disk", "memory"])
def test_a_full_disk_stops_the_writer_and_not_the_box(hutch, options):
    box = hutch.create("--disk", "64M", *options)
    box.ok("head -c 20M /dev/zero >/tmp/fits")
    assert box.exec("while head -c 1M /dev/zero >>big; do sleep 0.01; done; false")["exit_code"]
    box.until_limit_hit("disk")
    box.ok("rm big")
    box.until("head -c 1M /dev/zero >small")


@pytest.mark.full
def test_space_that_a_neighbour_frees_hides_no_writer(hutch, tmp_path):
    """The test's nodes share its disk."""
    (tmp_path / "ballast").write_bytes(bytes(400 << 20))
    box = hutch.create("--disk", "32M")
    (tmp_path / "ballast").unlink()
    writer = "for _ in $(seq 150); do head -c 1M /dev/zero >>big || exit; sleep 0.01; done"
    assert box.exec(writer)["exit_code"] != 0
    box.until_limit_hit("disk")


@pytest.mark.full
def test_limits_on_processes_and_memory_are_kept_and_counted(hutch):
    box = hutch.create("--pids", "40", "--memory", "128M")
    box.ok("for _ in $(seq 20); do sleep 0.2 & done; wait")
    crowd = box.start(["sh", "-c", "for _ in $(seq 70); do sleep 600 & sleep 0.05; done; wait"])
    box.until_limit_hit("pids")
    assert box.result(crowd)["exit_code"] != 0
    box.ok(["pkill", "sleep"])
    box.until("true | true")
    defiant = "for _ in $(seq 150); do ulimit -Su hard; sleep 600 & done; wait"
    assert box.exec(defiant)["signal"], "far beyond the limit, commands are killed"
    box.until("! pgrep -x sleep")
    box.python("bytearray(32 << 20)")
    assert box.exec(["python3", "-c", "bytearray(256 << 20)"])["reason"] == "oom"
    box.until_limit_hit("memory")
    assert box.show()["usage"]["peak_memory"] > 100 << 20


@pytest.mark.full
def test_a_rollback_brings_every_place_back_in_a_new_pod(hutch):
    box = hutch.create()
    look = (
        f"cd /; find {' '.join(PLACES)} -mindepth 1 -printf '%p %y %m %l\\n' | sort; cksum tmp/big"
    )
    box.ok(f"for place in {' '.join(PLACES)}; do mkdir -m 710 $place/d; ln -s /x $place/d/l; done")
    box.ok("head -c 30M /dev/urandom >/tmp/big")
    before, first_pod = box.ok(look), box.show()["enforced"]["pod"]
    hutch("snapshot", box.id, "before")
    box.ok("rm -r /out/d; echo >>/tmp/big; touch /workspace/later")
    hutch("rollback", box.id, "before")
    assert box.ok(look) == before
    assert box.show()["enforced"]["pod"] != first_pod
    hutch.refused("create", "--image", "before", "--disk", "20M", mentions="do not fit")


@pytest.mark.full
def test_the_walls_hold_under_gvisor_and_its_files_suit_a_container(hutch):
    box = hutch.create("--isolation", "gvisor")
    assert box.show()["enforced"]["kernel"] == "gvisor"
    assert_walls(box)
    assert box.exec("setsid sleep 600 & sleep 600", timeout=1)["reason"] == "timeout"
    assert box.count("sleep 600") == 0
    hutch("pause", box.id)
    hutch("snapshot", box.id, "paused")
    hutch("resume", box.id)
    assert box.ok("ls /workspace") == "f\n"
    assert hutch.create("--image", "paused", "--isolation", "container").ok("cat f") == "x\n"
