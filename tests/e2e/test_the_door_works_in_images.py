"""Names, trust and package mirrors, in images that know nothing of hutch."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import oci
from harness.box import Box
from harness.registries import Mirror
from harness.settings import need

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
POSTINST = "#!/bin/sh -e\nuseradd --system greeter\nchown greeter:adm /usr/bin/greet\n"


def add(hutch, name, image):
    hutch("image", "import", image.archive(hutch.work / f"{name}.tar"), name)
    return name


def repository(suite, scratch):
    """Unsigned, with one package, which adds a user and chowns a file."""
    control = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n"
    files = {"DEBIAN/control": control, "DEBIAN/postinst": POSTINST, "usr/bin/greet": "echo hello"}
    for path, text in files.items():
        (scratch / "greet" / path).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "greet" / path).write_text(text)
        (scratch / "greet" / path).chmod(0o755)
    build = ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", "greet", "greet.deb"]
    subprocess.run(build, cwd=scratch, check=True, capture_output=True)
    package = (scratch / "greet.deb").read_bytes()
    index = f"{control}Filename: greet.deb\nSize: {len(package)}\n"
    index += f"SHA256: {hashlib.sha256(package).hexdigest()}\n"
    release = f"Codename: {suite}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nArchitectures: all\n"
    release += f"SHA256:\n {hashlib.sha256(index.encode()).hexdigest()} {len(index)} "
    release += "main/binary-all/Packages\n"
    top = f"dists/{suite}"
    return {
        "greet.deb": package,
        f"{top}/Release": release,
        f"{top}/main/binary-all/Packages": index,
    }


@pytest.mark.static_guest
@pytest.mark.smoke
def test_names_resolve_and_the_images_own_authorities_stay(hutch, world, busybox_image):
    mock = world.http("plain.test")
    own = (world.authority.file.read_text()).replace("MII", "OWN", 1)
    entries = [
        oci.file("etc/pki/tls/certs/ca-bundle.crt", own),
        oci.symlink("etc/ssl/certs", "../pki/tls/certs"),
        oci.symlink("etc/pki/tls/certs/ca-certificates.crt", "ca-bundle.crt"),
        oci.symlink("etc/resolv.conf", "../run/resolver/stub.conf"),
        oci.file("etc/nsswitch.conf", "passwd: files\nhosts: files\n"),
        oci.file("etc/hosts", "192.0.2.1 plain.test\n"),
        oci.file("opt/java/lib/security/cacerts", "theirs"),
        oci.file("etc/passwd", "node:x:1000:1000::/home/node:/bin/sh\n"),
    ]
    env = ["PATH=/bin", "SSL_CERT_FILE=/theirs", "TOKEN=theirs", "CURL_CA_BUNDLE=/theirs"]
    env += ["JAVA_HOME=/opt/java"]
    add(hutch, "own", busybox_image.plus(entries, Env=env))
    hutch.env["TOKEN"] = "a-secret-value"
    options = ["--allow", mock.pin, "--secret", "TOKEN@plain.test", "-e", "CURL_CA_BUNDLE=/mine"]
    box = hutch.create("--image", "own", *options)
    box.ok("wget -qO- http://plain.test/")
    assert len(mock.requests) == 1
    assert [d["host"] for d in box.exec("wget -qO- http://other.test/")["denied"]] == ["other.test"]
    file, mine, token = box.ok("echo $SSL_CERT_FILE $CURL_CA_BUNDLE $TOKEN").split()
    assert (file, mine) == (BUNDLE, "/mine") and token not in ("theirs", "a-secret-value")
    bundle = box.ok(f"cat {BUNDLE}")
    assert bundle.startswith(own) and bundle.count("BEGIN CERT") == 3
    assert box.ok("cat /etc/pki/tls/certs/ca-bundle.crt") == bundle
    box.ok("test -s /home/node/.pki/nssdb/cert9.db && ! test -e /etc/ssl/certs/java")
    assert b"hutch:0" in box.read("/opt/java/lib/security/cacerts")

    # With no bundle of its own it gets the host's, also when the first rule comes later.
    box = hutch.create("--image", add(hutch, "bare", busybox_image))
    box.fails(f"test -e {BUNDLE}")
    hutch("allow", box.id, mock.pin)
    assert Path(BUNDLE).read_text() in box.read(BUNDLE).decode()
    assert not [text for text in box.show()["warnings"] if "gate" in text or "set up" in text]


@pytest.mark.cgroups
@pytest.mark.static_guest
def test_apt_installs_the_images_release_from_the_callers_mirror(hutch, world, debian_image):
    need("apt-get", "dpkg-deb")
    host = platform.freedesktop_os_release()
    mirror = Mirror(world, "localhost")
    mirror.add("/archive", repository("other", world.directory))
    sources = hutch.plant("apt/sources.list", f"deb {mirror.url}/archive stable main\n")
    config = f'Dir::Etc "{sources.parent}"; Acquire::https::CAInfo "{mirror.ca}";'
    hutch.env["APT_CONFIG"] = str(hutch.plant("apt.conf", config))
    # The door would deny this name, which stands for the distribution's default archive.
    default = f"deb [trusted=yes] http://unused.{host['ID']}.org/{host['ID']} other main\n"
    entries = [
        oci.file("usr/lib/os-release", f"ID={host['ID']}\nVERSION_CODENAME=other\n"),
        oci.file("etc/apt/sources.list", default),
    ]
    add(hutch, "debian", debian_image.plus(entries))
    done = hutch("create", "--image", "debian", "--root", "--allow", "@apt", code=None)
    if hutch.identity.name == "caller" and "subordinate ids" in done.err:
        pytest.skip("this user has no subordinate ids")
    assert done.code == 0, done.err
    box = Box(hutch.api, done.out.strip())
    result = box.exec("sudo apt-get update && sudo apt-get install -y greet")
    assert (result["exit_code"], result["denied"]) == (0, []), result
    assert box.ok("greet; stat -c %U:%G /usr/bin/greet") == "hello\ngreeter:adm\n"


@pytest.mark.static_guest
def test_what_hutch_wrote_stays_out_of_an_export(hutch, world, busybox_image):
    need("apt-get")
    host = platform.freedesktop_os_release()
    mirror = Mirror(world, "localhost")
    sources = hutch.plant("apt/sources.list", f"deb {mirror.url}/archive stable main\n")
    hutch.env["APT_CONFIG"] = str(hutch.plant("apt.conf", f'Dir::Etc "{sources.parent}";'))
    entries = [
        oci.file("etc/os-release", f"ID={host['ID']}\n"),
        oci.file(
            "etc/apt/sources.list", f"deb http://unused.{host['ID']}.org/{host['ID']} a main\n"
        ),
        oci.file(BUNDLE[1:], "its own\n"),
    ]
    image = busybox_image.plus(entries)
    is_root = hutch.has_real_root
    box = hutch.create(
        "--image", add(hutch, "base1", image), "--allow", "@apt", *["--root"] * is_root
    )
    assert mirror.url in box.ok("cat /etc/apt/sources.list")
    box.ok("echo work >/workspace/f")
    if is_root:
        box.ok("echo db:x:70:70::/:/bin/sh >>/etc/passwd", user="root")
    hutch("snapshots", "export", hutch("snapshot", box.id).out.strip(), "out.tar", "--files-only")
    with tarfile.open(hutch.work / "out.tar") as archive:
        blobs = {
            m.name.split("/")[-1]: archive.extractfile(m).read() for m in archive if m.isfile()
        }
    manifest = json.loads(blobs[json.loads(blobs["index.json"])["manifests"][0]["digest"][7:]])
    with tarfile.open(fileobj=io.BytesIO(blobs[manifest["layers"][-1]["digest"][7:]])) as layer:
        changes = {m.name.strip("./"): m.isfile() and layer.extractfile(m).read() for m in layer}
    if is_root:
        assert changes.pop("etc/passwd").endswith(b"/bin/false\ndb:x:70:70::/:/bin/sh\n")
        del changes["etc"]
    assert changes == {"workspace": False, "workspace/f": b"work\n"}


@pytest.mark.static_guest
def test_a_build_keeps_its_own_directories_and_accounts(hutch, busybox_image):
    add(hutch, "small", busybox_image)
    steps = [
        "FROM small",
        "RUN ! grep :1000: /etc/passwd && echo app:x:1000:1000::/home/user:/bin/sh >>/etc/passwd",
        "RUN mkdir /out /workspace /home/user /etc/ssl && chmod 711 /root",
        "RUN ls -d /out /workspace /home/user /etc/ssl && stat -c %a /root >/mode",
    ]
    hutch.plant("context/Dockerfile", "\n".join(steps))
    hutch("image", "build", "-t", "built", "context")
    assert hutch("run", "--image", "built", "-c", "id -un; cat /mode").out == "app\n711\n"
