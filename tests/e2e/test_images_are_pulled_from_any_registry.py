import base64
import json
import select
import socket
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import oci
from harness.oci_mock import MockRegistry, small_image

pytestmark = pytest.mark.one_tier

PASSWORD = "pass:wörd-91c4"
BASIC = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()


def pull(hutch, name, *options, **more):
    return hutch("image", "pull", "-q", "--json", name, *options, **more).json["id"]


def refusal(hutch, name, *options, **more):
    done = hutch("image", "pull", "-q", name, *options, code=125, **more)
    done.assert_refusal()
    return done.err


def logins(place, user="ann", password=PASSWORD):
    auth = base64.b64encode(f"{user}:{password}".encode()).decode()
    return json.dumps({"auths": {place: {"auth": auth}}})


def assert_kept_nowhere(hutch, *secrets):
    hutch.stop_daemon()
    for path in [hutch.home / "daemon.log", *hutch.home.glob("state/state.db*")]:
        assert not [secret for secret in secrets if secret.encode() in path.read_bytes()], path


@pytest.fixture(scope="session")
def layered(registry, busybox_image):
    image = busybox_image.plus(oci.Layer([oci.file("etc/note", "top")], "zstd"))
    return image, registry.push(image, "pulled/layered:1")


@pytest.mark.static_guest
def test_an_image_is_pulled_on_first_use_and_only_then(hutch, registry, layered):
    image, name = layered
    first = hutch("run", "--image", name, "--", "cat", "/etc/note")
    assert first.out == "top"
    assert first.notes[0] == f"hutch: pulling {name}, which is not here yet"
    assert [line for line in first.notes if line.startswith("hutch: downloading 2 layers (")]
    assert "\r" not in first.err
    assert "pulling" not in hutch("run", "--image", name, "--", "true").err

    again = hutch("image", "pull", name)
    assert again.out == f"{name}\n"
    assert "up to date" in again.err
    assert "downloading" not in again.err
    pinned = f"{registry.place}/pulled/layered@{image.digest}"
    assert pull(hutch, pinned) == image.digest
    [listed] = hutch("image", "ls", "--json").json
    assert listed["names"] == [name, pinned]
    hutch.refused("run", "--image", "mistyped", "--", "true", mentions="hutch image pull mistyped")
    assert "does not have the manifest of pulled/layered:2" in refusal(hutch, f"{name[:-1]}2")


@pytest.mark.once
def test_logins_are_found_where_docker_and_podman_keep_them(hutch, private_registry):
    image, place = small_image(), private_registry.place
    name = private_registry.push(image, "logins:1")
    user, password = private_registry.login
    right, wrong = logins(place, user, password), logins(place, user, "wrong-5d1e")
    assert "(401) without a login" in refusal(hutch, name)
    hutch.plant(".config/containers/auth.json", right)
    assert pull(hutch, name) == image.digest
    hutch.plant(".docker/config.json", wrong)
    assert "(401) with your login" in refusal(hutch, name)
    assert pull(hutch, name, env={"REGISTRY_AUTH_FILE": hutch.plant("auth.json", right)})
    assert pull(hutch, name, env={"DOCKER_CONFIG": hutch.plant("other/config.json", right).parent})

    answer = json.dumps({"Username": user, "Secret": password})
    script = f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {place}' ] && echo '{answer}'"
    helpers = hutch.plant("bin/docker-credential-ring", script, 0o755).parent
    hutch.env["PATH"] += f":{helpers}"
    for config in {"credsStore": "ring"}, {"credsStore": "gone", "credHelpers": {place: "ring"}}:
        hutch.plant(".docker/config.json", json.dumps(config | json.loads(wrong)))
        assert pull(hutch, name) == image.digest
    hutch.plant(".docker/config.json", json.dumps({"credsStore": "gone"}))
    assert "going on without docker-credential-gone" in hutch("image", "pull", name).err
    hutch.plant(".docker/config.json", f'{{"auths":\n{password}}}')
    broken = refusal(hutch, name)
    assert "config.json: it is not valid JSON, at line 2" in broken
    assert password[:8] not in broken
    assert_kept_nowhere(hutch, password, "wrong-5d1e", json.loads(right)["auths"][place]["auth"])


@pytest.mark.once
def test_a_login_buys_tokens_and_goes_nowhere_else(hutch, world):
    registry = MockRegistry(world.cleanup, world.authority.context("127.0.0.1"))
    storage = MockRegistry(world.cleanup, world.authority.context("127.0.0.1"))
    tokens = []

    def grant(request):
        form = parse_qs(request.body.decode() or urlsplit(request.target).query)
        assert (form["service"], form["scope"]) == (["a b"], ["repository:team/app:pull"])
        posted = (form.get("grant_type"), form.get("refresh_token"))
        if request.headers["Authorization"] == BASIC or posted == (["refresh_token"], ["id+7"]):
            tokens.append(f"token-{len(tokens)}-e07b")
            request.reply(json.dumps({"access_token" if request.body else "token": tokens[-1]}))
        else:
            echo = {"errors": [{"message": request.headers["Authorization"]}]}
            request.reply(json.dumps(echo), 401)

    service = world.https("127.0.0.1", grant)
    realm = f"https://{service.endpoint}/token"
    registry.challenge = f'Basic realm="x", Bearer realm="{realm}",service="a b"'
    registry.admits = lambda r: tokens and r.headers["Authorization"] == f"Bearer {tokens[-1]}"

    def redirect(request):
        request.reply(status=307, headers={"Location": f"{storage.url}{request.target}?sig=5ec2"})

    def expire(request):
        tokens.append("unknown")
        registry.serve(request, most=5000)

    image = small_image(2)
    name = registry.add(image, "1")
    storage.add(image, "1")
    registry.faults = {image.layers[0].digest: redirect}
    registry.faults[image.layers[1].digest] = registry.in_turn(expire)
    hutch.plant(".docker/config.json", logins(registry.place, password="wrong-5d1e"))
    refused = refusal(hutch, name)
    assert "refuses a token for team/app (401) with your login" in refused
    assert "Basic" not in refused
    assert len(service.requests) == 1

    hutch.plant(".docker/config.json", logins(registry.place))
    assert pull(hutch, name) == image.digest
    assert tokens[:3] == ["token-0-e07b", "unknown", "token-2-e07b"]
    assert {request.headers["Authorization"] for request in storage.requests} == {None}
    assert BASIC not in {request.headers["Authorization"] for request in registry.requests}

    # A challenge from where a redirect leads is not answered.
    other = small_image()
    registry.faults[other.layers[0].digest] = redirect
    storage.admits, storage.challenge = lambda request: False, registry.challenge
    refused = refusal(hutch, registry.add(other, "2"))
    assert f"{storage.place} answered 401" in refused
    assert "5ec2" not in refused
    assert {request.headers["Authorization"] for request in storage.requests} == {None}

    identity = {"auths": {f"https://{registry.place}/v1/": {"identitytoken": "id+7"}}}
    hutch.plant(".docker/config.json", json.dumps(identity))
    assert pull(hutch, name) == image.digest
    assert service.requests[-1].method == "POST"

    hutch.plant(".docker/config.json", logins(service.endpoint))
    assert "without a login" in refusal(hutch, name)
    assert service.requests[-1].headers["Authorization"] is None
    assert_kept_nowhere(hutch, PASSWORD, BASIC[6:], "e07b", "id+7")


@pytest.mark.once
def test_the_callers_proxy_and_authorities_are_used(hutch, world):
    secure = MockRegistry(world.cleanup, world.authority.context("127.0.0.1", "registry.test"))
    plain, image = MockRegistry(world.cleanup), small_image()
    local = secure.add(image, "1")
    plain.add(image, "1")

    def forward(request):
        if request.headers["Proxy-Authorization"] != "Basic Ym86c2VzYW1l":
            request.reply(status=407)
        elif request.method != "CONNECT":
            plain.answer(request)
        else:
            request.handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            request.handler.close_connection = True
            near = request.handler.connection
            with socket.create_connection(("127.0.0.1", secure.mock.port)) as far:
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

    proxy = world.http("proxy", forward)
    authority = hutch.env.pop("SSL_CERT_FILE")
    hutch.env["ALL_PROXY"] = f"http://bo:sesame@{proxy.endpoint}"
    assert f"the certificate of {secure.place} is not trusted" in refusal(hutch, local)
    assert pull(hutch, local, "--ca", authority) == image.digest
    assert proxy.requests == []

    name = "registry.test/team/app:1"
    hutch.env["SSL_CERT_FILE"] = authority
    hutch.plant(".docker/config.json", logins("registry.test"))
    secure.admits = lambda request: request.headers["Authorization"] == BASIC
    assert pull(hutch, name) == image.digest
    assert {request.target for request in proxy.requests} == {"registry.test:443"}
    refused = refusal(hutch, name, env={"ALL_PROXY": f"http://bo:wrong-5d1e@{proxy.endpoint}"})
    assert "the proxy answered 407" in refused
    assert "5d1e" not in refused

    for target, objection in [
        ("http://registry.test/v2/a/manifests/1", "without TLS"),
        (f"{plain.url}/v2/a/manifests/1", "which is this machine"),
        (f"file://{authority}", "not a plain http or https URL"),
    ]:
        secure.faults["1"] = lambda r, to=target: r.reply(status=302, headers={"Location": to})
        assert objection in refusal(hutch, name)
    assert plain.mock.connections == 0
    assert {request.method for request in proxy.requests} == {"CONNECT"}

    assert pull(hutch, name, "--plain-http") == image.digest
    plain.admits = secure.admits
    assert "login is not sent without TLS" in refusal(hutch, name, "--plain-http")
    assert {request.headers["Authorization"] for request in proxy.requests} == {None}


@pytest.mark.once
def test_an_index_yields_this_machines_image(hutch, world):
    registry = MockRegistry(world.cleanup)
    ours, theirs, attestation = small_image(), small_image(architecture="s390x"), small_image()

    def entry(image, system, architecture):
        registry.content |= image.blobs
        platform = {"os": system, "architecture": architecture}
        return oci.descriptor(oci.MANIFEST, image.manifest) | {"platform": platform}

    others = [entry(attestation, "unknown", "unknown"), entry(theirs, "linux", "s390x")]
    entries = [*others, entry(ours, "linux", oci.ARCHITECTURE)]
    for kind in oci.INDEX, "application/vnd.docker.distribution.manifest.list.v2+json":
        index = {"schemaVersion": 2, "mediaType": kind, "manifests": entries}
        assert pull(hutch, registry.add_document(index, "all")) == ours.digest
        assert kind in registry.asked("all")[-1].headers["Accept"]
    assert len(registry.asked(ours.digest)) == 1
    misstated = entries[-1] | {"size": entries[-1]["size"] + 1}
    lying = registry.add_document(index | {"manifests": [misstated]}, "lying")
    assert "not the size that the index states" in refusal(hutch, lying)
    lacking = registry.add_document(index | {"manifests": others}, "others")
    assert f"linux/{oci.ARCHITECTURE}, only for linux/s390x." in refusal(hutch, lacking)
    assert "s390x" in refusal(hutch, registry.add(theirs, "theirs"))
    assert registry.asked(theirs.layers[0].digest) == registry.asked(attestation.digest) == []


@pytest.mark.once
def test_a_registrys_warnings_are_shown_once_each(hutch, api, world):
    registry, storage = MockRegistry(world.cleanup), MockRegistry(world.cleanup)
    image = small_image(2)
    name = registry.add(image, "1")
    storage.add(image, "1")

    def warn(header):
        return lambda r: r.reply(
            registry.content[r.target.rpartition("/")[2]], headers={"Warning": header}
        )

    def redirect(request):
        request.reply(status=307, headers={"Location": f"{storage.url}{request.target}"})

    first, second = (layer.digest for layer in image.layers)
    registry.faults = {
        "1": warn(r'299 - "it is \"old\"", 299 - "it moves", 110 cache "stale"'),
        first: warn('299 - "it moves", 299 - "\x1b[2J"'),
        second: redirect,
    }
    storage.faults[second] = warn('299 - "not the registry"')
    assert [line for line in hutch("image", "pull", name).notes if "warns" in line] == [
        'hutch: the registry warns: it is "old"',
        "hutch: the registry warns: it moves",
    ]
    assert hutch("image", "pull", "-q", name).err == ""

    registry.faults["1"] = warn(", ".join(f'299 - "{n}"' for n in range(20)))
    assert api.post("/v1/images/pull", {"name": name})[-1]["warnings"] == list("01234567")
    with_login = {"name": name, "credentials": {"token": "t"}}
    assert api.post("/v1/images/pull", with_login)[-1]["warnings"] == []
