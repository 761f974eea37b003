"""The pages on the network, secrets, policy, approvals, tools and keys."""

# ruff: noqa: F811

import json
import re
import shutil

import pytest

from harness import island as islands
from harness import projects, registries, remote, tool_server
from harness.pages import blocks, servers
from harness.pages.reader import MARKS, reader, reads  # noqa: F401
from harness.settings import need, until

pytestmark = MARKS

TOKEN = "the-real-token"
SYSTEMS_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
SAMPLE_ID = "3f9c2a71d04e"


def logins(reader, host):
    return [request.headers["Authorization"] for request in reader.internet.sent_to(host)]


def can_reach(hutch, box, url):
    return hutch("exec", box, "--", "curl", "-fsS", url, code=None).code == 0


@reads("network.md", "git clone")
@pytest.mark.full
def test_the_network(reader, hutch, world, scratch):
    reader.internet.publish("pip", registries.python_index("requests"))
    projects.make_repository(hutch, "app", {"README": ""})
    reader.internet.lead(9418, servers.git(world, hutch.work))
    reader.internet.lead(5432, servers.postgres(world, scratch), reader.internet.island.near)
    hutch.create("--name", "server", "--", "python3", "-m", "http.server", "8000")
    until("it serves", lambda: can_reach(hutch, "server", "http://localhost:8000"))

    reader.run("curl", "Hello from docs.example.com")
    reader.run("git clone", "Cloning into 'app'")
    reader.run("psql", "answer-42", stdin="select 'answer-' || 6 * 7")
    reader.run("box:server", "Directory listing")
    reader.run("create")
    reader.run("pip install", "Successfully installed requests")
    assert can_reach(hutch, "work", "https://mirror.example/pip/simple/requests/")
    reader.run("revoke")
    assert not can_reach(hutch, "work", "https://mirror.example/pip/simple/requests/")


@reads("cli.md", "hutch revoke")
@pytest.mark.full
def test_grants_from_the_cli(reader, hutch):
    hutch.env["API_TOKEN"] = TOKEN
    reader.internet.publish("pip", registries.python_index("requests"))
    reader.run("create")
    reader.run("pip install", "Successfully installed requests")
    reader.run("revoke")
    reader.run("allow")
    (box,) = hutch.boxes()
    assert can_reach(hutch, box, "https://api.example.com/")
    assert not can_reach(hutch, box, "https://mirror.example/pip/simple/requests/")


@reads("packages.md", "@npm")
@pytest.mark.full
def test_package_presets(reader):
    need("npm", "apt-get")
    reader.internet.publish("pip", registries.python_index("requests"))
    packages = registries.npm_registry("https://mirror.example/npm", "typescript")
    reader.internet.publish("npm", packages)
    reader.internet.publish_debs("jq")
    reader.run("@pip", "Successfully installed requests")
    reader.run("@npm", "added 1 package")
    assert re.search("jq is already|Setting up jq", reader.run("@apt", "mirror.example"))


@reads("secrets.md", "secret set")
def test_secrets(reader, hutch):
    reader.fill["…"] = TOKEN
    reader.plant("token.txt", "a-newer-token\n")
    hutch.create("--name", "work")
    call = 'curl -f -H "Authorization: Bearer $API_TOKEN" https://api.example.com/'
    reader.run("export")
    reader.run("curl", "Hello from api.example.com")
    assert logins(reader, "api.example.com") == [f"Bearer {TOKEN}"]
    reader.run("secret set")
    reader.run("allow")
    hutch("exec", "work", "-c", call)
    assert logins(reader, "api.example.com")[1:] == [f"Bearer {TOKEN}"]
    reader.run("revoke")
    assert hutch("exec", "work", "-c", call, code=None).code != 0


@reads("secrets.md", "psql")
@pytest.mark.full
def test_a_database_password(reader, world, scratch):
    reader.fill["…"] = servers.PASSWORD
    reader.internet.names["db.corp.example"] = [islands.PRIVATE]
    reader.internet.lead(5432, servers.postgres(world, scratch))
    reader.run("psql", "I am app", stdin="select 'I am ' || current_user")


@reads("policy.md", "policy check")
def test_policy(reader, hutch):
    reader.plant("policy.yaml", blocks.find("policy.md", "analyst:").text)
    hutch.plant("bin/gh", f"#!/bin/sh\necho {TOKEN}\n", 0o755)
    fetch = 'curl -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/repos/acme/app'
    reader.plant("report.sh", f"#!/bin/sh\n{fetch}\n")
    reader.run("check", "is valid")
    reader.run("report.sh", "Hello from api.github.com")
    assert logins(reader, "api.github.com") == [f"Bearer {TOKEN}"]


@reads("budgets.md", "hutch budget")
def test_budgets(reader, hutch):
    hutch.env["ANTHROPIC_API_KEY"] = TOKEN
    reader.plant("agent", "#!/bin/sh\necho $ANTHROPIC_API_KEY\n")
    hutch.create("--name", "work", "--budget", "usd=7")
    reader.run("--budget", "-placeholder")
    for command, dollars in ("budget work", 7), ("usd=10", 10), ("usd=200", 200):
        assert re.search(f" usd +{dollars} ", reader.run(command))


def serve(reader, world, name, *listening):
    """Starts the daemon in the foreground, with a certificate for a name that leads to it."""
    for source, target in zip(world.authority.issue(name), ("chain.pem", "key.pem"), strict=True):
        shutil.copy(source, reader.project / target)
    reader.internet.names[name] = [islands.OWN]
    if listening:
        tls = "--tls-cert", "chain.pem", "--tls-key", "key.pem"
        return remote.serve(reader.hutch, "--listen", *listening, *tls)[0]
    server = reader.start("hutch serve")
    assert b"listening on" in server.stderr.readline()
    assert b"serving" in server.stderr.readline()
    return server


@reads("approvals.md", "hutch approve")
def test_approvals(reader, hutch):
    reader.plant("careful.yaml", blocks.find("approvals.md", "careful:").text)
    hutch.daemon()
    waiting = reader.start("careful.yaml")
    (request,) = until("it waits", lambda: hutch("approvals", "--json").json)
    reader.fill[SAMPLE_ID] = request["id"]
    reader.run("approvals", request["id"])
    assert not reader.internet.requests
    reader.run("approve")
    assert "Hello from docs.example.org" in reader.finish(waiting).out


@reads("approvals.md", "whsec_", "curl https://hutch")
def test_the_webhook(reader, hutch, world):
    reader.plant("careful.yaml", blocks.find("approvals.md", "careful:").text)
    remote.manifest(hutch, blocks.find("approvals.md", "webhook: https").text)
    reader.shell(f"mount --bind {world.authority.file} {SYSTEMS_AUTHORITIES}")  # on the island
    serve(reader, world, "hutch.corp.example", f"{islands.OWN}:443")
    waiting = hutch.spawn("run", "--policy", "careful.yaml", "curl", "https://docs.example.org/")
    (post,) = until("it is announced", lambda: reader.internet.sent_to("ops.corp.example"))
    event, sample = json.loads(post.body), json.loads(blocks.find("approvals.md", '"type"').text)
    assert event.keys() == sample.keys()
    assert event["data"]["arguments"] == sample["data"]["arguments"]

    secret = hutch("webhook-secret").out.strip()
    given = secret, {name.lower(): value for name, value in post.headers.items()}, post.body
    reader.use_python()
    reader.python("whsec_", f"import base64, hmac; secret, headers, body = {given!r}")
    reader.fill[SAMPLE_ID] = event["data"]["id"]
    hutch.env["TOKEN"] = event["answer"]["token"]
    reader.run("curl", "on-call")
    assert "Hello from docs.example.org" in reader.finish(waiting).out


@reads("remote.md", "key create", "HUTCH_URL")
@pytest.mark.full
def test_a_remote_daemon(reader, hutch, world):
    # No mock has Debian's packages. A key may use what is built on `host` if its profile names it.
    hutch.env["HUTCH_BASE_IMAGE"] = "host"
    remote.manifest(hutch, "version: 1\nprofiles:\n  default: {image: base}\n")
    reader.internet.publish_debs(*servers.base_packages())
    reader.run("image build")
    reader.fill["hutch_..."] = reader.run("key create").strip()
    reader.run("daemon stop")
    serve(reader, world, "hutch.example.com")
    reader.run("export")
    assert reader.run("6 * 7") == "42\n"
    assert "support" in hutch("events", "--type", "box.created", "--json").out


@reads("tools.md", "tools ls reviewer", "tools accept")
@pytest.mark.full
def test_brokered_tools(reader, hutch):
    need("npx")
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("search", "comment")]

    def tickets(request):
        message = json.loads(request.body or "{}")
        reply = tool_server.answer(message)
        if message.get("method") == "tools/list":
            reply["result"] = {"tools": tools}
        headers = {"Content-Type": "application/json"}
        request.reply(json.dumps(reply) if reply else "", 200 if reply else 202, headers)

    hutch.env["TICKETS_TOKEN"] = TOKEN
    reader.internet.sites["tickets.example"] = tickets
    reader.internet.publish("npm", servers.npm_tool_server("@modelcontextprotocol/server-memory"))
    reader.plant("policy.yaml", blocks.find("tools.md", "servers:").text)
    reader.run("create")
    assert {"tickets.search", "notes.echo"} <= set(reader.run("ls reviewer").split())
    assert set(logins(reader, "tickets.example")) == {f"Bearer {TOKEN}"}

    tools[0] = tools[0] | {"description": "Something else."}
    hutch.create("--name", "later", "--policy", "policy.yaml")
    assert "tickets.search" not in hutch("tools", "ls", "later").out
    reader.run("tools ls", "changed search")
    reader.run("accept")
    assert "tickets.search" in hutch("tools", "ls", "later").out


@reads("ports.md", "--local")
def test_ports(reader, hutch):
    for name, port in ("web", "5173"), ("db", "5432"):
        hutch.create("--name", name, "--", "python3", "-m", "http.server", port)
    fetch = "curl -fsSL -b '' --retry 20 --retry-all-errors --retry-delay 1"
    assert "Directory listing" in reader.shell(f"{fetch} '{reader.run('5173').strip()}'").out
    forwarding = reader.start("--local")
    assert "Directory listing" in reader.shell(f"{fetch} http://127.0.0.1:15432/").out
    reader.interrupt(forwarding)
