"""The local daemon, and what the SDK leaves to the CLI."""

import asyncio
import gc
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hutch
import pytest
from hutch import AsyncSandbox, Daemon, Sandbox
from support import cli, crash_daemon, refused, until_started

HOME = Path(os.environ["HUTCH_HOME"])
SPY = """#!{python}
import json, os, sys
with open({log!r}, "a") as log:
    print(json.dumps([sys.argv[1:], dict(os.environ)]), file=log)
os.execv({real!r}, sys.argv)
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Gives the arguments and the environment of each run of the CLI so far."""
    log, spy = tmp_path / "log", tmp_path / "spy"
    log.touch()
    spy.write_text(SPY.format(python=sys.executable, log=str(log), real=shutil.which("hutch")))
    spy.chmod(0o755)
    monkeypatch.setenv("HUTCH_BIN", str(spy))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def test_a_hundred_users_start_one_daemon_and_all_finish(calls):
    async def user(number):
        async with AsyncSandbox.create() as box:
            return (await box.exec(f"echo {number}")).stdout

    async def main():
        return await asyncio.gather(*map(user, range(100)))

    cli("ls")
    cli("daemon", "stop")
    assert asyncio.run(main()) == [f"{number}\n" for number in range(100)]
    assert [words[0] for words, _ in calls()] == ["ls"]


def test_values_are_in_no_argument_and_do_not_steer_the_cli(calls):
    env = {"HUTCH_HOME": "/elsewhere", "https_proxy": "http://elsewhere", "TEXT": "plain-value"}
    secret = {"secrets": ["TOKEN@a.example"], "secret_values": {"TOKEN": "secret-value"}}
    with Sandbox.create(env=env, **secret) as box:
        assert box.exec("echo $HUTCH_HOME $https_proxy $TEXT").stdout.split() == [*env.values()]
        box.allow(**secret)
    assert [words[0] for words, _ in calls()] == ["create", "allow"]
    for words, seen in calls():
        assert not [word for word in words if "-value" in word or "elsewhere" in word]
        assert seen["HUTCH_HOME"] == str(HOME) and not {"https_proxy", "TOKEN"} & seen.keys()
    with refused(hutch.InvalidRequestError, "invalid_request", "TOKEN"):
        Sandbox.create(env={"TOKEN": "x"}, **secret)
    for bad in {"A=B": "x"}, {"A": "\0"}, {"A": "x" * 200_000}:
        with refused(hutch.InvalidRequestError, "invalid_request"):
            Sandbox.create(env=bad, **secret)


def test_files_of_this_machine_go_into_a_box(tmp_path):
    for name in "input", "mounted", "project", "tools":
        (tmp_path / name).mkdir()
        (tmp_path / name / "f").write_text(f"{name} ")
    (tmp_path / "project/.env").write_text("shown")
    with Sandbox.create(
        inputs=tmp_path / "input",
        mounts=[f"{tmp_path}/mounted:/data"],
        project=tmp_path / "project",
        show=[".env"],
        toolchain=tmp_path / "tools",
        ca=os.environ["SSL_CERT_FILE"],
        root=True,
    ) as box:
        said = box.exec(f"cat /in/input/f /data/f f {tmp_path}/tools/f .env; echo new >f").stdout
        assert said == "input mounted project tools shown"
        assert box.exec("id -u", user="root").stdout == "0\n"
        assert box.filesystem.write("/etc/own", "", user="root").uid == 0
    assert "+new" in cli("diff", box.id)
    cli("rm", "--force", box.id)
    with refused(hutch.NotFoundError, "not_found", "absent"):
        Sandbox.create(inputs=[tmp_path / "absent"])


def test_out_is_written_whoever_removes_the_box(tmp_path):
    made = Sandbox.create(out=tmp_path)
    made.exec("echo kept >/out/f")
    Sandbox.connect(made.id).kill()
    assert (tmp_path / "f").read_text() == "kept\n"


def test_profiles_and_rules_as_mappings_apply(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "value")
    profile = "{secrets: {TOKEN: {hosts: [a.example], from: {env: TOKEN}}}}"
    (tmp_path / "policy.yaml").write_text(f"version: 1\nprofiles: {{keyed: {profile}}}\n")
    rule = {"host": "b.example", "methods": ["GET"]}
    with Sandbox.create(policy=tmp_path / "policy.yaml", profile="keyed", allow=[rule]) as box:
        assert box.exec("printenv TOKEN").exit_code == 0
        assert [each for each in box.info().allow if "b.example" in each and "GET" in each]
    (HOME / "manifest.yaml").write_text(f"version: 1\nprofiles: {{default: {profile}}}\n")
    try:
        with Sandbox.create() as box:
            assert box.exec("printenv TOKEN").exit_code == 0
    finally:
        (HOME / "manifest.yaml").unlink()


def test_a_missing_image_is_pulled():
    with Sandbox.create(image=os.environ["BUSYBOX"]) as box:
        assert box.exec(["busybox", "true"]).exit_code == 0


def test_only_some_calls_need_the_program(box, monkeypatch, tmp_path):
    monkeypatch.setenv("HUTCH_BIN", str(tmp_path / "absent"))
    Sandbox.create().kill()
    with refused(hutch.NotFoundError, "no_such_image"):
        Sandbox.create(image="absent")
    with refused(hutch.DaemonError, "no_program", "HUTCH_BIN"):
        Sandbox.list(daemon=Daemon(home=tmp_path))


def test_a_home_may_be_deep_but_not_shared(box, tmp_path):
    deep = tmp_path / ("d" * 120)
    deep.symlink_to(HOME)
    assert Sandbox.connect(box.id, daemon=Daemon(home=deep)).exec("true").exit_code == 0
    tmp_path.chmod(0o777)
    with refused(hutch.ForbiddenError, "forbidden", "another user"):
        Sandbox.list(daemon=Daemon(home=tmp_path))


def test_a_forked_process_has_connections_of_its_own(box):
    script = f"""
import hutch, os
box = hutch.Sandbox.connect({box.id!r})
child = os.fork()
assert all(box.exec(f"echo {{child}}").stdout == f"{{child}}\\n" for _ in range(20))
assert not child or os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


# httpcore leaves it to the garbage collector to close a Unix socket that did not connect.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_killed_daemon_is_replaced_and_nothing_runs_twice(box):
    script = "echo ran >>runs; seq 1000; until [ -e go ]; do sleep 0.01; done; seq 1001 2000 # "
    with ThreadPoolExecutor() as pool:
        plain = pool.submit(box.exec, script + "plain")
        heard = []
        streamed = pool.submit(box.exec, script + "streamed", on_stdout=heard.append)
        events = box.events(follow=True)
        seen = [next(events).seq]
        until_started(box, "# plain")
        box.exec("until [ $(cat runs | wc -l) = 2 ]; do sleep 0.01; done")
        crash_daemon()
        with refused(hutch.DaemonError, "daemon_lost"):
            plain.result()
        box.filesystem.write("go", "")
        assert streamed.result().exit_code == 0
    assert "".join(heard).split() == [str(n) for n in range(1, 2001)]
    assert box.filesystem.read("runs") == b"ran\nran\n"
    box.kill()
    seen += [event.seq for event in events]
    assert seen == [event.seq for event in box.events()]
    gc.collect()
