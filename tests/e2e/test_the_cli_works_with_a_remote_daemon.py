"""HUTCH_URL, over loopback and over TLS."""

import os
import signal
import socket
import ssl

import pytest

from harness.authority import Authority
from harness.remote import Remote, fetch, manifest, remote, serve
from harness.settings import MIB, until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]


def start_with_tls(hutch, world, *options):
    certificate, key = world.authority.issue("localhost", "hutch.example", "*.previews.example")
    hutch.identity.own(world.directory)
    server, url = serve(
        hutch, "--listen", "0", "--tls-cert", certificate, "--tls-key", key, *options
    )
    trust = ssl.create_default_context(cafile=world.authority.file)
    text = hutch("key", "create", "--principal", "support").out.strip()
    api = Remote(hutch, url.replace("127.0.0.1", "localhost"), text, trust)
    api.env |= {"HUTCH_CA": str(world.authority.file), "HUTCH_HOME": str(hutch.work / "client")}
    return server, api


def stop(hutch, server):
    server.send_signal(signal.SIGTERM)
    hutch.finish(server)


@pytest.fixture(params=["plain", "tls"])
def far(request, hutch, world):
    manifest(hutch)
    if request.param == "plain":
        yield remote(hutch, "--principal", "support")
        return
    server, api = start_with_tls(hutch, world, "--preview-domain", "previews.example")
    yield api
    stop(hutch, server)


def test_the_everyday_commands_work(hutch, far):
    def cli(*args, **options):
        return hutch(*args, env=far.env, **options)

    data = os.urandom(8 * MIB)
    assert cli("run", "--", "cat", stdin=data).raw == data
    assert cli("run", "--out", "out", "-c", "echo kept >/out/f; exit 3", code=3)
    assert (hutch.work / "out/f").read_text() == "kept\n"

    box = cli("create", "--name", "web").out.strip()
    hutch.plant("tree/a/big", data)
    cli("cp", "tree", "web:/workspace/tree")
    cli("snapshot", "web", "ready")
    child = cli("fork", "web").out.strip()
    cli("cp", f"{child}:/workspace/tree/a/big", "back")
    assert (hutch.work / "back").read_bytes() == data
    assert {listed["id"] for listed in cli("ls", "--json").json} == {box, child}
    assert "box.forked" in cli("events", "web").out
    terminal = hutch.on_terminal(hutch.argv("shell", "web"), **far.env)
    terminal.sendline("echo $((6 * 7)); exit")
    terminal.expect("42")
    assert terminal.wait() == 0
    cli("rm", box, child)
    cli("snapshots", "rm", "ready")


def test_a_run_ends_with_its_client(hutch, far):
    client = hutch.spawn("run", "-c", "echo up; sleep 1000", env=far.env)
    assert client.stdout.readline() == b"up\n"
    client.kill()
    hutch.finish(client)
    until("the box is gone", lambda: not hutch.boxes())


def test_ports_are_previewed_and_forwarded(hutch, far):
    box = far.create()
    box.start(
        'python3 -c "import http.server as h\n'
        "class H(h.BaseHTTPRequestHandler):\n"
        "  def do_GET(s):\n"
        "    s.send_response(302)\n"
        "    site = '%(X-Forwarded-Proto)s://%(Host)s' % s.headers\n"
        "    s.send_header('Location', site + '/next')\n"
        "    s.end_headers(); s.wfile.write(b'x' * 3000000)\n"
        "h.HTTPServer(('127.0.0.1', 8000), H).serve_forever()\""
    )
    url = hutch("port", box.id, "8000", env=far.env).out.strip()
    assert url.startswith(f"https://8000-{box.id}.previews.example:" if far.tls else "http://8000-")
    reply = until("it answers", lambda: (r := fetch(url, tls=far.tls)).status == 302 and r)
    assert len(reply.data) == 3000000
    assert reply.getheader("Location") == url.partition("?")[0] + "next"
    assert reply.getheader("Set-Cookie").startswith("__Host-" if far.tls else "hutch_token=")

    forwarder = hutch.spawn("port", box.id, "8000", "--local", "0", env=far.env)
    address = forwarder.stdout.readline().decode().strip()
    assert len(fetch(f"http://{address}/").data) == 3000000
    far.call("DELETE", box.url)
    assert hutch.finish(forwarder).code == 0


def test_a_half_close_follows_a_large_upload(hutch, far):
    box = far.create()
    counter = (
        "import socket\nserver = socket.create_server(('127.0.0.1', 7000))\n"
        "print('up', flush=True)\nclient = server.accept()[0]\n"
        "client.sendall(b'%d' % len(client.makefile('rb').read()))"
    )
    box.until_printed(box.start(["python3", "-c", counter]), b"up")
    forwarder = hutch.spawn("port", box.id, "7000", "--local", "0", env=far.env)
    port = int(forwarder.stdout.readline().partition(b":")[2])
    with socket.create_connection(("127.0.0.1", port), far.deadline) as sock:
        sock.sendall(bytes(16 * MIB))
        sock.shutdown(socket.SHUT_WR)
        assert int(sock.makefile("rb").read()) == 16 * MIB
    far.call("DELETE", box.url)
    assert hutch.finish(forwarder).code == 0


def test_what_needs_this_machine_is_refused_by_name(hutch):
    manifest(hutch)
    env = remote(hutch).env
    path = hutch.plant("f")
    for option in "--mount", "--toolchain", "--policy", "--ca":
        hutch("run", option, path, "--", "true", env=env, code=125).assert_refusal(option, "remote")
    for command in ["daemon", "stop"], ["serve"], ["env", "e2b"], ["image", "build", "."]:
        hutch(*command, env=env, code=125).assert_refusal("HUTCH_URL")
    hutch("key", "ls", env=env, code=125).assert_refusal("owner")


def test_a_bad_address_or_key_is_explained(hutch):
    env = remote(hutch).env
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for change, cause in (
            ({"HUTCH_API_KEY": ""}, "HUTCH_API_KEY"),
            ({"HUTCH_API_KEY": "a\r\nX: y"}, "HUTCH_API_KEY"),
            ({"HUTCH_API_KEY": "hutch_0"}, "wrong, revoked or expired"),
            ({"HUTCH_URL": "localhost:1"}, "not the address"),
            ({"HUTCH_URL": env["HUTCH_URL"] + "/v1"}, "not the address"),
            ({"HUTCH_URL": "http://hutch.example"}, "plain text"),
            ({"HUTCH_URL": env["HUTCH_URL"].replace("http", "https")}, "did not answer in TLS"),
            ({"HUTCH_URL": f"http://127.0.0.1:{unused.getsockname()[1]}"}, "cannot connect"),
        ):
            hutch("ls", env=env | change, code=125).assert_refusal(cause)
    assert hutch("ls", "--json", env=env | {"HUTCH_URL": env["HUTCH_URL"] + "/"}).json == []


def test_tls_is_verified_and_decides_the_names(hutch, world):
    server, api = start_with_tls(hutch, world)
    (hutch.work / "other").mkdir()
    stranger = Authority(hutch.work / "other")
    for change in (
        {"HUTCH_CA": str(stranger.file)},
        {"HUTCH_URL": api.url.replace("localhost", "127.0.0.1")},
    ):
        hutch("ls", env=api.env | change, code=125).assert_refusal("not trusted")
    assert api.items("/v1/boxes", headers={"Host": "hutch.example"}) == []
    assert api.refused("GET", "/v1/boxes", headers={"Host": "evil.example"})[1] == "foreign_site"
    with socket.create_connection(("127.0.0.1", api.port)) as plain:
        plain.sendall(b"GET /v1/boxes HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with pytest.raises((ConnectionResetError, AssertionError)):
            assert b"HTTP" in plain.recv(100)
    stop(hutch, server)


def test_behind_a_proxy_a_local_key_is_no_good(hutch):
    server, url = serve(hutch, "--listen", "localhost:0", "--host", "hutch.example")
    proxied = {"headers": {"Host": "hutch.example"}}
    assert (
        Remote(hutch, url, hutch("key", "create").out.strip()).items("/v1/boxes", **proxied) == []
    )
    variables = hutch("env", "e2b", "--json").json
    key = variables["E2B_API_KEY"]
    assert Remote(hutch, url, key).refused("GET", "/v1/boxes", **proxied) == (401, "bad_key")
    assert Remote(hutch, variables["E2B_API_URL"], key).items("/v1/boxes") == []
    stop(hutch, server)


def test_a_listener_that_would_be_unsafe_or_broken_is_refused(hutch, world):
    certificate, key = world.authority.issue("localhost")
    _, other_key = world.authority.issue("localhost")
    hutch.identity.own(world.directory)
    tls = ["--listen", "0", "--tls-cert", certificate, "--tls-key"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in (
            (["--listen", "0.0.0.0:0"], "plain text"),
            (["--listen", "example.com:1"], "cannot listen"),
            (["--listen", "70000"], "cannot listen"),
            (["--listen", str(taken.getsockname()[1])], "in use"),
            (tls[:-1], "go together"),
            (["--host", "a.example"], "--listen"),
            ([*tls, other_key], "not that certificate's key"),
            (["--listen", "0", "--tls-cert", key, "--tls-key", key], "no usable certificate"),
        ):
            assert cause in hutch("serve", *options, code=125).err
