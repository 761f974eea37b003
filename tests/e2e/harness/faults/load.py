"""All the actors at once, and what must hold after any fault."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import host, models
from ..install import Hutch
from ..settings import settles, until
from ..world import World
from .actor import Actor, Unanswered
from .boxes import Copies, Creates, Execs, Runs
from .governed import Drive, Grants, Spend, Stops

ACTORS = (Creates, Runs, Execs, Copies, Drive, Spend, Grants, Stops)
# Five boxes stay throughout, and the actors want up to six more.
CROWDED = "capacity: {boxes: 8, wait: 0.3}\n"


def strays(hutch: Hutch) -> list[str]:
    """What is on the host for the sake of no living box and no spare."""
    living = {box["id"] for box in hutch.api.items("/v1/boxes")}
    daemon = hutch.api.get("/v1/daemon")
    machines = {path.name for path in hutch.home.glob("boxes/*")}
    processes = host.descendants()
    guests = {p.pid for p in processes if p.name == "guest"}
    names = Counter(p.name for p in processes if p.parent not in guests)
    pool = Path(f"/proc/{daemon['launcher_pid']}/root{hutch.env['HUTCH_HOME']}/pool")
    volumes = {path.name for path in pool.glob("*")} - {"snapshots"}
    cgroups = {path.name.removeprefix("hutch-") for path in hutch.identity.child_cgroups()}
    found = [f"volume or cgroup {name}" for name in (volumes | cgroups) - machines]
    if len(machines - living) > daemon["spares"]:
        found.append(f"{daemon['spares']} spares, but the files of {machines - living}")
    most = dict.fromkeys(["hutch-keeper", "guest"], len(machines))
    most |= {"hutchd": 1, "hutch-launcher": 1, "hutch-gate": 1, "hutch-snapshot": 0}
    found += [f"{names[name]} of {name}" for name in most if names[name] > most[name]]
    disks = [*hutch.home.glob("boxes/*/disk.img"), *hutch.home.glob("pool.img")]
    if len(loops := host.loop_devices_under(hutch.top)) > len(disks):
        found.append(f"{loops} for {len(disks)} disks")
    return found + host.mounts_under(hutch.top, hutch.identity.mount_namespace_pid)


def assert_no_strays(hutch: Hutch) -> None:
    found: list[str] = []

    def is_clean() -> bool:
        found[:] = strays(hutch)
        return not found

    assert settles(is_clean), found


def recover(hutch: Hutch) -> None:
    """A daemon that could not write stays for a moment, and refuses every change.

    Listing the drive takes an answer from the launcher, which may be about to go too.
    """

    def takes_changes() -> bool:
        calls = [["drive", "ls"], ["budget", "--session", "any", "usd=1"]]
        return all(hutch(*call, code=None).code == 0 for call in calls)

    until("a daemon takes changes", takes_changes)


class Load:
    def __init__(self, hutch: Hutch, world: World, seed: str, crowded: bool = False) -> None:
        models.price(hutch, CROWDED * crowded)
        hutch.daemon()
        self.hutch = hutch
        self.actors = [kind(hutch, world, seed) for kind in ACTORS]
        self.answered: Counter[str] = Counter()  # by actor
        self.unanswered: list[Unanswered] = []  # since `running` last began
        self.is_broken = False  # an actor has seen what must not be, which `running` will raise
        self._events: Counter[tuple[str, str]] = Counter()
        self._seq = 0
        self._head: list[str] = []
        for actor in self.actors:
            actor.prepare()
        self.take_turns()
        assert not self.unanswered
        self.check()

    def _act(self, actor: Actor) -> bool:
        try:
            actor.act()
        except Unanswered as why:
            self.unanswered.append(why)
            return False
        self.answered[actor.session] += 1
        return True

    def take_turns(self) -> None:
        """Each actor does one thing."""
        for actor in self.actors:
            self._act(actor)

    def _work(self, actor: Actor, is_over: threading.Event) -> None:
        try:
            while not is_over.is_set():
                if not self._act(actor):
                    is_over.wait(0.02)
        except BaseException:
            self.is_broken = True
            raise

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, each actor finishes the request that it has begun."""
        self.unanswered, is_over = [], threading.Event()
        with ThreadPoolExecutor(len(self.actors)) as threads:
            working = [threads.submit(self._work, actor, is_over) for actor in self.actors]
            try:
                yield
            finally:
                is_over.set()
        for each in working:
            each.result()

    def check_shut(self) -> None:
        for actor in self.actors:
            actor.check_shut()

    def _check_events(self) -> None:
        for event in self.hutch.api.items("/v1/events", after=self._seq, limit=1000):
            assert event["seq"] == self._seq + 1
            self._seq = event["seq"]
            self._events[event["box"] or "", event["type"]] += 1
        missing = sum((actor.events for actor in self.actors), Counter()) - self._events
        assert not missing
        once = ("box.created", "box.ended")
        assert not [key for key, count in self._events.items() if key[1] in once and count > 1]
        audit = self.hutch("audit", "verify", "--json", *self._head).json
        assert audit["intact"]
        self._head = ["--head", audit["head"]]

    def check(self) -> None:
        self.check_shut()
        self.hutch.daemon()
        until("a gate is ready", lambda: self.hutch.api.get("/v1/daemon")["gate_pid"])
        # Those that free room for boxes come first.
        for actor in sorted(self.actors, key=lambda actor: isinstance(actor, Copies)):
            actor.check()
        self._check_events()
        assert_no_strays(self.hutch)
        self.check_shut()
