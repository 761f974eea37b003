"""The checks themselves are in tests/clients/sdk. Each test here gives them a daemon."""

import signal

import pytest

from harness.client_sets import client_set
from harness.remote import manifest, remote, serve
from harness.sdk import install

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build]
ANYWHERE = ("test_boxes.py", "test_commands.py", "test_files.py", "test_async.py")
DEEPAGENTS = ("-ppytest_asyncio.plugin", "--asyncio-mode=auto", "test_deepagents.py")


@pytest.fixture(scope="module")
def sdk(scratch):
    return install(scratch)


@pytest.fixture
def rules(world):
    """For test_boxes.py, whose secrets must arrive."""
    keyed = world.https("keyed.example")
    yield {"OPEN_RULE": world.http("open.example").pin, "KEYED_RULE": keyed.pin}
    arrived = [(request.headers["X-A"], request.headers["X-B"]) for request in keyed.requests]
    assert arrived == [("from-my-environment", "from-an-argument")]


def test_on_the_local_socket(sdk, hutch, rules):
    assert (sdk.installed / "hutch/py.typed").exists()
    sdk.passes(hutch, *ANYWHERE, "test_archives.py", env=rules)


def test_with_a_key_over_tls(sdk, hutch, world, rules):
    manifest(hutch)
    certificate, key = world.authority.issue("localhost", "hutch.example")
    tls = ["--tls-cert", certificate, "--tls-key", key, "--preview-domain", "previews.example"]
    server, url = serve(hutch, "--listen", "0", *tls)
    grants = [f"--allow={rule}" for rule in rules.values()]
    login = {
        "HUTCH_URL": url.replace("127.0.0.1", "localhost"),
        "HUTCH_API_KEY": hutch("key", "create", "--principal", "support", *grants).out.strip(),
        "HUTCH_CA": str(world.authority.file),
        "HUTCH_BIN": "not-needed",
    }
    sdk.passes(hutch, *ANYWHERE, "test_tls.py", env=rules | login)
    server.send_signal(signal.SIGTERM)
    hutch.finish(server)


@pytest.mark.static_guest
def test_it_starts_the_daemon_and_uses_the_cli(sdk, busybox, hutch, world):
    sdk.passes(hutch, "test_local.py", env={"BUSYBOX": busybox})


def test_bad_keys_and_lost_connections_are_clear_errors(sdk, hutch):
    manifest(hutch)
    sdk.passes(hutch, "test_remote.py", env=remote(hutch, "--principal", "support").env)


@pytest.fixture(scope="module")
def older_deepagents():
    return next(client_set("deepagents-0.6").path.glob("venv/lib/*/site-packages"))


def test_the_back_end_passes_every_standard_test_on_deepagents_0_6(sdk, older_deepagents, hutch):
    env = {"PYTHONPATH": f"{sdk.installed}:{older_deepagents}"}
    assert sdk.passes(hutch, *DEEPAGENTS, env=env).startswith("89 passed")


def test_the_back_end_passes_those_that_deepagents_0_7_does_not_contradict(sdk, hutch):
    assert sdk.passes(hutch, *DEEPAGENTS).startswith("82 passed, 7 xfailed")
