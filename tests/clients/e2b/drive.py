"""drive.py sync|async AREA...: E2B's Python SDKs, unchanged, against what the environment names.

Each check is written once, for the async classes. `Awaited` gives the sync ones the same shape.
"""

import asyncio
import base64
import contextlib
import datetime
import http.client
import inspect
import io
import os
import sys
from urllib.parse import urlsplit

import e2b
import e2b_code_interpreter
from e2b import FilesystemEventType, FileType, PtySize, SandboxQuery, SandboxState

IS_SYNC = sys.argv[1] == "sync"
ODD = 'a b&c=d%20+"é'
BYTES = bytes(range(256)) * 9000


class Awaited:
    KINDS = ("Sandbox", "Filesystem", "Commands", "Pty", "Git", "Handle", "Paginator")

    def __init__(self, inner):
        self.inner = inner

    @classmethod
    def wrap(cls, value):
        if isinstance(value, list):
            return [cls.wrap(each) for each in value]
        return cls(value) if type(value).__name__.endswith(cls.KINDS) else value

    def __getattr__(self, name):
        found = getattr(self.inner, name)
        if not callable(found):
            return self.wrap(found)
        is_plain = name in ("get_host", "download_url", "upload_url", "list_snapshots")
        if is_plain or (name == "list" and inspect.isclass(self.inner)):
            return lambda *args, **options: self.wrap(found(*args, **options))

        async def call(*args, **options):
            return self.wrap(found(*args, **options))

        return call


Sandbox = Awaited(e2b.Sandbox) if IS_SYNC else e2b.AsyncSandbox
Template = Awaited(e2b.Template) if IS_SYNC else e2b.AsyncTemplate
Interpreter = (
    Awaited(e2b_code_interpreter.Sandbox) if IS_SYNC else e2b_code_interpreter.AsyncSandbox
)


@contextlib.contextmanager
def raises(kind, mention=""):
    caught = []
    try:
        yield caught
    except kind as error:
        assert mention in str(error), error
        caught.append(error)
    assert caught, f"expected {kind.__name__} with {mention!r}"


async def until(check):
    """Whoever runs this program has the deadline."""
    while not await check():
        await asyncio.sleep(0.02)


async def output(sandbox, command, **options):
    return (await sandbox.commands.run(command, **options)).stdout.strip()


def feed(*chunks):
    async def later():
        for chunk in chunks:
            yield chunk

    return iter(chunks) if IS_SYNC else later()


async def stream_input(service, pid, *chunks):
    if IS_SYNC:
        return await service.stream_input(pid, chunks)
    async with service.stream_input(pid) as handle:
        for chunk in chunks:
            await handle.send(chunk)


def fetch(url, method="GET", body=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection("127.0.0.1", parts.port)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, f"{parts.path}?{parts.query}", body, {"Host": parts.netloc} | named)
    with contextlib.closing(connection):
        response = connection.getresponse()
        return response.status, response.read()


async def listed(**query):
    order, pages = query.pop("order", None), []
    paginator = Sandbox.list(SandboxQuery(**query), limit=1, order=order)
    while paginator.has_next:
        pages += [info.sandbox_id for info in await paginator.next_items()]
    return pages


async def life():
    first = await Sandbox.create(
        metadata={ODD.replace("=", ""): ODD}, envs={"A": ODD}, timeout=100, memory_mb=700
    )
    second = await Sandbox.create(metadata={"n": "2"}, idempotency_key="once", cpu_count=1)
    again = await Sandbox.create(metadata={"n": "2"}, idempotency_key="once", cpu_count=1)
    ids = [first.sandbox_id, second.sandbox_id]
    assert again.sandbox_id == ids[1] and await first.is_running()
    info, later = await first.get_info(), await Sandbox.get_info(ids[1])
    assert (info.template_id, info.state, info.memory_mb) == ("base", SandboxState.RUNNING, 700)
    assert info.metadata == {ODD.replace("=", ""): ODD} and later.cpu_count == 1
    assert info.lifecycle["on_timeout"] == "kill" and info.allow_internet_access is False
    assert await listed() == ids[::-1] and await listed(order="asc") == ids
    assert await listed(metadata=info.metadata) == ids[:1]
    assert await listed(started_after=later.started_at) == ids[1:]
    assert await listed(template="base") == ids[::-1] and await listed(template="other") == []

    await first.set_timeout(1000)
    end = (await first.get_info()).end_at
    assert end - info.end_at >= datetime.timedelta(seconds=900)
    twin = await Sandbox.connect(ids[0], timeout=50)
    assert await output(twin, 'echo "$A"') == ODD and (await twin.get_info()).end_at == end
    await twin.connect(timeout=2000)
    assert (await twin.get_info()).end_at > end

    sample = (await first.get_metrics())[-1]
    assert 0 < sample.mem_used < sample.mem_total == 700 << 20 and sample.disk_total > 0
    assert sample in await first.get_metrics(start=info.started_at)
    assert await first.get_metrics(end=info.started_at - datetime.timedelta(seconds=2)) == []

    reader = await first.commands.run("read a; echo $a", background=True, stdin=True)
    assert await first.pause() and not await first.pause() and not await first.is_running()
    assert await listed(state=[SandboxState.PAUSED]) == ids[:1]
    assert await listed(state=[SandboxState.RUNNING]) == ids[1:]
    paused = await first.get_info()
    assert paused.paused_expires_at - end > datetime.timedelta(days=29)
    with raises(e2b.TimeoutException, "paused"):
        await first.commands.run("true")
    await first.connect(timeout=60)
    assert (await first.get_info()).end_at < end
    await reader.send_stdin("still here\n")
    assert (await reader.wait()).stdout == "still here\n"

    await first.files.write("kept", "before")
    snapshot, named = await first.create_snapshot(), await first.create_snapshot(name="golden")
    await first.files.write("kept", "after")
    assert named.snapshot_id == "golden" and await Template.exists("golden")
    paginator, names = first.list_snapshots(limit=1), []
    while paginator.has_next:
        names += [each.snapshot_id for each in await paginator.next_items()]
    assert names == ["golden", snapshot.snapshot_id]
    assert await second.list_snapshots().next_items() == []
    restored = await Sandbox.create(snapshot.snapshot_id)
    assert await restored.files.read("kept") == "before"
    assert await Sandbox.delete_snapshot("golden") and not await Sandbox.delete_snapshot("golden")
    assert not await Template.exists("golden")
    forks = await first.fork(count=2, timeout=5000)
    await forks[0].files.write("kept", "changed")
    assert [await each.files.read("kept") for each in (first, forks[1])] == ["after", "after"]
    assert await output(forks[1], 'echo "$A" $PWD') == f"{ODD} /home/user"
    assert (await forks[1].get_info()).end_at - end > datetime.timedelta(seconds=3000)

    waiting = await second.commands.run("sleep 1000", background=True)
    assert await second.kill() and not await second.kill() and not await second.is_running()
    with raises(e2b.SandboxNotRunningException):
        await waiting.wait()
    for call in second.commands.run, second.files.read, second.files.list:
        with raises(e2b.SandboxNotRunningException):
            await call("/")
    for call in second.get_info, second.connect, second.pause, second.get_metrics, second.fork:
        with raises(e2b.SandboxNotFoundException):
            await call()


async def deadlines():
    sleeper = await Sandbox.create(lifecycle={"on_timeout": "pause", "paused_retention": 7200})
    waker = await Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    mortal = await Sandbox.create()
    await waker.files.write("kept", "yes")
    for each in sleeper, waker, mortal:
        await each.set_timeout(1)

    async def all_rest():
        return not await listed(state=[SandboxState.RUNNING])

    await until(all_rest)
    assert not await mortal.kill() and not await sleeper.is_running()
    assert (await sleeper.get_info()).lifecycle["paused_retention"] == 7200
    assert await waker.files.read("kept") == "yes"
    assert await output(await sleeper.connect(), "echo awake") == "awake"


async def commands():
    sandbox = await Sandbox.create(envs={"A": "box", "B": "box"})
    run = sandbox.commands.run
    assert await output(sandbox, "echo $(whoami) $PWD $HOME") == "user /home/user /home/user"
    assert await output(sandbox, "sudo whoami") == "root"
    assert await output(sandbox, "echo $(whoami) $PWD", user="root") == "root /root"
    assert await output(sandbox, "echo $A $B $PWD", envs={"B": "own"}, cwd="/tmp") == "box own /tmp"
    heard = []
    result = await run("echo é; echo err >&2", on_stdout=heard.append, on_stderr=heard.append)
    assert (result.stdout, result.stderr, sorted(heard)) == ("é\n", "err\n", ["err\n", "é\n"])
    assert await output(sandbox, "seq 1500000") == "\n".join(map(str, range(1, 1500001)))
    with raises(e2b.CommandExitException) as caught:
        await run("echo why >&2; exit 3")
    assert (caught[0].exit_code, caught[0].error, caught[0].stderr) == (3, "exit status 3", "why\n")
    with raises(e2b.InvalidArgumentException, "/missing"):
        await run("true", cwd="/missing")
    with raises(e2b.InvalidArgumentException, "nobody-here"):
        await run("true", user="nobody-here")
    with raises(e2b.TimeoutException):
        await run("sleep 1000", timeout=0.3)

    async def none_runs():
        return not await sandbox.commands.list()

    await until(none_runs)
    cat = await run("echo $$; exec cat", background=True, stdin=True)
    [process] = await sandbox.commands.list()
    assert (process.pid, process.cmd, process.args[-1]) == (
        cat.pid,
        "/bin/bash",
        "echo $$; exec cat",
    )
    await sandbox.commands.send_stdin(cat.pid, "one\n")
    await stream_input(sandbox.commands, cat.pid, "two\n", b"three\n")
    await sandbox.commands.close_stdin(cat.pid)
    assert (await cat.wait()).stdout == f"{cat.pid}\none\ntwo\nthree\n"

    left = await run("echo old; touch said; cat", background=True, stdin=True)
    await left.disconnect()
    await until(lambda: sandbox.files.exists("said"))
    found = await sandbox.commands.connect(left.pid)
    await found.send_stdin("new\n")
    await found.close_stdin()
    assert (await found.wait()).stdout == "new\n"

    doomed = await run("sleep 1000", background=True)
    assert await doomed.kill() and not await sandbox.commands.kill(doomed.pid)
    with raises(e2b.CommandExitException) as caught:
        await doomed.wait()
    assert (caught[0].exit_code, caught[0].error) == (-1, "signal: killed")
    with raises(e2b.NotFoundException):
        await sandbox.commands.connect(doomed.pid)

    shown = []
    listen = {} if IS_SYNC else {"on_data": shown.append}
    terminal = await sandbox.pty.create(PtySize(rows=30, cols=90), envs={"C": "pty"}, **listen)
    await terminal.disconnect()
    terminal = await sandbox.pty.connect(terminal.pid, **listen)
    await sandbox.pty.resize(terminal.pid, PtySize(rows=40, cols=100))
    await sandbox.pty.send_stdin(terminal.pid, b"echo $C $(stty size)\n")
    await stream_input(sandbox.pty, terminal.pid, b"exit\n")
    await terminal.wait(**({"on_pty": shown.append} if IS_SYNC else {}))
    assert b"pty 40 100" in b"".join(shown)
    other = await sandbox.pty.create(PtySize(rows=30, cols=90), **listen)
    assert await sandbox.pty.kill(other.pid) and not await sandbox.pty.kill(other.pid)

    await sandbox.git.init("repo")
    await sandbox.files.write("repo/new", "")
    assert (await sandbox.git.status("repo")).untracked_count == 1


async def files():
    sandbox = await Sandbox.create()
    fs = sandbox.files
    written = await fs.write(f"deep/{ODD}", "é")
    assert (written.name, written.path) == (ODD, f"/home/user/deep/{ODD}")
    assert await fs.read(f"~/deep/../deep/{ODD}") == "é"
    for data, options in [
        (BYTES, {}),
        (BYTES, {"gzip": True}),
        (io.BytesIO(BYTES), {}),
        (feed(BYTES[:5], BYTES[5:]), {"gzip": True}),
    ]:
        await fs.remove("big")
        await fs.write("big", data, **options)
        assert await fs.read("big", format="bytes", gzip=True) == BYTES
    stream = await fs.read("big", format="stream")
    assert b"".join(stream if IS_SYNC else [each async for each in stream]) == BYTES
    many = await fs.write_files([{"path": f"deep/er/{n}", "data": "x" * n} for n in range(3)])
    assert [await fs.read(each.path) for each in many] == ["", "x", "xx"]

    assert (await fs.write("noted", "1", metadata={"Kind": ODD[:-1]})).metadata == {
        "kind": ODD[:-1]
    }
    await sandbox.commands.run("chmod 640 noted; ln -s deep link")
    info, link = await fs.get_info("noted"), await fs.get_info("link")
    assert (info.type, info.size, info.metadata) == (FileType.FILE, 1, {"kind": ODD[:-1]})
    assert (info.mode, info.permissions) == (0o640, "-rw-r-----")
    assert (info.owner, info.group) == ("user", "user") and info.modified_time.year > 2000
    assert (link.type, link.symlink_target_type) == (FileType.SYMLINK, FileType.DIR)
    assert link.symlink_target == "/home/user/deep"
    assert await fs.make_dir("deep/z/y") and not await fs.make_dir("deep/z")
    assert [each.name for each in await fs.list("deep")] == [ODD, "er", "z"]
    assert [each.name for each in await fs.list("deep", depth=2)] == [ODD, "er", *"012zy"]
    await sandbox.commands.run("mkdir wide; cd wide; touch {1..1200}")
    assert len(await fs.list("wide")) == 1200
    assert (await fs.rename("noted", "moved/on")).path == "/home/user/moved/on"
    await fs.remove("deep")
    assert [await fs.exists(name) for name in ("moved/on", "noted", "deep")] == [True, False, False]
    for call in fs.read, fs.get_info, fs.list:
        with raises(e2b.FileNotFoundException):
            await call("noted")
    with raises(e2b.InvalidArgumentException, "directory"):
        await fs.read("moved")
    with raises(e2b.SandboxException, "Permission denied"):
        await fs.write("/etc/mine", "no")
    assert (await fs.write("mine", "yes", user="root")).path == "/root/mine"
    assert (await fs.get_info("/root/mine", user="root")).owner == "root"

    assert fetch(sandbox.download_url("big", use_signature_expiration=100)) == (200, BYTES)
    upload = sandbox.upload_url(ODD)
    assert fetch(upload, "POST", b"signed", Content_Type="application/octet-stream")[0] == 200
    assert await fs.read(ODD) == "signed"
    assert fetch(upload)[0] == fetch(sandbox.download_url("big").replace("big", "link"))[0] == 401
    assert fetch(sandbox.download_url("big", use_signature_expiration=-5))[0] == 401
    assert fetch(sandbox.download_url("mine", user="root")) == (200, b"yes")

    events = []
    listen = [] if IS_SYNC else [events.append]
    watch = await fs.watch_dir("moved", *listen, recursive=True, include_entry=True)
    await fs.write("moved/on", "again")
    await sandbox.commands.run("cd moved; chmod 600 on; mv on off; rm off; mkdir sub")
    await fs.write("moved/sub/new", "1")

    async def all_seen():
        events.extend(await watch.get_new_events() if IS_SYNC else [])
        return ("sub/new", FilesystemEventType.WRITE) in [(e.name, e.type) for e in events]

    await until(all_seen)
    await watch.stop()
    seen = list(dict.fromkeys(f"{event.type.value} {event.name}" for event in events))
    assert seen == [
        *("write on", "chmod on", "rename on", "create off", "remove off"),
        *("create sub", "create sub/new", "write sub/new"),
    ], seen
    assert events[-1].entry.path == "/home/user/moved/sub/new"
    with raises(e2b.FileNotFoundException):
        await fs.watch_dir("missing", *listen)


async def network():
    """The key may reach a.test and b.test, which answer with the length of the header X-Added."""

    async def reach(sandbox):
        script = "for h in a b c; do curl -s https://$h.test/ || echo -n -; done"
        return await output(sandbox, script)

    rules = {"a.test": [{"transform": {"headers": {"X-Added": "a secret value"}}}]}
    assert await reach(await Sandbox.create(allow_internet_access=True)) == "00-"
    assert await reach(await Sandbox.create(allow_internet_access=False)) == "---"
    only_a = {"allow_out": ["a.test"], "deny_out": [e2b.ALL_TRAFFIC], "rules": rules}
    sandbox = await Sandbox.create(network=only_a)
    assert await reach(sandbox) == "14--" and "secret value" not in await output(sandbox, "env")
    shown = (await sandbox.get_info()).network
    assert shown["allow_out"] == ["a.test"] and "X-Added" in str(shown["rules"]["a.test"])
    assert "secret" not in str(shown)
    await sandbox.update_network({"allow_out": ["b.test"]})
    with raises(e2b.CommandExitException) as caught:
        await sandbox.commands.run("curl https://a.test/")
    assert "a.test" in caught[0].error
    with raises(e2b.SandboxException, "c.test"):
        await sandbox.update_network({"allow_out": ["c.test"]})
    assert await reach(sandbox) == "-0-"
    await sandbox.update_network({"rules": {"b.test": rules["a.test"]}})
    assert await reach(sandbox) == "014-"
    await sandbox.update_network({"allow_internet_access": False})
    assert await reach(sandbox) == "---"

    private = await Sandbox.create(network={"allow_public_traffic": False})
    for each in sandbox, private:
        await each.files.write("page", each.sandbox_id)
        await each.commands.run("python3 -m http.server 8000", background=True)
    for each in sandbox, private:
        await each.commands.run("until curl -s localhost:8000; do sleep 0.05; done")
    assert fetch(f"http://{sandbox.get_host(8000)}/page") == (200, sandbox.sandbox_id.encode())
    url = f"http://{private.get_host(8000)}/page"
    assert (
        fetch(url)[0] == fetch(url, E2B_Traffic_Access_Token=sandbox.traffic_access_token)[0] == 401
    )
    assert fetch(url, E2B_Traffic_Access_Token=private.traffic_access_token)[0] == 200


RICH = """
class Rich:
    def _repr_html_(self): return "<b>x</b>"
    def _repr_png_(self): return b"picture"
    def _repr_mimebundle_(self, **_):
        table = {"columns": ["a", "b"], "data": [[1, 2], [3, 4]]}
        return {"application/vnd.hutch.table+json": table, "text/odd": "odd"}
display({"k": 1})
Rich()
"""


async def code():
    sandbox = await Interpreter.create(envs={"A": "box"})
    run = sandbox.run_code
    heard = []
    first = await run("x = 20; print('a\\u2028b')", on_stdout=heard.append)
    assert "".join(first.logs.stdout) == "".join(each.line for each in heard) == "a\u2028b\n"
    second = await run("x + 22")
    assert (second.text, second.execution_count) == ("42", 2)
    where = "import os, getpass; ' '.join([getpass.getuser(), os.getcwd(), os.environ['A']])"
    assert (await run(where, envs={"A": "cell"})).text == "user /home/user cell"
    assert (await run(where)).text == "user /home/user box"
    failed = await run("import sys; print('e', file=sys.stderr); 1 / 0", on_error=heard.append)
    assert failed.error == heard[-1] and failed.error.name == "ZeroDivisionError"
    assert "".join(failed.logs.stderr) == "e\n" and "1 / 0" in failed.error.traceback
    shown, rich = (await run(RICH, on_result=heard.append)).results
    assert (shown.json, shown.is_main_result, heard[-1].html) == ({"k": 1}, False, "<b>x</b>")
    assert base64.b64decode(rich.png) == b"picture" and rich.extra == {"text/odd": "odd"}
    assert rich.data == {"a": [1, 3], "b": [2, 4]}
    with raises(e2b.TimeoutException):
        await run("while True: pass", timeout=0.3)
    assert (await run("x")).text == "20" and await sandbox.commands.list() == []
    assert (await run("[1].length + 1", language="js")).text == "2"
    assert "".join((await run("echo $A", language="bash")).logs.stdout) == "box\n"
    with raises(e2b.SandboxException, "'r'"):
        await run("1", language="r")

    context = await sandbox.create_code_context(cwd="/tmp")
    assert (await run(where, context=context)).text == "user /tmp box"
    assert (await run("x", context=context)).error.name == "NameError"
    assert context in await sandbox.list_code_contexts()
    await sandbox.restart_code_context(context)
    assert (await run("os", context=context)).error.name == "NameError"
    await sandbox.remove_code_context(context)
    with raises(e2b.NotFoundException):
        await run("1", context=context)
    await sandbox.pause()
    assert (await (await sandbox.connect()).run_code("x")).text == "20"
    await sandbox.kill()
    with raises(e2b.TimeoutException, "was not found"):
        await run("1")


async def refusals():
    """STRANGERS_KEY is another principal's, and REVOKED_KEY is no longer in force."""
    for mention, options in {
        "no-such-template": {"template": "no-such-template"},
        "mcp": {"mcp": {"fetch": {}}},
        "iam": {"iam": {"tokens": {"t": {"audience": "a", "token_type": "JWT-SVID"}}}},
        "volumeMounts": {"volume_mounts": {"/mnt": "v"}},
        "autoPauseMemory": {"lifecycle": {"on_timeout": {"action": "pause", "mode": "filesystem"}}},
        "metadata": {"metadata": {"hutch.e2b.private": ""}},
        "egressProxy": {"network": {"egress_proxy": {"address": "proxy.test:1"}}},
        "dnsServers": {"network": {"dns_servers": ["192.0.2.1"]}},
        "maskRequestHost": {"network": {"mask_request_host": "a"}},
        "httpsPorts": {"network": {"https_ports": [1]}},
        "exposeLocalhostPorts": {"network": {"expose_localhost_ports": False}},
        "denyOut": {"network": {"deny_out": ["192.0.2.1"]}},
        "range": {"network": {"allow_out": ["192.0.2.0/24"]}},
        "c.test": {"network": {"allow_out": ["c.test"]}},
        "${e2b.": {
            "network": {
                "rules": {"a.test": [{"transform": {"headers": {"A": "${e2b.secrets.A}"}}}]}
            }
        },
        "413": {"envs": {"A": "x" * (2 << 20)}},
    }.items():
        with raises(e2b.SandboxException, mention):
            await Sandbox.create(**options)
    assert await listed() == []

    sandbox = await Sandbox.create()
    for mention, call in {
        "memory: false": lambda: sandbox.pause(mode="filesystem"),
        "requireHealthyGuest": lambda: sandbox.pause(strict=True),
        "memory: true": lambda: sandbox.create_snapshot(mode="full"),
        "snapshot of its files": lambda: sandbox.connect(on_resume="reboot"),
        "paused-retention": lambda: sandbox.set_paused_retention(7200),
        "256 KiB": lambda: sandbox.commands.run("x" * 300_000),
    }.items():
        with raises(e2b.SandboxException, mention):
            await call()
    with raises(Exception, "does not support E2B's POST /volumes"):
        e2b.Volume.create("v")
    with raises(Exception, "does not support E2B's POST /v3/templates"):
        e2b.Template.build(e2b.Template().from_base_image(), "t")

    for key in "e2b_" + "0" * 40, os.environ["REVOKED_KEY"]:
        with raises(e2b.AuthenticationException):
            await Sandbox.create(api_key=key)
    stranger = {"api_key": os.environ["STRANGERS_KEY"]}
    with raises(e2b.SandboxNotFoundException):
        await Sandbox.connect(sandbox.sandbox_id, **stranger)
    assert not await Sandbox.kill(sandbox.sandbox_id, **stranger)
    assert await Sandbox.list(**stranger).next_items() == []
    assert await output(sandbox, "echo unharmed") == "unharmed"


async def main():
    for area in sys.argv[2:]:
        await globals()[area]()
        for each in await listed():
            assert await Sandbox.kill(each)
        print(area)


asyncio.run(main())
