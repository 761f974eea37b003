"""Makes every supported call of Daytona's Python SDK. Usage: tour.py PART...

Beside the variables of `hutch env daytona`, it needs HUTCH (the program), STRANGERS_KEY, and a key
that may reach site.example and other.example.
"""

import contextlib
import functools
import http.client
import io
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import daytona as root
from blocking import Blocking, settle

HAS_NAMESPACES = hasattr(root, "V0_API_URL")
if HAS_NAMESPACES:
    import daytona.v0 as sdk
else:
    sdk = root

Params = sdk.CreateSandboxFromSnapshotParams
BINARY = random.Random(1).randbytes(3_000_000)
AWKWARD_NAMES = ["plain", "with space", "ünï-☃", 'quote"; name="x', "back\\slash", "%41+"]


def hutch(*args):
    return subprocess.run([os.environ["HUTCH"], *args], check=True, stdout=subprocess.PIPE).stdout


@contextlib.contextmanager
def raises(kind, mention=""):
    try:
        yield
    except kind as error:
        assert mention in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def until(condition):
    while not condition():
        time.sleep(0.02)


def sh(sandbox, command, **options):
    done = sandbox.process.exec(command, **options)
    assert done.exit_code == 0, done
    return done.result


def is_running(sandbox, command_line):
    return sandbox.process.exec(f"pgrep -xf '{command_line}'").exit_code == 0


def in_session(sandbox, session, command, **options):
    request = sdk.SessionExecuteRequest(command=command, **options)
    return sandbox.process.execute_session_command(session, request)


def check_life_cycle(daytona, sandbox, connect):
    assert (sandbox.state, sandbox.name, sandbox.snapshot) == ("started", "main", "host")
    assert sandbox.labels == {"team": "a=b & c", "code-toolbox-language": "python"}
    assert daytona.get(sandbox.id).name == "main" and daytona.get("main").id == sandbox.id
    with raises(sdk.DaytonaConflictError, "main"):
        daytona.create(Params(name="main"))

    resources = sdk.Resources(cpu=1, memory=1, disk=2)
    other = daytona.create(
        sdk.CreateSandboxFromImageParams(
            image="host", resources=resources, os_user="root", auto_stop_interval=7, ttl_minutes=9
        )
    )
    shown = json.loads(hutch("inspect", "--json", other.id))
    limits = [shown["limits"][name] for name in ("cpus", "memory", "disk", "ttl")]
    assert (limits, shown["idle"]) == ([1, 1 << 30, 2 << 30, 540], 420)
    assert (other.cpu, other.memory, other.disk, other.auto_stop_interval) == (1, 1, 2, 7)
    other.fs.upload_file(b"", "/etc/mine")
    assert sh(other, "whoami; stat -c %U /etc/mine") == "root\nroot\n"
    assert other.labels == {"code-toolbox-language": "python"}
    earlier = other.auto_destroy_at
    other.set_ttl(30)
    other.refresh_data()
    assert other.auto_destroy_at > earlier

    def listed(**query):
        return {found.id for found in daytona.list(sdk.ListSandboxesQuery(**query))}

    assert listed() == listed(limit=1) == {sandbox.id, other.id}
    assert listed(labels={"team": "a=b & c"}) == listed(name="MA", limit=1) == {sandbox.id}
    assert listed(id=other.id[:9], snapshots=["x", "host"]) == {other.id}
    assert listed(labels={"team": "a"}) == listed(snapshots=["x"]) == set()

    other.process.create_session("s")
    sh(other, "sleep 701 &")
    other.stop()
    other.stop()
    assert other.state == "stopped" and listed(
        states=[sdk.SandboxState.STOPPED, sdk.SandboxState.ERROR]
    ) == {other.id}
    with raises(sdk.DaytonaConflictError, "is stopped"):
        other.process.exec("true")
    other.start()
    assert other.state == "started" and other.fs.download_file("/etc/mine") == b""
    assert other.process.list_sessions() == [] and not is_running(other, "sleep 701")

    hutch("snapshot", other.id, other.id + "-saved")
    daytona.delete(other.inner, wait=True)
    assert other.state == "destroyed" and listed() == {sandbox.id}
    with raises(sdk.DaytonaNotFoundError):
        daytona.get(other.id)

    copy = daytona.create(Params(snapshot=other.id + "-saved", ephemeral=True, ttl_minutes=0))
    assert copy.auto_destroy_at is None and sh(copy, "ls /etc/mine") == "/etc/mine\n"
    copy.stop()
    assert listed() == {sandbox.id}


def check_commands(daytona, sandbox, connect):
    process = sandbox.process
    done = process.exec("echo one; echo two >&2; echo three; exit 3")
    assert (done.exit_code, done.result) == (3, "one\ntwo\nthree\n")
    said = sh(sandbox, 'echo "$PWD $OF_BOX $OWN"', cwd="/tmp", env={"OWN": "'$x\""})
    assert said == "/tmp from create '$x\"\n"
    assert sh(sandbox, r"printf 'a\0\377☃'; cat") == "a\0\ufffd☃"
    assert "syntax error" in process.exec("if then").result
    assert sh(sandbox, "sudo whoami") == "root\n"
    assert (sandbox.get_work_dir(), sandbox.get_user_home_dir()) == ("/workspace", "/home/user")
    assert sh(sandbox, "seq 500000") == "".join(f"{n}\n" for n in range(1, 500001))
    long = sh(sandbox, "head -c 5242880 /dev/zero | tr '\\0' x")
    assert long == "x" * (2 << 20) + "\n[hutch: 1048576 bytes left out]\n" + "x" * (2 << 20)

    with raises(sdk.DaytonaProcessExecutionTimeoutError):
        process.exec("sleep 702", timeout=1)
    assert not is_running(sandbox, "sleep 702")
    assert process.exec("exit 124", timeout=60).exit_code == 124

    code = "import os, sys\nprint(sys.argv[1:], os.environ['A'], '''\"$(id)\"''')\n1 / 0"
    done = process.code_run(code, sdk.CodeRunParams(argv=["-x", "a b"], env={"A": "1"}))
    assert done.exit_code == 1 and done.artifacts.stdout == done.result
    assert done.result.startswith("['-x', 'a b'] 1 \"$(id)\"\nTraceback")
    assert process.code_run("print(1)#".ljust(131071, "x")).result == "1\n"
    with raises(Exception, "131071 bytes"):  # here the SDK lets its generated client's errors out
        process.code_run("print(1)#".ljust(131072, "x"))


def check_sessions(daytona, sandbox, connect):
    process = sandbox.process
    name, other = "a session/☃", "other"
    process.create_session(name)
    process.create_session(other)
    with raises(sdk.DaytonaConflictError, "already exists"):
        process.create_session(name)
    first = in_session(sandbox, name, "cd /tmp; kept=1; echo out; echo err >&2; false")
    assert (first.exit_code, first.stdout, first.stderr) == (1, "out\n", "err\n")
    assert sorted(first.output.split()) == ["err", "out"]
    assert in_session(sandbox, name, "echo $PWD $kept").stdout == "/tmp 1\n"
    assert in_session(sandbox, other, "echo $PWD $kept").stdout == "/workspace\n"

    text = 'echo ?; read -r a; echo "got $a"; echo oops >&2; exit 5'
    asked = in_session(sandbox, name, text, run_async=True).cmd_id
    assert process.get_session_command(name, asked).exit_code is None
    until(lambda: process.get_session_command_logs(name, asked).stdout == "?\n")
    process.send_session_command_input(name, asked, "yes")
    until(lambda: process.get_session_command(name, asked).exit_code == 5)
    logs = process.get_session_command_logs(name, asked)
    assert (logs.stdout, logs.stderr) == ("?\ngot yes\n", "oops\n")
    with raises(sdk.DaytonaCommandAlreadyCompletedError):
        process.send_session_command_input(name, asked, "late")
    with raises(sdk.DaytonaProcessNotFoundError):
        process.get_session_command(other, asked)

    commands = process.get_session(name).commands
    assert [command.exit_code for command in commands] == [1, 0, 5]
    assert (commands[2].id, commands[2].command) == (asked, text)
    sessions = [(one.session_id, len(one.commands)) for one in process.list_sessions()]
    assert sessions == [(name, 3), (other, 1)]

    # It goes on only once its first line has been seen.
    text = "echo 1; until rm go 2>&-; do sleep .02; done; seq 2 200000; echo ☃ >&2"
    followed, out, err = in_session(sandbox, name, text, run_async=True).cmd_id, [], []

    def on_stdout(piece):
        if not out:
            hutch("exec", sandbox.id, "--", "touch", "/tmp/go")
        out.append(piece)

    process.get_session_command_logs_async(name, followed, on_stdout, err.append)
    assert ("".join(out).split(), "".join(err)) == ([str(n) for n in range(1, 200001)], "☃\n")

    in_session(sandbox, name, "sleep 703 &")
    in_session(sandbox, name, "sleep 704", run_async=True)
    in_session(sandbox, other, "sleep 705", run_async=True)
    until(lambda: all(is_running(sandbox, f"sleep {n}") for n in (703, 704, 705)))
    process.delete_session(name)
    assert [is_running(sandbox, f"sleep {n}") for n in (703, 704, 705)] == [False, False, True]
    with raises(sdk.DaytonaProcessNotFoundError, name):
        in_session(sandbox, name, "true")
    process.create_session(name)
    assert in_session(sandbox, name, "echo $PWD $kept $OF_BOX").stdout == "/workspace from create\n"
    assert len(process.get_session(name).commands) == 1
    for session in (name, other):
        process.delete_session(session)


def check_files(daytona, sandbox, connect):
    fs = sandbox.fs
    fs.upload_file(BINARY, "deep/er/blob")
    assert fs.download_file("/workspace/deep/er/blob") == BINARY
    fs.download_file("deep/er/blob", "local")
    assert Path("local").read_bytes() == BINARY
    fs.upload_file("local", "from-disk")
    fs.upload_file_stream(io.BytesIO(BINARY), "streamed")
    assert b"".join(fs.download_file_stream("streamed")) == BINARY
    sh(sandbox, "cmp from-disk streamed")

    paths = [f"names/{name}" for name in AWKWARD_NAMES]
    fs.upload_files([])
    fs.upload_files([sdk.FileUpload(path.encode(), path) for path in paths])
    missing, *found = fs.download_files([sdk.FileDownloadRequest(p) for p in ["none", *paths]])
    assert [file.result for file in found] == [path.encode() for path in paths]
    assert (missing.result, missing.error_details.code) == (None, "FILE_NOT_FOUND")
    assert {entry.name for entry in fs.list_files("names")} == set(AWKWARD_NAMES)
    fs.move_files("names/plain", "a\r\nb")
    assert fs.download_file("a\r\nb") == b"names/plain"

    fs.create_folder("deep/made", "750")
    info = fs.get_file_info("deep/made/")
    assert (info.name, info.is_dir, info.mode) == ("made", True, "drwxr-x---")
    assert (info.permissions, info.owner, info.group) == ("0750", "1000", "1000")
    fs.move_files("deep/er/blob", "deep/made/moved")
    assert fs.get_file_info("deep/made/moved").size == len(BINARY)
    assert [entry.path for entry in fs.list_files("deep")] == ["deep/er", "deep/made"]
    sh(sandbox, "chmod 0 deep/er; mkdir many; cd many; seq 2500 | xargs touch")
    assert [entry.name for entry in fs.list_files("deep", depth=2)] == ["er", "made", "moved"]
    assert len({entry.name for entry in fs.list_files("many")}) == 2500
    fs.delete_file("streamed")
    with raises(sdk.DaytonaConflictError):
        fs.delete_file("many")
    fs.delete_file("many", recursive=True)
    sh(sandbox, "test ! -e many -a ! -e streamed")

    for call in (fs.download_file, fs.get_file_info, fs.list_files, fs.delete_file):
        with raises(sdk.DaytonaFileNotFoundError):
            call("none")
    with raises(sdk.DaytonaInvalidFilePathError):
        fs.download_file("deep")
    with raises(sdk.DaytonaFileAccessDeniedError):
        fs.download_file("deep/er/file")
    with raises(sdk.DaytonaError, "Permission denied"):
        fs.upload_files([sdk.FileUpload(BINARY, "/etc/no"), sdk.FileUpload(b"yes", "after")])
    assert fs.download_file("after") == b"yes"


def check_previews(daytona, sandbox, connect):
    sh(sandbox, "echo hello >page; python3 -m http.server -b 127.0.0.1 8000 &>/dev/null &")
    sh(sandbox, "until curl -s localhost:8000; do sleep .02; done")
    link = sandbox.get_preview_link(8000)
    url = urlsplit(link.url)
    assert url.port == urlsplit(os.environ["DAYTONA_API_URL"]).port, link.url

    def fetch(headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", url.port)) as connection:
            connection.request("GET", "/page", headers={"Host": url.netloc, **headers})
            response = connection.getresponse()
            return response.status, response.read()

    assert fetch({"x-daytona-preview-token": link.token}) == (200, b"hello\n")
    assert fetch({})[0] == 401


def check_network(daytona, sandbox, connect):
    def reached(box):
        hosts = ("site.example", "other.example")
        return [box.process.exec(f"curl -sf http://{host}/").exit_code == 0 for host in hosts]

    assert reached(sandbox) == [True, True] and not sandbox.network_block_all
    narrow = daytona.create(Params(domain_allow_list="site.example", auto_delete_interval=-1))
    shut = daytona.create(Params(network_block_all=True, auto_pause_interval=3))
    assert (reached(narrow), reached(shut)) == ([True, False], [False, False])
    assert shut.network_block_all and shut.auto_stop_interval == 3
    narrow.delete()
    shut.delete()
    with raises(sdk.DaytonaForbiddenError, "third.example"):
        daytona.create(Params(domain_allow_list="site.example, third.example"))


def check_refusals(daytona, sandbox, connect):
    refused = {
        "public": Params(public=True),
        "volumes": Params(volumes=[sdk.VolumeMount(volume_id="v", mount_path="/v")]),
        "secrets": Params(secrets={"A": "b"}),
        "target": Params(target="eu"),
        "autoArchiveInterval": Params(auto_archive_interval=5),
        "autoDeleteInterval": Params(auto_delete_interval=5),
        "networkAllowList": Params(network_allow_list="192.0.2.0/24"),
        "gpu": sdk.CreateSandboxFromImageParams(image="host", resources=sdk.Resources(gpu=1)),
        "buildInfo": sdk.CreateSandboxFromImageParams(image=sdk.Image.base("a").workdir("/b")),
    }
    for name, params in refused.items():
        with raises(sdk.DaytonaUnprocessableEntityError, name):
            daytona.create(params)
    routes = {
        "/git/status": lambda: sandbox.git.status("."),
        "/labels": lambda: sandbox.set_labels({}),
        "/entrypoint": sandbox.process.get_entrypoint_session,
        "/snapshots": daytona.snapshot.list,
    }
    for name, call in routes.items():
        with raises(sdk.DaytonaUnprocessableEntityError, name):
            call()
    with raises(sdk.DaytonaBadRequestError, "minCpu"):
        daytona.list(sdk.ListSandboxesQuery(min_cpu=1))
    with raises(sdk.DaytonaNotFoundError, "no-such-snapshot"):
        daytona.create(Params(snapshot="no-such-snapshot"))
    with raises(sdk.DaytonaError, "at most 1 MiB"):
        sandbox.process.exec("#" * (1 << 20))
    assert [found.id for found in daytona.list()] == [sandbox.id]


def check_keys_and_dead_boxes(daytona, sandbox, connect):
    with connect("hutch_" + "0" * 64) as nobody, raises(sdk.DaytonaAuthenticationError):
        nobody.create()
    with connect(os.environ["STRANGERS_KEY"]) as stranger:
        assert stranger.list() == []
        with raises(sdk.DaytonaNotFoundError):
            stranger.get(sandbox.id)

    key = json.loads(hutch("key", "create", "--json"))
    with connect(key["key"]) as colleague:
        same = colleague.get(sandbox.id)
        assert sh(same, "echo in") == "in\n"
        hutch("key", "revoke", key["id"])
        with raises(sdk.DaytonaAuthenticationError):
            same.process.exec("true")

    dead = daytona.create()
    hutch("renew", dead.id, "--ttl", "1ms")
    until(lambda: json.loads(hutch("inspect", "--json", dead.id))["state"] == "ended")
    for call in (dead.refresh_data, dead.start, dead.process.list_sessions, dead.get_work_dir):
        with raises(sdk.DaytonaNotFoundError, "has ended"):
            call()
    with raises(sdk.DaytonaError, "404"):
        dead.fs.download_file("/etc/hostname")
    with raises(sdk.DaytonaError, "has ended"):
        dead.fs.upload_file(b"", "file")
    dead.delete()
    assert sh(sandbox, "echo unharmed") == "unharmed\n"


@contextlib.contextmanager
def connected(kind, key=None):
    async def make():
        return [kind(root.DaytonaConfig(api_key=key) if key else None)]

    (client,) = settle(make())
    try:
        yield Blocking(client.v0 if HAS_NAMESPACES else client)
    finally:
        if hasattr(client, "close"):
            settle(client.close())


def tour(kind):
    connect = functools.partial(connected, kind)
    with connect() as daytona:
        sandbox = daytona.create(
            Params(name="main", labels={"team": "a=b & c"}, env_vars={"OF_BOX": "from create"})
        )
        for name, check in globals().items():
            if name.startswith("check_"):
                check(daytona, sandbox, connect)
        sandbox.delete()


def langchain():
    from langchain_daytona import DaytonaSandbox

    sandbox = root.Daytona().create()
    backend = DaytonaSandbox(sandbox=sandbox, sync_polling_interval=0.01)
    assert backend.id == sandbox.id
    done = backend.execute("echo out; echo err >&2; exit 3")
    assert (done.output, done.exit_code) == ("out\n\n<stderr>err</stderr>", 3)
    late = backend.execute("echo begun; sleep 706", timeout=2)
    assert late.exit_code == 124 and not is_running(sandbox, "sleep 706")

    assert backend.upload_files([("/tmp/a/blob", BINARY)])[0].error is None
    blob, missing = backend.download_files(["/tmp/a/blob", "/tmp/none"])
    assert (blob.content, missing.error) == (BINARY, "file_not_found")
    assert backend.write("/tmp/b/notes.txt", "one\ntwo ☃\n").error is None
    assert backend.edit("/tmp/b/notes.txt", "one", "1").occurrences == 1
    assert backend.read("/tmp/b/notes.txt").file_data["content"].split("\n")[:2] == ["1", "two ☃"]
    assert [entry["path"] for entry in backend.ls("/tmp/b").entries] == ["/tmp/b/notes.txt"]
    assert [match["line"] for match in backend.grep("two", "/tmp/b").matches] == [2]
    assert len(backend.glob("*.txt", "/tmp/b").matches) == 1

    # Each command has a session of its own, and there are more of them than a box has shells.
    for _ in range(70):
        assert backend.execute("echo $PWD $left; cd /; left=1").output == "/workspace\n"
    assert sandbox.process.list_sessions() == []
    sandbox.delete()


def v2():
    with root.Daytona() as client, raises(root.DaytonaUnprocessableEntityError, "Daytona().v0"):
        client.v2.create("host")


PARTS = {
    "sync": lambda: tour(root.Daytona),
    "async": lambda: tour(root.AsyncDaytona),
    "langchain": langchain,
    "v2": v2,
}

for part in sys.argv[1:]:
    PARTS[part]()
    print(part, flush=True)
