import pytest

from harness.box import FOREVER
from harness.settings import need

ASKS_FOR_A_PASSWORD = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="mock"')
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 8000), Handler)
print("listening", flush=True)
server.serve_forever()
"""
GIT = "git -c user.name=Agent -c user.email=agent@example.invalid"
DESCRIPTOR_PATHS = (
    "cat <(echo a); echo b >/dev/stderr; echo c | cat /dev/stdin; echo d >/dev/stdout"
)


@pytest.mark.smoke
def test_the_user_has_a_name_a_home_and_the_usual_devices(box):
    assert box.ok("id -u; id -g; id -un; id -G").split() == ["1000", "1000", "user", "1000"]
    assert box.ok("uname -n").strip() == box.host_name
    box.ok('for d in "$HOME" /workspace /out /tmp /var/tmp /dev/shm; do touch "$d/f" || exit; done')
    box.ok("for d in null zero full random urandom tty ptmx; do test -c /dev/$d || exit; done")
    assert box.ok("head -c8 /dev/urandom | wc -c; stat -c %a /tmp").split() == ["8", "1777"]


def test_descriptor_paths_work(box):
    result = box.exec(["bash", "-ec", DESCRIPTOR_PATHS])
    assert (result["stdout"], result["stderr"]) == ("a\nc\nd\n", "b\n")
    assert box.ok("cat /dev/stdin", stdin="given") == "given"
    on_terminal = box.ok(["bash", "-ec", DESCRIPTOR_PATHS], tty={"rows": 24, "cols": 80})
    assert on_terminal.split() == ["a", "b", "c", "d"]


@pytest.mark.as_root
@pytest.mark.parametrize("user", ["root", "user", "1234:1234"])
def test_descriptor_paths_work_for_every_user(hutch, user):
    result = hutch.create("--root").exec(["bash", "-ec", DESCRIPTOR_PATHS], user=user)
    assert (result["stdout"], result["stderr"]) == ("a\nc\nd\n", "b\n")


def test_dev_shm_holds_512_mb_and_process_pools_work(box):
    assert box.ok("head -c 512M /dev/zero >/dev/shm/big; stat -c %s /dev/shm/big") == "536870912\n"
    pool = (
        "import concurrent.futures as f; print(sum(f.ProcessPoolExecutor().map(abs, range(-9,0))))"
    )
    assert box.python(pool) == "45\n"


def test_the_usual_ports_are_free_and_localhost_resolves(hutch, box):
    code = """
import socket
for port in 80, 443, 3000, 5000, 5173, 8000, 8080, 8888, 9000:
    with socket.create_server(("", port)):
        socket.create_connection(("localhost", port)).close()
print(socket.gethostbyname(socket.gethostname()))
"""
    sockets = box.ok("tail -qn+2 /proc/net/tcp /proc/net/udp").splitlines()
    # The door's own: TCP port 1 and UDP port 53 of 127.0.0.1.
    own = ["0100007F:0035"] if hutch.tier == "gvisor" else ["0100007F:0001", "0100007F:0035"]
    assert [line.split()[1] for line in sockets] == own
    assert box.python(code).startswith("127.")


def test_the_workload_cannot_kill_its_runtime(box):
    # `kill -1` is only sent once it is certain that it stays inside.
    assert box.ok("cat /proc/1/comm; id -u") == "guest\n1000\n"
    box.ok("cd /usr", shell="main")
    process = box.start(FOREVER.split())
    box.exec("kill -9 1; kill -STOP 1; kill -TERM 1; kill -9 -1")
    assert box.result(process)["reason"] == "signaled"
    box.exec("find /tmp /var/tmp /dev/shm /home/user /workspace -mindepth 1 -delete")
    assert box.ok("echo alive") == "alive\n"
    assert box.ok("echo alive", shell="main") == "alive\n"


@pytest.mark.parametrize("fields", [{}, {"shell": "main"}], ids=["plain", "persistent-shell"])
def test_no_pager_editor_or_prompt_captures_git(box, fields):
    need("git")
    box.until_printed(box.start(["python3", "-c", ASKS_FOR_A_PASSWORD]), b"listening")
    box.ok(f'git init -q . && {GIT} commit -q --allow-empty -m "$(seq 500)"')
    assert "500" in box.ok("git log", **fields)
    assert box.exec(f"{GIT} commit --allow-empty", **fields)["exit_code"] == 1
    clone = box.exec("git clone http://127.0.0.1:8000/private.git", **fields)
    assert clone["exit_code"] == 128
    assert "Username" in clone["stdout"] + clone["stderr"]


def test_git_commits_branches_and_clones(box):
    need("git")
    script = f"""set -e
        git init -q -b main a; cd a; echo 1 >f; git add f; {GIT} commit -qm one
        git switch -qc topic; echo 2 >f; {GIT} commit -qam two; git gc -q
        git clone -q . ../b; git -C ../b fsck; git -C ../b log --format=%s"""
    assert box.ok(script) == "two\none\n"


def test_make_and_gcc_build_a_threaded_program(box):
    need("gcc", "make")
    source = b"""#include <pthread.h>
        #include <stdio.h>
        static void *greet(void *text) { puts(text); return NULL; }
        static pthread_t t;
        int main(void) { return pthread_create(&t, 0, greet, "hi") || pthread_join(t, 0); }
    """
    box.write("hello.c", source)
    box.write("Makefile", b"LDLIBS = -pthread\nhello: hello.o\n")
    assert box.ok("make -sj2 && ./hello") == "hi\n"


def test_python_makes_a_venv_and_uses_multiprocessing(box):
    code = b"""import multiprocessing, sqlite3, ssl, sys
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(sys.prefix, sum(pool.map(abs, [-1, -2])))
"""
    box.write("pools.py", code)
    box.ok("/usr/bin/python3 -m venv env && env/bin/pip --version")
    assert box.ok("env/bin/python pools.py") == "/workspace/env 3\n" * 3


def test_node_serves_spawns_and_uses_workers(box):
    need("node")
    code = """
        const {Worker} = require("worker_threads"), http = require("http");
        require("fs").promises.writeFile("f", "file").then(() => {
            const text = require("child_process").execSync("cat f");
            const server = http.createServer((_, reply) => reply.end(text)).listen(3000, () =>
                http.get("http://localhost:3000", {agent: false}, got => got.on("data", data => {
                    server.close();
                    new Worker(`console.log("${data} worker")`, {eval: true});
                })));
        });"""
    assert box.ok(["node", "-e", code]) == "file worker\n"


def test_commands_start_with_default_signals_and_umask(hutch, box):
    if hutch.tier == "gvisor":  # whose /proc does not say
        assert box.exec(["env", "--list-signal-handling", "true"])["stderr"] == ""
        assert "INT" in box.exec("trap '' INT; env --list-signal-handling true")["stderr"]
        assert box.ok("umask") == "0022\n"
        return
    status = box.ok(["grep", "-E", "^(SigBlk|SigIgn|Umask)", "/proc/self/status"])
    assert status.split()[1::2] == ["0022", "0" * 16, "0" * 16]


@pytest.mark.once
@pytest.mark.one_tier
def test_signals_that_hutch_was_started_without_are_back_in_a_box(hutch):
    """As under make, whose posix_spawn ignores signal 32."""
    spawn = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"

    def ignored(*before):
        look = ("/usr/bin/grep", "^SigIgn", "/proc/self/status")
        return int(
            hutch.program("/usr/bin/python3", "-c", spawn, *before, *look).out.split()[1], 16
        )

    assert ignored() & 1 << 31
    assert ignored(hutch.programs / "hutch", "run", "--") == 0
