"""One installation of hutch: a private HUTCH_HOME, used by one identity."""

import contextlib
import dataclasses
import fcntl
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pexpect

from . import host, settings, tiers
from .api import Api
from .box import Box
from .identity import Identity, assume
from .pods import Pods, end_if_refused_by_name
from .settings import DEADLINE, SLOWDOWN, SYSTEM_PATH, settles, until
from .vm_cache import VmCache, locked

SANITIZER_REPORT = re.compile(r"\w+Sanitizer|runtime error:")
PASSED_ON = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "HUTCH_RUNSC", "HUTCH_QEMU")
KEPT_FILES = ("boxes/*", "state/out/*", "snapshots/*", "memories/*", "store/trees/*")
KEPT_FILES += ("cluster/pods/*", "cluster/snapshots/*")
# As the kernel shortens them. runsc calls itself `exe`.
BOX_PROCESSES = (
    "hutch-keeper",
    "guest",
    "hutch-warden",
    "warden",
    "runsc",
    "exe",
    "qemu-system-x86",
    "mksquashfs",
)
Word = str | bytes | Path


@dataclass
class Done:
    code: int
    raw: bytes
    err: str

    @property
    def out(self) -> str:
        return self.raw.decode(errors="replace")

    @property
    def json(self) -> Any:
        return json.loads(self.raw)

    @property
    def notes(self) -> list[str]:
        """Stderr's lines, but for the warnings that depend on what the host can enforce."""
        return [line for line in self.err.splitlines() if not line.startswith("hutch: warning:")]

    def assert_refusal(self, *mentions: str) -> None:
        assert (self.code, self.out) == (125, ""), self
        assert len(self.notes) == 1, self.err
        assert re.fullmatch(r"hutch: .+[.?!] .+", self.notes[0]), "expected a cause and a remedy"
        for text in mentions:
            assert text in self.notes[0]


class Hutch:
    """Calling it runs the CLI."""

    def __init__(self, identity: Identity, tier: str, programs: Path, scratch: Path) -> None:
        self.identity = identity
        self.tier = tier
        self.programs = programs
        self.top = Path(tempfile.mkdtemp(prefix="t", dir=scratch))
        self.top.chmod(0o755)
        self.home = self.top / "home"
        self.work = self.top / "work"
        self.work.mkdir()
        identity.own(self.top)
        self.env = {
            "PATH": SYSTEM_PATH,
            "HOME": str(self.work),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "HUTCH_HOME": str(self.home),
            **{k: os.environ[k] for k in PASSED_ON if k in os.environ},
            **identity.env,
        }
        self.wrapper: list[str] = []  # goes between the identity and the program
        self.api = Api(self.home / "hutch.sock", identity)
        self._clients: list[subprocess.Popen[bytes]] = []
        self._terminals: list[Any] = []
        self._strangers = {p.pid for p in host.descendants()}
        self._held = contextlib.ExitStack()
        self._vm_cache: VmCache | None = None
        self.emulated = False
        self.pods: Pods | None = None
        self._isolation = self.isolation(tier)
        if tier != "container":
            self.api.isolation = {"isolation": tier} | ({"emulate": True} if self.emulated else {})

    def use_pods(self, pods: Pods) -> None:
        """Its tier stays `container`, which is the pods' isolation."""
        self.pods = pods
        self.api.before_request = lambda: pods.choose(self.home, self.identity)
        self.api.on_refusal = end_if_refused_by_name
        self.api.deadline = settings.deadline_now = 3 * DEADLINE

    def isolation(self, tier: str) -> list[str]:
        """Makes the home ready for a tier, and returns the options that ask for it."""
        settings.need(*tiers.TOOLS[tier])
        if tier != "microvm" or self.pods:
            return ["--isolation", tier]
        if not self._vm_cache:
            # An ordinary user of the harness's is in no group that may open /dev/kvm.
            is_caller = self.identity.uid == os.geteuid()
            self.emulated = _fill_vm_cache(self.programs, self.top.parent) or not is_caller
            self._seed()
        return ["--isolation", tier, *(["--emulate"] if self.emulated else [])]

    def _seed(self) -> None:
        self._vm_cache = VmCache(self.top.parent)
        self._vm_cache.seed(self.home, self.identity, self._held)
        if self.emulated:
            self.api.deadline = max(self.api.deadline, DEADLINE * settings.EMULATION_SLOWDOWN)
            settings.deadline_now = DEADLINE * settings.EMULATION_SLOWDOWN

    def argv(self, *args: Word) -> list[Word]:
        self.api.before_request()
        if args and args[0] in ("run", "create") and "--isolation" not in args:
            args = (args[0], *self._isolation, *args[1:])
        return [*self.wrapper, str(self.programs / "hutch"), *args]

    def configure(self, name: str, text: str) -> None:
        """Writes a file into the home, and touches none that a running daemon may be removing."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        (self.home / name).write_text(text)
        for path in self.home, self.home / name:
            os.chown(path, self.identity.uid, self.identity.gid)

    def spawn_program(self, argv: list[Word], **options: Any) -> Any:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        env = self.env | options.pop("env", {})
        client = subprocess.Popen(
            [*self.identity.prefix, *argv], cwd=self.work, env=env, **(pipes | options)
        )
        self._clients.append(client)
        return client

    def spawn(self, *args: Word, **options: Any) -> Any:
        return self.spawn_program(self.argv(*args), **options)

    def finish(self, client: Any, stdin: bytes | None = None) -> Done:
        out, err = client.communicate(stdin, timeout=self.api.deadline)
        self._clients.remove(client)
        done = Done(client.returncode, out or b"", (err or b"").decode(errors="replace"))
        assert not SANITIZER_REPORT.search(done.err), done.err
        return done

    def program(self, *argv: Word, **options: Any) -> Done:
        """Runs any host program as this identity."""
        return self.finish(self.spawn_program(list(argv), **options))

    def __call__(
        self, *args: Word, code: int | None = 0, stdin: bytes | None = None, **options: Any
    ) -> Done:
        if stdin is not None:
            options["stdin"] = subprocess.PIPE
        done = self.finish(self.spawn(*args, **options), stdin)
        if done.code == 125 and code not in (None, 125):
            self.api.on_refusal(done.err)
        assert code in (None, done.code), f"hutch {args}: {done.code}\n{done.out[-999:]}{done.err}"
        return done

    def refused(self, *args: Word, mentions: str = "") -> Done:
        done = self(*args, code=125)
        done.assert_refusal(mentions)
        return done

    def on_terminal(self, argv: list[Word], **env: str) -> Any:
        first, *rest = map(os.fsdecode, [*self.identity.prefix, *argv])
        terminal = pexpect.spawn(
            first, rest, cwd=self.work, env=self.env | env, timeout=settings.deadline_now
        )
        terminal.delaybeforesend = None
        self._terminals.append(terminal)
        return terminal

    def create(self, *options: Word) -> Box:
        return Box(self.api, self("create", *options).out.strip())

    def detach(self, *args: Word) -> Box:
        return Box(self.api, self("run", "-d", *args).out.strip())

    def boxes(self, *options: str) -> list[str]:
        return [box["id"] for box in self("ls", "--json", *options).json]

    def plant(self, name: str, content: str | bytes = "", mode: int = 0o644) -> Path:
        """A file of this identity's, in its working directory."""
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(content))
        path.chmod(mode)
        self.identity.own(self.work)
        return path

    def private_programs(self) -> Path:
        """Switches to a copy of the programs that the test may change."""
        self.programs = Path(shutil.copytree(self.programs, self.top / "bin"))
        return self.programs

    def daemon(self) -> Any:
        """Starts it if need be."""
        self("ls")
        return self.api.get("/v1/daemon")

    def crash(self, which: str = "pid") -> None:
        daemon = self.api.get("/v1/daemon")
        host.kill(daemon[which])
        assert host.has_ended(daemon["pid"]), "the daemon outlived the launcher"
        assert host.has_ended(daemon["launcher_pid"]), "the launcher outlived the daemon"

    def stop_daemon(self) -> None:
        daemon = self.api.get("/v1/daemon")
        self("daemon", "stop")
        assert host.has_ended(daemon["pid"])
        assert host.has_ended(daemon["launcher_pid"])

    def box_remains(self) -> list[str]:
        """What exists on the host only for the sake of some box."""
        processes = [p for p in host.descendants() if p.name in BOX_PROCESSES]
        directories = [*self.home.glob("boxes/*"), *self.identity.child_cgroups()]
        return [*map(str, processes), *map(str, directories), *self._pods()]

    def _pods(self) -> list[str]:
        return self.pods.remains() if self.pods else []

    def assert_no_box_remains(self) -> None:
        settles(lambda: not self.box_remains())
        assert self.box_remains() == []

    def guests(self) -> set[int]:
        """For each box, the host's process that it lives in and cannot outlive."""
        name = "guest" if self.tier == "container" else "qemu-system-x86"
        found = {
            p.pid: p.parent
            for p in host.descendants()
            if ("boot" in p.argv if self.tier == "gvisor" else p.name == name)
        }
        # A child goes by its parent's name until it has started its own program.
        return {pid for pid, parent in found.items() if parent not in found}

    @property
    def redirects(self) -> bool:
        """Whether a port that is not granted is denied, rather than just closed."""
        return self.tier != "gvisor" and not self.pods

    @property
    def has_real_root(self) -> bool:
        """Whether a box has every id and a writable /usr, whatever its image."""
        return not self.pods and (self.identity.is_root or self.tier == "microvm")

    def vm_disk(self) -> Path:
        """That of the only microVM."""
        (qemu,) = self.guests()
        return Path(f"/proc/{qemu}/root/disk")

    def read_only(self, path: Path) -> list[Word]:
        """Options that show a path at /in/NAME, live wherever that can be."""
        copies = self.tier == "microvm" or self.pods
        return ["--in", path] if copies else ["--mount", f"{path}:/in/{path.name}"]

    def until_box_runs(self, *argv: str) -> None:
        """A container is looked at from the host, which neither needs nor starts a daemon."""
        look = host.running if self.tier == "container" and not self.pods else self._runs_in_sandbox
        until(f"{argv} runs", lambda: look(*argv))

    def _runs_in_sandbox(self, *argv: str) -> bool:
        search = ("pgrep", "-xf", re.escape(" ".join(argv)).replace("\\ ", " "))
        return any(self("exec", x, "--", *search, code=None).code == 0 for x in self.boxes())

    def _processes(self) -> list[host.Process]:
        return [p for p in host.descendants() if p.pid not in self._strangers]

    def _files(self) -> list[Path]:
        """Those that are kept only for some box, snapshot or image."""
        return [path for pattern in KEPT_FILES for path in self.home.glob(pattern)]

    def _leftovers(self, box_ids: set[str]) -> list[str]:
        return [
            *map(str, self._processes()),
            *host.mounts_under(self.top, self.identity.mount_namespace_pid),
            *host.loop_devices_under(self.top),
            *host.cgroups_of(box_ids),
            *map(str, self.identity.child_cgroups()),
            *map(str, self._files()),
            *self._pods(),
        ]

    def _end_clients(self) -> None:
        self.wrapper = []  # it may depend on one of them
        for client in self._clients:
            with client:
                client.kill()
        for terminal in self._terminals:
            terminal.close(force=True)

    def _pool_contents(self) -> list[Path]:
        pool = Path(f"/proc/{self.api.get('/v1/daemon')['launcher_pid']}/root{self.home}/pool")
        if not (self.home / "pool.img").exists():
            return []
        # Spare boxes go only with the daemon, after which no box's directory may be left.
        volumes = [x for x in pool.glob("*") if not (self.home / "boxes" / x.name).exists()]
        return [x for x in [*volumes, *pool.glob("snapshots/*")] if x != pool / "snapshots"]

    def _remove_snapshots_and_images(self) -> None:
        """Through hutch, since the files may belong to ids that the tests cannot act as."""
        for snapshot in self.api.items("/v1/snapshots"):
            self.api.call("DELETE", f"/v1/snapshots/{snapshot['name']}")
        if any(self.home.glob("store/trees/*")):
            for name in [x for image in self.api.items("/v1/images") for x in image["names"]]:
                self.api.call("DELETE", f"/v1/images/{quote(name, safe='')}")
            self.api.post("/v1/images/prune")
        settles(lambda: not self._pool_contents())
        assert self._pool_contents() == []

    def _remove_boxes_and_stop(self) -> set[str]:
        """Returns the id of every box that there has been."""
        has_files = bool(self._files())
        if not has_files and not self._processes():
            return set()
        if not has_files and self("daemon", "status", code=None).code != 0:
            return set()
        for box_id in self.boxes("--all"):
            with self.api.open("DELETE", f"/v1/boxes/{box_id}") as reply:
                assert reply.status in (204, 404), reply.body()
        box_ids = {event["box"] for event in self.api.items("/v1/events", limit=1000)}
        self._remove_snapshots_and_images()
        self.stop_daemon()
        assert not (self.home / "pool.img").exists()
        return box_ids

    def close(self) -> None:
        try:
            self._end_clients()
            box_ids = self._remove_boxes_and_stop()
            settles(lambda: not self._leftovers(box_ids), 15 * SLOWDOWN)
            assert self._leftovers(box_ids) == []
        finally:
            for process in self._processes():
                host.kill(process.pid)
            host.reap_orphans()
            # Reported above; left in place, they would fail every later test too.
            for cgroup in self.identity.child_cgroups():
                for path, _, _ in os.walk(cgroup, topdown=False):
                    os.rmdir(path)
            if self._vm_cache:
                self._vm_cache.keep_templates(self.home, self.identity)
                if self.identity.uid == os.geteuid():
                    self._vm_cache.keep_host_disk(self.home)
            self._held.close()
            log = host.read(self.home / "daemon.log")
            print(f"daemon.log:\n{log}")
            subprocess.run(["chmod", "-R", "u+rwX", self.top], check=False)
            shutil.rmtree(self.top, ignore_errors=True)
        assert not SANITIZER_REPORT.search(log), log


@functools.cache
def _fill_vm_cache(programs: Path, scratch: Path) -> bool:
    """Has the kernel fetched and the host's programs packed. Returns whether it takes --emulate."""
    cache = VmCache(scratch)
    with locked(cache.top, fcntl.LOCK_EX), assume("caller", scratch) as caller:
        name = "root" if caller.is_root else caller.name  # whose templates it leaves
        hutch = Hutch(dataclasses.replace(caller, name=name), "container", programs, scratch)
        with contextlib.closing(hutch):
            hutch.env |= {k: v for k, v in os.environ.items() if k.lower().endswith("_proxy")}
            hutch.api.deadline = settings.LONG_DEADLINE
            hutch._seed()
            if not (hutch.home / "kernel").exists():
                if (prepared := hutch("kernel", "prepare", code=None)).code != 0:
                    settings.unavailable(prepared.err)
                cache.keep_kernel(hutch.home)
            hutch.daemon()
            found = {tier["name"]: tier for tier in hutch.api.get("/v1/tiers")["items"]}
            emulated = bool(found["microvm"]["emulated"])
            # If it fails, so will the tests, with more to say.
            hutch(
                "run", "--isolation", "microvm", *["--emulate"] * emulated, "--", "true", code=None
            )
    return emulated
