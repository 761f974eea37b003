"""A rule on requests makes the gate open TLS, and no client needs a setting to accept that."""

import pytest

from harness.clients import uv_program
from harness.registries import python_index
from harness.settings import need
from harness.tiers import live_mounts

URL = "https://api.test/"
GREETING = "hello from api.test"
# What Python 3.13 does by default.
STRICT_PYTHON = f"""
import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
print(urllib.request.urlopen("{URL}", context=context).read().decode())
"""
# As on a system where requests brings its own list.
REQUESTS = f"""
import requests
requests.adapters.DEFAULT_CA_BUNDLE_PATH = "/dev/null"
print(requests.get("{URL}").text)
"""
NODE = f"require('https').get('{URL}', reply => reply.pipe(process.stdout))"
JAVA = f"""
class Get {{
    public static void main(String[] args) throws Exception {{
        java.net.URI.create("{URL}").toURL().openStream().transferTo(System.out);
    }}
}}
"""
CHROMIUM = (
    "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync "
    f"--user-data-dir=$(mktemp -d) --dump-dom {URL}"
)
LEAF = "openssl s_client -connect api.test:443 </dev/null 2>/dev/null | openssl x509 >leaf"
COMMIT = "1" * 40


def intercepted(world, files=None):
    def answer(request):
        body = (files or {}).get(request.target.split("?")[0][1:], GREETING)
        request.reply(body, headers={"Content-Type": "text/html"})

    return world.https("api.test", answer).rule("methods: [GET, HEAD]")


@pytest.mark.smoke
def test_default_files_suffice_and_only_certificates_come_in(hutch, world):
    _, key = world.authority.issue("unused.test")
    mixed = hutch.plant("mixed.pem", key.read_text() + world.authority.file.read_text())
    hutch.env["SSL_CERT_FILE"] = str(mixed)
    box = hutch.create("--allow", intercepted(world), "--allow", world.https("plain.test").pin)
    assert box.ok(f"env -i curl -sS {URL}") == GREETING
    assert box.ok(["env", "-i", "python3", "-c", STRICT_PYTHON]).strip() == GREETING
    assert box.ok("env -i curl -sS https://plain.test") == "hello from plain.test"
    assert (
        box.exec(["grep", "-rF", key.read_text().split("\n")[1], "/etc", "/home"])["stdout"] == ""
    )
    box.fails("touch /etc/new")
    box.fails("touch /new")
    box.ok("touch ~/.pki/nssdb/new && test -w ~/.pki/nssdb/cert9.db")

    other = hutch.create()
    other.write("ours", box.read("/etc/ssl/certs/ca-certificates.crt"))
    other.fails("cmp ours /etc/ssl/certs/ca-certificates.crt")


@pytest.mark.once
@pytest.mark.plain_build
def test_real_clients_accept_it_also_after_a_restart(hutch, world, scratch):
    need("openssl", "node", "git", "java", "javac", "chromium")
    files = python_index("greet") | {"info/refs": f"{COMMIT}\trefs/heads/main\n", "HEAD": COMMIT}
    box = hutch.create("--allow", intercepted(world, files), "--in", uv_program(scratch))
    assert box.ok(f"curl -sS {URL}") == GREETING
    hutch.stop_daemon()
    hutch.daemon()

    box.ok(f"{LEAF} && openssl x509 -in leaf -noout -issuer | grep 'hutch gate'")
    for store in "-no-CApath", "-no-CAfile":
        box.ok(f"env -i openssl verify -x509_strict -purpose sslserver -no-CAstore {store} leaf")
    assert box.python(STRICT_PYTHON).strip() == GREETING
    assert box.ok(["/usr/bin/python3", "-c", REQUESTS]).strip() == GREETING
    assert box.ok(["node", "-e", NODE]) == GREETING
    assert "certificate" in box.fails(["env", "-i", "node", "-e", NODE])
    assert COMMIT in box.ok(f"env -i git ls-remote {URL}")
    box.ok(f"/in/uv pip install --no-cache --target . -i {URL}simple greet")
    box.write("Get.java", JAVA.encode())
    java = box.exec("env -i java -XX:TieredStopAtLevel=1 Get.java")
    assert (java["stdout"], java["stderr"]) == (GREETING, "")
    assert GREETING in box.ok(CHROMIUM)


def test_setting_up_follows_no_link_of_a_box(hutch, world):
    box = hutch.create()
    box.ok("ln -s /etc ~/.pki")
    hutch("allow", box.id, intercepted(world))
    assert box.ok(f"curl -sS {URL}") == GREETING
    box.fails("test -e /etc/nssdb")

    box = hutch.create()
    box.ok("mkdir -p ~/.pki/nssdb && ln -s /etc/passwd ~/.pki/nssdb/cert9.db")
    hutch("allow", box.id, intercepted(world))
    box.ok("grep -q ^user: /etc/passwd && grep -q ^SQLite ~/.pki/nssdb/cert9.db")


@pytest.mark.once
@live_mounts
def test_setting_up_writes_nothing_into_a_mount(hutch, world):
    own = hutch.plant("shared/.pki/nssdb/cert9.db", "the host's")
    mount = f"{hutch.work}/shared:/home/user:rw"
    box = hutch.create("--mount", mount, "--allow", intercepted(world))
    assert box.ok(f"curl -sS {URL}") == GREETING
    box.ok("touch ~/.pki/nssdb/new")
    assert own.read_text() == "the host's"
