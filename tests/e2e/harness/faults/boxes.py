"""Actors that make, use, copy and remove boxes."""

from ..box import Box
from ..forks import snapshot_files
from ..settings import until
from .actor import Actor, Unanswered


class Creates(Actor):
    """Its boxes are all of one kind, so that most were spares."""

    def prepare(self) -> None:
        self.alive: dict[Box, str] = {}  # with the file that each was given
        self.removed: list[Box] = []

    def act(self) -> None:
        while len(self.alive) > self.random.randrange(2):
            box, _ = self.alive.popitem()
            self.remove(box)
            self.removed.append(box)
        box, text = self.create(), self.new_name()
        self.alive[box] = ""
        self.succeed(box, f"echo {text} >file")
        self.alive[box] = text

    def check(self) -> None:
        assert not self.listed().keys() & {box.id for box in self.removed}
        for box, text in self.alive.items():
            assert text in box.ok("touch file; cat file")
        self.clear()
        self.alive.clear()


class Runs(Actor):
    """`hutch run`, which starts the next daemon itself, and is answered before the teardown."""

    def prepare(self) -> None:
        self.finished: list[str] = []

    def act(self) -> None:
        text = self.new_name()
        options = ["--session", self.session, "--disk", "64m"]
        done = self.cli("run", *options, "-c", f"uname -n; echo {text}; exit 7")
        box_id, *rest = done.out.split()
        assert (done.code, rest) == (7, [text]), done
        self.finished.append(box_id)
        for kind in "box.created", "command.ended", "box.ended":
            self.events[box_id, kind] = 1

    def check(self) -> None:
        for box_id in self.finished:
            assert Box(self.api, box_id).wait()["reason"] == "exited"
        self.finished.clear()
        self.clear()


class Execs(Actor):
    """Each command that was answered ran once, and any other at most once."""

    def prepare(self) -> None:
        self.box, self.answered = self.create(), set()

    def act(self) -> None:
        text = self.new_name()
        assert self.succeed(self.box, f"echo {text} | tee -a log") == f"{text}\n"
        self.answered.add(text)

    def check(self) -> None:
        ran = self.box.read("log").decode().split()
        assert len(ran) == len(set(ran))
        assert self.answered <= set(ran)


class Copies(Actor):
    """Snapshots, forks and rollbacks of a persistent box whose one file keeps changing."""

    def prepare(self) -> None:
        self.box = self.create(persistent=True)
        self.texts: set[str] = set()  # what the file may hold
        self.kept: dict[str, str] = {}  # snapshots, each named for the file's text
        self.removed: set[str] = set()
        self.emptied: list[str] = []
        self.forks: dict[Box, str] = {}

    def write(self) -> str:
        text = self.new_name()
        self.texts.add(text)
        self.ask("PUT", f"{self.box.url}/files", text.encode(), path="file")
        self.texts = {text}
        return text

    def snapshot(self) -> None:
        while len(self.kept) > 1:
            name, _ = self.kept.popitem()
            try:
                self.ask("DELETE", f"/v1/snapshots/{name}")
            except Unanswered as why:
                # To make room, its files go even if that cannot be stored.
                self.emptied += [name] * (why.code == "io_error")
                raise
            self.removed.add(name)
        name = self.write()
        self.kept[name] = self.ask("POST", f"{self.box.url}/snapshot", {"name": name})["id"]
        self.events[self.box.id, "snapshot.created"] += 1

    def fork(self) -> None:
        while self.forks:
            self.remove(self.forks.popitem()[0])
        text = self.write()
        for child in self.ask("POST", f"{self.box.url}/fork", {"count": 2})["boxes"]:
            self.forks[Box(self.api, child["id"])] = text
            self.events[child["id"], "box.created"] = 1

    def roll_back(self) -> None:
        name = self.random.choice(sorted(self.kept))
        self.texts.add(name)
        self.ask("POST", f"{self.box.url}/rollback", {"snapshot": name})
        self.texts = {name}

    def act(self) -> None:
        choices = [self.snapshot, self.fork, self.roll_back] if self.kept else [self.snapshot]
        self.random.choice(choices)()

    def check(self) -> None:
        until("the box runs", lambda: self.box.show()["state"] == "running")
        assert self.box.ok("cat file") in self.texts
        for child, text in self.forks.items():
            assert child.ok("cat file") == text
        self.forks.clear()
        self.clear(self.box)
        while self.emptied:
            with self.api.open("DELETE", f"/v1/snapshots/{self.emptied.pop()}") as reply:
                assert reply.status in (204, 404)
        listed = {x["name"]: x["id"] for x in self.api.items("/v1/snapshots")}
        assert self.kept.items() <= listed.items()
        assert not self.removed & listed.keys()
        self.kept = listed
        for name in listed:
            copy = self.create(image=name)
            assert copy.ok("cat file") == name
            self.remove(copy)
        until(
            "only listed snapshots have files",
            lambda: snapshot_files(self.hutch) == sorted(listed.values()),
        )
